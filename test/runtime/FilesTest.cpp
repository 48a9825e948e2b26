#include "runtime/files/Files.h"

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

namespace weft {
namespace {

TEST(FilesDeathTest, ASignalWhileWritingKeepsTheEarlierFileAndLeavesNoOther) {
  std::string folder = testing::TempDir() + "weft-XXXXXX";
  ASSERT_TRUE(mkdtemp(folder.data()));
  std::string path = folder + "/kept";
  writeText(path, "earlier");
  for (int signal : {SIGINT, SIGTERM}) {
    auto interrupted = [&](const ByteSink &sink) {
      sink(std::as_bytes(std::span("partial result")));
      std::raise(signal);
    };
    // A shell starts its background jobs with SIGINT ignored.
    EXPECT_EXIT((std::signal(signal, SIG_DFL), writeFile(path, interrupted)),
                testing::KilledBySignal(signal), "");
    EXPECT_EQ(std::filesystem::file_size(path), std::string_view("earlier").size());
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
  }
  std::filesystem::remove_all(folder);
}

} // namespace
} // namespace weft
