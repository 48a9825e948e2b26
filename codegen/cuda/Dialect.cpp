#include "codegen/cuda/Dialect.h"

#include "codegen/cuda/Passes.h"
#include "ir/AttributeRules.h"
#include "ir/tile/Indices.h"

namespace weft::cuda {

using enum AttributeRule::Kind;

LogicalResult CudaDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  static constexpr AttributeRule rules[] = {
      {warpgroupsAttr, Flag, "tile.kernel"},      {threadsAttr, PositiveCount, "tile.kernel"},
      {splitKAttr, PositiveCount, "tile.kernel"}, {usuallyAttr, Boolean},
      {tile::limitAttr, PositiveCount},           {sharedBytesAttr, Count, "llvm.func"},
      {startsEarlyAttr, Flag, "tile.kernel"},     {letsNextStartAttr, Flag, "tile.kernel"},
      {gridAttr, PositiveCount, "llvm.func"}};
  return verifyByRules(rules, op, attribute);
}

LogicalResult CudaDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned,
                                                    NamedAttribute attribute) {
  return verifyByRules(AttributeRule{tensorMapAttr, Dictionary, "llvm.func"}, op, attribute);
}

} // namespace weft::cuda
