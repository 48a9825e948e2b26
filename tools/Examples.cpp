#include "tools/Examples.h"

#include <map>

namespace weft {
namespace {

/// A test runs each line that is indented.
const std::map<std::string_view, std::string_view> examples = {
    {"weft", R"(
  weft run model.mlir --dim=batch=8 --inputs=random
  weft report model.mlir --dim=batch=8
  weft compile --help

MODEL is StableHLO text, ONNX or Weft's own IR.)"},

    {"compile", R"(
  weft compile model.mlir --dim=batch=8 --target=cuda -o model.weft
  weft compile model.mlir --dim=batch=8 --emit=fuse
  weft compile model.mlir --buckets=batch=8,32 -o buckets.weft

MLIR's own flags work too, such as --mlir-timing and --mlir-print-ir-after=PASS.)"},

    {"run", R"(
  weft run model.mlir --inputs=in.npz --outputs=out.npz
  weft run model.mlir --dim=batch=8 --target=cuda --inputs=random --expect=reference
  weft run model.weft --inputs=in.npz

MLIR's own flags work too, such as --mlir-timing and --mlir-print-ir-after=PASS.)"},

    {"report", R"(
  weft report model.mlir --dim=batch=8 --target=systolic:v5e --html=report.html
  weft report model.mlir --dim=batch=8 --json > before.json
  weft report model.mlir --dim=batch=8 --json --precision=f32 > after.json)"},

    {"sweep", R"(
  weft sweep model.mlir --target=systolic,cuda --dim=batch=1,8,64
  weft sweep model.mlir --dim=batch=1:512:x2 --html=sweep.html

A range of sizes is FIRST:LAST, perhaps with a step: 1:16, 8:512:8 or 1:512:x2.)"},

    {"replay", R"(
  weft replay model.mlir --requests=requests.csv --buckets=2

The file has a row for each request, and a column for each dimension that varies.)"},

    {"verify", R"(
  weft verify model.mlir --inputs=in.npz
  weft verify model.mlir --dim=batch=8 --pass-after=simplify:cse)"},

    {"reduce", R"(
  weft reduce failing.mlir --load-pass-plugin=./mine.so --pass-after=simplify:mine -o bug.mlir)"},

    {"diff", R"(
  weft diff before.json after.json

Each file is what `weft report --json` printed.)"},

    {"weft-run", R"(
  weft-run model.weft --inputs=in.npz --outputs=out.npz)"},
};

} // namespace

std::string examplesOf(std::string_view name) {
  return "Examples:" + std::string(examples.at(name));
}

} // namespace weft
