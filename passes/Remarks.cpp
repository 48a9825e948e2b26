#include "passes/Remarks.h"

#include "ir/graph/Model.h"

#include "mlir/IR/Remarks.h"

namespace weft {

void explain(Choice choice, Location loc, StringRef category, function_ref<std::string()> why) {
  bool isMade = choice == Choice::Made;
  auto options = remark::RemarkOpts::name(isMade ? "chosen" : "refused").category(category);
  if (auto remark = isMade ? remark::passed(loc, options) : remark::missed(loc, options))
    remark << why();
}

std::string mention(Operation *op) {
  auto position = op->getLoc()->findInstanceOf<FileLineColRange>();
  if (!position || position.getStartLine() == 0)
    return graph::sourceName(op);
  return fmt::format("{} (line {})", graph::sourceName(op), position.getStartLine());
}

} // namespace weft
