#include "tools/CommandLine.h"

#include "runtime/Messages.h"
#include "target/Spelling.h"
#include "target/Version.h"
#include "tools/Examples.h"
#include "tools/Flags.h"

#include <CLI/CLI.hpp>

#include <csignal>
#include <cstring>

namespace weft {
namespace {

/// Refuses the first argument that is neither a command nor one of its flags, if there is one.
void refuseUnknownWord(CLI::App &app, CLI::App &command, std::string_view help) {
  std::vector<std::string> unknown = app.remaining(/*recurse=*/true), choices;
  if (unknown.empty())
    return;
  std::string word = unknown.front().substr(0, unknown.front().find('='));
  if (word.starts_with("-")) {
    for (const CLI::Option *option : command.get_options())
      for (const std::string &name : option->get_lnames())
        choices.push_back(name);
    size_t dashes = std::min(word.find_first_not_of('-'), word.size());
    const std::string *meant = findNearest(word.substr(dashes), choices);
    misuse("there is no flag {}{}; see `{}`", word, meant ? formatSuggestion("--" + *meant) : "",
           help);
  }
  for (const CLI::App *other : command.get_subcommands(/*filter=*/{}))
    choices.push_back(other->get_name());
  if (!choices.empty())
    misuse("there is no command {}{}; see `{}`", word, suggest(word, choices), help);
}

/// Nothing if the arguments asked only for help or the version, which has been printed.
std::optional<CommandLine> parse(Tool tool, int argc, char **argv) {
  CLI::App app;
  CommandLine line;
  app.set_version_flag("--version", "Weft " WEFT_VERSION);
  (tool == Tool::Weft ? describeWeft : describeWeftRun)(app, line);
  app.footer(examplesOf(app.get_name()));
  std::vector<char *> own;
  for (char *argument : std::span(argv, argc))
    if (tool == Tool::Weft && std::string_view(argument).starts_with("--mlir-"))
      line.mlirFlags.emplace_back(argument);
    else
      own.push_back(argument);
  std::string helpFlag = "--help";
  if (tool == Tool::Weft && own.size() > 1 && std::string_view(own[1]) == "help") {
    own.erase(own.begin() + 1);
    own.push_back(helpFlag.data());
  }
  try {
    app.parse(own.size(), own.data());
  } catch (const CLI::Success &request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError &error) {
    std::vector<CLI::App *> commands = app.get_subcommands();
    std::string help = fmt::format("{} {}--help", app.get_name(),
                                   commands.empty() ? "" : commands.front()->get_name() + " ");
    if (dynamic_cast<const CLI::ExtrasError *>(&error) ||
        dynamic_cast<const CLI::RequiredError *>(&error))
      refuseUnknownWord(app, commands.empty() ? app : *commands.front(), help);
    misuse("{}; see `{}`", error.what(), help);
  }
  if (line.command.empty())
    misuse("no command was given; use one such as compile, run or report, and see `weft --help`");
  return line;
}

} // namespace

int runTool(Tool tool, int argc, char **argv, const std::function<void(const CommandLine &)> &act) {
  // Outgrowing a file size limit is then a failed write, which cleans up after itself.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    if (std::optional<CommandLine> line = parse(tool, argc, argv))
      act(*line);
    if (std::fflush(stdout) != 0)
      refuse("standard output: cannot write: {}; send it elsewhere", std::strerror(errno));
    return 0;
  } catch (...) {
    return reportCurrentError();
  }
}

} // namespace weft
