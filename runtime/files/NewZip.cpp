#include "runtime/files/NewZip.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <vector>

namespace weft {
namespace {

struct Output {
  std::vector<char> buffer = std::vector<char>(1 << 20);
  std::unique_ptr<FILE, int (*)(FILE *)> file{nullptr, std::fclose};
  zip_error_t error{};
};

zip_int64_t serve(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command) {
  auto *output = static_cast<Output *>(state);
  FILE *file = output->file.get();
  auto checked = [&](bool succeeded, zip_int64_t result = 0) {
    if (!succeeded)
      zip_error_set(&output->error, ZIP_ER_WRITE, errno);
    return succeeded ? result : -1;
  };
  switch (command) {
  case ZIP_SOURCE_SUPPORTS:
    return ZIP_SOURCE_SUPPORTS_WRITABLE;
  case ZIP_SOURCE_WRITE:
    return checked(std::fwrite(data, 1, length, file) == length, length);
  case ZIP_SOURCE_SEEK_WRITE: {
    auto *seek = static_cast<zip_source_args_seek_t *>(data);
    return checked(fseeko(file, seek->offset, seek->whence) == 0);
  }
  case ZIP_SOURCE_TELL_WRITE:
    return ftello(file);
  case ZIP_SOURCE_COMMIT_WRITE:
    return checked(std::fclose(output->file.release()) == 0);
  case ZIP_SOURCE_ERROR:
    return zip_error_to_data(&output->error, data, length);
  case ZIP_SOURCE_FREE:
    delete output;
    return 0;
  default:
    // There is nothing to read, and the caller removes a file that failed.
    return 0;
  }
}

} // namespace

zip_t *newZip(const std::string &path) {
  auto output = std::make_unique<Output>();
  output->file.reset(std::fopen(path.c_str(), "wbe"));
  if (!output->file)
    return nullptr;
  std::setvbuf(output->file.get(), output->buffer.data(), _IOFBF, output->buffer.size());
  zip_source_t *source = zip_source_function_create(serve, output.release(), nullptr);
  zip_t *archive = zip_open_from_source(source, ZIP_TRUNCATE, nullptr);
  if (!archive)
    zip_source_free(source);
  return archive;
}

} // namespace weft
