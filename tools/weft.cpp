#include "driver/Commands.h"
#include "driver/Report.h"
#include "driver/buckets/Ranges.h"
#include "runtime/files/Files.h"
#include "target/Error.h"
#include "tools/CommandLine.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Signals.h"

using namespace weft;

namespace {

/// There is at least one item, which may be empty.
std::vector<std::string> splitList(llvm::StringRef list) {
  llvm::SmallVector<llvm::StringRef> items;
  list.split(items, ',');
  return {items.begin(), items.end()};
}

/// Reads "NAME=1,8,64".
SweptDim parseSweptDim(llvm::StringRef text) {
  auto [name, sizes] = text.rsplit('=');
  SweptDim dim{name.str()};
  for (const std::string &size : splitList(sizes)) {
    Bindings one;
    one.addDim(dim.name + "=" + size);
    dim.sizes.push_back(one.dims.at(dim.name));
  }
  return dim;
}

void sweep(const CompileOptions &options, const CommandLine &line) {
  std::vector<std::string> targets = splitList(line.target.empty() ? "systolic" : line.target);
  std::vector<SweptDim> dims;
  for (const std::string &dim : line.dims)
    dims.push_back(parseSweptDim(dim));
  std::vector<Report> reports = makeSweep(options, targets, dims);
  writeText(standardOutput, line.json ? formatJson(reports) : formatTable(reports));
}

void act(const CommandLine &line) {
  CompileOptions options{line.file, line.target, findPrecision(line.precision)};
  options.blocks = line.blocks;
  options.cores = line.cores;
  options.operandsInVmem = line.operands == "vmem";
  for (const std::string &shape : line.shapes)
    options.bindings.addShape(shape);
  for (const std::string &buckets : line.buckets)
    addBuckets(options.buckets, buckets);
  if (line.command == "sweep")
    return sweep(options, line);
  for (const std::string &dim : line.dims)
    options.bindings.addDim(dim);
  if (line.command == "compile")
    return compileCommand(options, line.emit, line.output);
  if (line.command == "run")
    return runCommand(options, line.run);
  Report report = makeReport(options, line.run.trace);
  writeText(standardOutput, line.json ? formatJson(report) : formatTable(report));
}

[[noreturn]] void exitOnFault(const char *reason) {
  llvm::errs() << "error: Weft itself failed: " << reason << "\n";
  std::_Exit(static_cast<int>(weft::Error::Kind::Fault));
}

} // namespace

int main(int argc, char **argv) {
  llvm::install_fatal_error_handler([](void *, const char *reason, bool) { exitOnFault(reason); });
  llvm::sys::PrintStackTraceOnErrorSignal(argv[0]);
  llvm::sys::AddSignalHandler([](void *) { exitOnFault("it crashed"); }, nullptr);
  return runTool(Tool::Weft, argc, argv, act);
}
