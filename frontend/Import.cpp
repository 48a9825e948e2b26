#include "frontend/Import.h"

#include "frontend/Encoding.h"
#include "frontend/GraphBuilder.h"
#include "frontend/onnx/Import.h"
#include "frontend/stablehlo/Import.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace weft {
namespace {

constexpr std::string_view howToExport =
    "give StableHLO text, which JAX prints with jax.jit(f).lower(...).as_text() or "
    "Exported.mlir_module()";

/// Protobuf writes fields in order, and a model's first is the integer `ir_version`.
bool isOnnx(StringRef bytes) { return bytes.starts_with("\x08"); }

/// The offset of the first byte, near the start, that text would not hold.
size_t findControlByte(StringRef bytes) {
  return bytes.take_front(4096).find_if(
      [](char c) { return static_cast<unsigned char>(c) < ' ' && !llvm::isSpace(c); });
}

/// Refuses the files that are most often mistaken for a model that Weft reads.
void refuseLookalikes(const std::string &path, StringRef bytes) {
  if (bytes.ltrim().empty())
    refuse("{}: the file is empty; export the model again", path);
  if (bytes.ltrim().starts_with("HloModule"))
    refuse("{}: this is XLA's HLO text, which Weft does not read; {}", path, howToExport);
  if (bytes.starts_with("version https://git-lfs"))
    refuse("{}: this is a Git LFS pointer, not the model; fetch it with 'git lfs pull'", path);
  size_t control = findControlByte(bytes);
  if (control == StringRef::npos)
    return;
  // A serialised jax.export holds bytecode after a header of its own.
  if (bytes.contains("ML\xefR"))
    refuse("{}: this holds MLIR bytecode, which Weft does not read; {}", path, howToExport);
  refuse("{}: this is not an ONNX model, nor text, since line {} holds the byte {:#04x}; give "
         "ONNX, StableHLO text or Weft's IR",
         path, bytes.take_front(control).count('\n') + 1, bytes.bytes_begin()[control]);
}

/// MLIR's parser recurses into every bracket, with no limit of its own.
void refuseDeepNesting(const std::string &path, StringRef text) {
  constexpr int64_t deepestBracket = 400;
  int64_t line = 0, depth = 0;
  for (StringRef rest : llvm::split(text, '\n')) {
    ++line;
    for (bool quoted = false; !rest.empty() && (quoted || !rest.starts_with("//"));) {
      char c = rest.front();
      rest = rest.substr(quoted && c == '\\' ? 2 : 1);
      quoted ^= c == '"';
      if (!quoted && StringRef("([{<").contains(c) && ++depth > deepestBracket)
        refuse("{}:{}: brackets nest more than {} deep; flatten the model", path, line,
               deepestBracket);
      if (!quoted && StringRef(")]}>").contains(c))
        depth = std::max<int64_t>(depth - 1, 0);
      if (!quoted && c == '-')
        rest.consume_front(">");
    }
  }
}

OwningOpRef<ModuleOp> parseOwnIr(const std::string &path, StringRef text, MLIRContext &context) {
  std::string complaint;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (!complaint.empty() || diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return;
    std::string place = describePlace(diagnostic.getLocation());
    complaint = (place.empty() ? path : place) + ": " + diagnostic.str();
  });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, path), SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module && StringRef(complaint).contains("; "))
    refuse("{}", complaint);
  if (!module)
    refuse("{}; correct the file, which was read as Weft's own IR, or write it again if it is cut "
           "short",
           complaint);
  return module;
}

/// The names in alphabetical order, as a paragraph of Markdown.
std::string listNames(std::vector<StringRef> names) {
  constexpr size_t lineLength = 100;
  llvm::sort(names);
  SmallVector<std::string> lines(1);
  for (StringRef name : names) {
    if (lines.back().size() + name.size() + 3 > lineLength)
      lines.emplace_back();
    lines.back() += fmt::format("{}`{}`", lines.back().empty() ? "" : " ", name.str());
  }
  return llvm::join(lines, "\n");
}

} // namespace

std::string describeSupportedOps() {
  return fmt::format(
      "# Supported ops\n\n"
      "This page is the output of `weft-opt --list-ops`. [Front ends](frontends.md) gives each "
      "op's "
      "limits.\n\n"
      "## StableHLO\n\n"
      "Ops of the dialects `stablehlo`, `chlo` and `mhlo`, and custom calls.\n\n{}\n\n"
      "## ONNX\n\n{}\n",
      listNames(stablehlo::opNames()), listNames(onnxOpNames()));
}

ModelImporter openModel(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    refuse("{}: cannot read the model: {}; check the path", path, file.getError().message());
  StringRef bytes = (*file)->getBuffer();
  if (isOnnx(bytes))
    return openOnnx(path, bytes);
  std::string converted;
  bytes = toUtf8(path, bytes, converted);
  refuseLookalikes(path, bytes);
  if (stablehlo::isStablehlo(bytes))
    return stablehlo::openText(path, bytes);
  refuseDeepNesting(path, bytes);
  return [path, text = bytes.str()](const Bindings &, Folding, MLIRContext &context) {
    return parseOwnIr(path, text, context);
  };
}

OwningOpRef<ModuleOp> importModel(const std::string &path, const Bindings &bindings,
                                  MLIRContext &context) {
  return openModel(path)(bindings, Folding::All, context);
}

} // namespace weft
