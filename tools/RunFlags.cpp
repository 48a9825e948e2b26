#include "tools/RunFlags.h"

#include "target/Limits.h"

#include <CLI/CLI.hpp>

#include <cmath>

namespace weft {

void addTraceFlag(CLI::App &app, std::string &path) {
  app.add_option("--trace", path, "Writes the emulator's timeline, for Perfetto")
      ->type_name("FILE");
}

void addInputFlags(CLI::App &app, RunOptions &run) {
  app.add_option(
      "--inputs", run.inputs,
      "An .npz, .npy, safetensors or ONNX .pb file, a folder of .npy or .pb files, or random");
  app.add_option("--max-trips", runLimits().trips, "Stops a loop whose condition holds for longer")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--max-instructions", runLimits().instructions,
                 "Stops an emulated core, or an interpreted warp, that executes more")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--seed", run.seed, "For --inputs=random");
}

CLI::Option *addToleranceFlag(CLI::App &app, RunOptions &run) {
  auto setTolerance = [&run](const double &tolerance) {
    if (!std::isfinite(tolerance) || tolerance < 0)
      throw CLI::ValidationError("--tolerance", "it must be a number from 0 up");
    run.tolerance = tolerance;
  };
  return app.add_option_function<double>(
      "--tolerance", setTolerance, "The largest relative L2 distance; by default by precision");
}

void addRunFlags(CLI::App &app, RunOptions &run) {
  addTraceFlag(app, run.trace);
  addInputFlags(app, run);
  app.add_flag("--counters", run.counters,
               "Runs on the PTX interpreter, and prints instructions, sectors and bank conflicts");
  app.add_option("--repeat", run.repeats, "On a GPU, reports the mean time of so many warm runs")
      ->check(CLI::PositiveNumber);
  app.add_option("--outputs", run.outputs, "The .npz or .npy file to write, in place of a summary");
  CLI::Option *expect = app.add_option(
      "--expect", run.expect, "Fails unless the outputs match this tensor file, or reference");
  addToleranceFlag(app, run)->needs(expect);
}

void describeWeftRun(CLI::App &app, std::string &file, RunOptions &run) {
  app.name("weft-run")->description("Runs a compiled model");
  app.add_option("FILE", file, "A .weft file")->required();
  addRunFlags(app, run);
}

} // namespace weft
