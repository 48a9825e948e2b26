#include "frontend/Encoding.h"

#include "target/Error.h"

#include "llvm/Support/ConvertUTF.h"

namespace weft {

StringRef toUtf8(const std::string &path, StringRef bytes, std::string &storage) {
  bytes.consume_front("\xef\xbb\xbf");
  ArrayRef<char> units(bytes.data(), bytes.size());
  if (!llvm::hasUTF16ByteOrderMark(units))
    return bytes;
  if (!llvm::convertUTF16ToUTF8String(units, storage))
    refuse("{}: this text is in damaged UTF-16; save it again, as UTF-8", path);
  return storage;
}

} // namespace weft
