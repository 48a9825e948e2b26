// The sizes that buckets serve.
#pragma once

#include "driver/Options.h"

namespace weft {

/// Adds "NAME=32,64,128". Other text is bad usage.
void addBuckets(Buckets &buckets, std::string_view text);

/// Each combination of one size for each dimension. The first dimension varies slowest.
std::vector<NamedDims> combinationsOf(const Buckets &sizes);

/// The cases of the bucket that holds `sizes`, largest first. Refuses sizes beyond all buckets.
std::vector<NamedDims> casesAround(const NamedDims &sizes, const Buckets &buckets,
                                   std::string_view place);

/// Such as "batch=8, sequence=128".
std::string formatSizes(const NamedDims &sizes);

} // namespace weft
