// Guesses what a mistyped word was meant to be.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace weft {

/// The choice that is the fewest slips of the hand from `typed`, or else one that it starts or
/// that starts it. Null if none is near.
const std::string *findNearest(std::string_view typed, std::span<const std::string> choices);

/// Such as " (did you mean 'batch'?)".
std::string formatSuggestion(std::string_view meant);

/// That for the nearest choice, or nothing.
std::string suggest(std::string_view typed, std::span<const std::string> choices);

} // namespace weft
