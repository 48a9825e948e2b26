// What commands tell the user besides results and refusals.
#pragma once

#include "target/Error.h"

namespace weft {

enum class Severity { Note, Error };

/// One line on standard error. Its label is in colour on a terminal, unless NO_COLOR is set.
void printMessage(Severity severity, std::string_view text);

/// The exception that is being handled, as what Weft reports.
Error currentError();

/// Prints that as one line, and returns its exit status.
int reportCurrentError();

template <typename... Args>
void note(fmt::format_string<Args...> format, Args &&...args) {
  printMessage(Severity::Note, fmt::format(format, std::forward<Args>(args)...));
}

/// Reports flags that make no sense, whatever the files hold.
template <typename... Args>
[[noreturn]] void misuse(fmt::format_string<Args...> format, Args &&...args) {
  throw Error(Error::Kind::BadUsage, fmt::format(format, std::forward<Args>(args)...));
}

} // namespace weft
