// Reads ONNX models.
#pragma once

#include "frontend/Import.h"

namespace weft {

/// `bytes` is the content of the file at `path`, beside which any external data lies.
ModelImporter openOnnx(const std::string &path, StringRef bytes);

/// The ops that can be imported.
std::vector<StringRef> onnxOpNames();

} // namespace weft
