#include "target/ExecutableFile.h"

#include "target/Error.h"
#include "target/ExecutableChecks.h"
#include "target/Executable_generated.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace weft {
namespace {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::span<const std::byte>;
using Builder = flatbuffers::FlatBufferBuilder;

constexpr std::array<char, 8> magic = {'\x89', 'W', 'E', 'F', 'T', '\r', '\n', '\x1a'};
constexpr uint32_t formatVersion = 1;
constexpr int64_t weightsAlignment = 64;

struct Preamble {
  std::array<char, 8> magic;
  uint32_t version;
  /// CRC-32 of everything after this field.
  uint32_t checksum;
  uint64_t headerBytes;
  uint64_t fileBytes;
};

/// Where the bytes that the checksum covers start.
constexpr size_t checkedFrom = offsetof(Preamble, headerBytes);

uint32_t extendChecksum(uint32_t checksum, Bytes bytes) {
  // zlib takes a null pointer as a request for the initial value.
  if (bytes.empty())
    return checksum;
  return crc32_z(checksum, reinterpret_cast<const Bytef *>(bytes.data()), bytes.size());
}

auto store(Builder &out, const Binding &binding) {
  const auto &[spec, layout, offset, isReadOnly] = binding;
  std::vector<uint8_t> fixed(spec.fixed.size());
  std::ranges::transform(spec.fixed, fixed.begin(), std::to_integer<uint8_t>);
  return stored::CreateBindingDirect(out, spec.name.c_str(), static_cast<uint8_t>(spec.type),
                                     &spec.shape, &layout.rowDims, &layout.colDims,
                                     layout.paddedRows, layout.paddedCols, layout.planes, offset,
                                     isReadOnly, fixed.empty() ? nullptr : &fixed);
}

auto store(Builder &out, const TensorMap &map) {
  return stored::CreateTensorMapDirect(out, map.offset, map.elementBytes, &map.extents,
                                       &map.strides, &map.box, map.swizzleBytes);
}

auto store(Builder &out, const Launch &launch) {
  std::vector<flatbuffers::Offset<stored::TensorMap>> maps;
  maps.reserve(launch.tensorMaps.size());
  for (const TensorMap &map : launch.tensorMaps)
    maps.push_back(store(out, map));
  return stored::CreateLaunchDirect(
      out, launch.kernel.c_str(), launch.source.c_str(), &launch.buffers, launch.grid,
      launch.threads, launch.sharedBytes, launch.flops, launch.paddedFlops,
      maps.empty() ? nullptr : &maps, launch.prefetches.empty() ? nullptr : &launch.prefetches,
      launch.startsEarly, &launch.bufferBytes, launch.inputCount);
}

auto store(Builder &out, const Loop &loop) {
  return stored::CreateLoop(out, loop.begin, loop.end, loop.trips, loop.condition);
}

auto store(Builder &out, const std::pair<const std::string, int64_t> &dim) {
  return stored::CreateDimDirect(out, dim.first.c_str(), dim.second);
}

auto store(Builder &out, const std::pair<const std::string, std::vector<int64_t>> &length) {
  return stored::CreateLengthDirect(out, length.first.c_str(), &length.second);
}

auto store(Builder &out, const VaryingDim &varying) {
  return stored::CreateVaryingDimDirect(out, varying.position, varying.dim, &varying.sizes);
}

auto storeAll(Builder &out, const auto &values) {
  std::vector<decltype(store(out, *values.begin()))> offsets;
  for (const auto &value : values)
    offsets.push_back(store(out, value));
  return out.CreateVector(offsets);
}

/// The weights that follow the header. Those that share their storage are stored once.
class WeightStore {
public:
  auto add(Builder &out, const std::vector<Weights> &all) {
    std::vector<stored::Weights> places;
    for (const Weights &weights : all) {
      Bytes bytes = weights.bytes.bytes();
      auto [entry, isNew] = positions.try_emplace({bytes.data(), bytes.size()}, end);
      if (isNew) {
        pieces.push_back(bytes);
        end += roundUp(std::ssize(bytes), weightsAlignment);
      }
      places.emplace_back(weights.offset, entry->second, std::ssize(bytes));
    }
    return out.CreateVectorOfStructs(places);
  }

  std::vector<Bytes> pieces;

private:
  std::map<std::pair<const std::byte *, size_t>, int64_t> positions;
  int64_t end = 0;
};

flatbuffers::Offset<stored::Bucket> store(Builder &out, const Bucket &bucket) {
  if (bucket.lengths.empty())
    return {};
  auto lengths = storeAll(out, bucket.lengths);
  auto inputs = storeAll(out, bucket.inputs);
  auto outputs = storeAll(out, bucket.outputs);
  return stored::CreateBucket(out, lengths, inputs, outputs);
}

auto store(Builder &out, const Program &program, WeightStore &allWeights) {
  // As arguments of one call these would be built in an unspecified order, which the bytes show.
  auto dims = storeAll(out, program.dims);
  auto inputs = storeAll(out, program.inputs);
  auto outputs = storeAll(out, program.outputs);
  auto launches = storeAll(out, program.launches);
  auto code = out.CreateString(program.code);
  auto cubin = out.CreateString(program.cubin);
  auto loops = storeAll(out, program.loops);
  auto bucket = store(out, program.bucket);
  auto weights = allWeights.add(out, program.weights);
  return stored::CreateProgram(out, dims, inputs, outputs, program.memoryBytes, launches, code,
                               cubin, loops, program.cmemBytes, bucket, weights);
}

/// Returns the weights, in the order in which they follow.
std::vector<Bytes> storeHeader(Builder &out, const Executable &executable) {
  WeightStore allWeights;
  auto chip = out.CreateString(executable.chip.description);
  auto weights = allWeights.add(out, executable.weights);
  std::vector<flatbuffers::Offset<stored::Program>> programs;
  programs.reserve(executable.programs.size());
  for (const Program &program : executable.programs)
    programs.push_back(store(out, program, allWeights));
  out.Finish(stored::CreateExecutable(out, chip, static_cast<uint8_t>(executable.precision),
                                      weights, out.CreateVector(programs)));
  return std::move(allWeights.pieces);
}

/// Copies the bytes, since the verifier does not check that a vector's elements are aligned.
template <typename Stored, typename T = std::remove_cv_t<std::remove_pointer_t<Stored>>>
std::vector<T> load(const flatbuffers::Vector<Stored> *values) {
  std::vector<T> loaded(values->size());
  std::copy_n(values->Data(), loaded.size() * sizeof(T),
              reinterpret_cast<uint8_t *>(loaded.data()));
  return loaded;
}

Binding load(const stored::Binding *in) {
  TensorSpec spec{in->name()->str(), static_cast<DType>(in->type()), load(in->shape())};
  if (in->fixed())
    for (uint8_t byte : *in->fixed())
      spec.fixed.push_back(std::byte{byte});
  return {spec,
          {load(in->row_dims()), load(in->col_dims()), in->padded_rows(), in->padded_cols(),
           in->planes()},
          in->offset(),
          in->read_only()};
}

Launch load(const stored::Launch *in) {
  Launch launch{in->kernel()->str(), in->source()->str(), load(in->buffers()), in->grid(),
                in->threads(),       in->shared_bytes(),  in->flops(),         in->padded_flops()};
  if (in->tensor_maps())
    for (const stored::TensorMap *map : *in->tensor_maps())
      launch.tensorMaps.push_back({map->offset(), map->element_bytes(), load(map->extents()),
                                   load(map->strides()), load(map->box()), map->swizzle_bytes()});
  if (in->prefetches())
    launch.prefetches = load(in->prefetches());
  launch.startsEarly = in->starts_early();
  if (in->buffer_bytes())
    launch.bufferBytes = load(in->buffer_bytes());
  launch.inputCount = in->input_count();
  return launch;
}

Bucket load(const stored::Bucket *in) {
  Bucket bucket;
  for (const stored::Length *length : *in->lengths())
    bucket.lengths[length->name()->str()] = load(length->sizes());
  for (auto [dims, loaded] :
       {std::pair(in->inputs(), &bucket.inputs), std::pair(in->outputs(), &bucket.outputs)})
    for (const stored::VaryingDim *varying : *dims)
      loaded->push_back({varying->position(), varying->dim(), load(varying->sizes())});
  return bucket;
}

Program load(const stored::Program *in) {
  Program program;
  for (const stored::Dim *dim : *in->dims())
    program.dims[dim->name()->str()] = dim->size();
  for (const stored::Binding *input : *in->inputs())
    program.inputs.push_back(load(input));
  for (const stored::Binding *output : *in->outputs())
    program.outputs.push_back(load(output));
  program.memoryBytes = in->memory_bytes();
  for (const stored::Launch *launch : *in->launches())
    program.launches.push_back(load(launch));
  for (const stored::Loop *loop : *in->loops())
    program.loops.push_back({loop->begin(), loop->end(), loop->trips(), loop->condition()});
  program.code = in->code()->str();
  program.cubin = in->cubin()->str();
  program.cmemBytes = in->cmem_bytes();
  if (in->bucket())
    program.bucket = load(in->bucket());
  return program;
}

[[noreturn]] void refuseCorrupt(std::string_view place, std::string_view cause) {
  refuse("{}: the file is corrupt: {}; compile the model again", place, cause);
}

Preamble readPreamble(Bytes file, std::string_view place) {
  if (!isExecutableFile(file))
    refuse("{}: this is not a .weft file; make one with `weft compile`", place);
  auto requireBytes = [&](uint64_t bytes) {
    if (file.size() < bytes)
      refuse("{}: the file is truncated: it ends after {} bytes of {}; copy or compile it again",
             place, file.size(), bytes);
  };
  Preamble preamble;
  requireBytes(sizeof(preamble));
  std::memcpy(&preamble, file.data(), sizeof(preamble));
  if (preamble.version != formatVersion)
    refuse("{}: the file has format version {}, and this Weft reads version {}; {}compile the "
           "model again",
           place, preamble.version, formatVersion,
           preamble.version > formatVersion ? "use a newer Weft, or " : "");
  requireBytes(preamble.fileBytes);
  Bytes rest = file.subspan(sizeof(preamble));
  if (file.size() != preamble.fileBytes || preamble.headerBytes > rest.size() ||
      preamble.headerBytes >= FLATBUFFERS_MAX_BUFFER_SIZE)
    refuseCorrupt(place, "its recorded sizes are wrong");
  if (extendChecksum(0, file.subspan(checkedFrom)) != preamble.checksum)
    refuseCorrupt(place, "its checksum does not match");
  return preamble;
}

} // namespace

bool isExecutableFile(Bytes contents) {
  return !contents.empty() &&
         std::memcmp(contents.data(), magic.data(), std::min(contents.size(), magic.size())) == 0;
}

void writeExecutable(const Executable &executable, const std::function<void(Bytes)> &write) {
  Builder header;
  std::vector<Bytes> allWeights = storeHeader(header, executable);

  Preamble preamble{magic, formatVersion, 0, header.GetSize(), sizeof(Preamble)};
  std::vector<Bytes> pieces;
  auto append = [&](Bytes piece) {
    pieces.push_back(piece);
    preamble.fileBytes += piece.size();
  };
  append(std::as_bytes(std::span(header.GetBufferPointer(), header.GetSize())));
  static constexpr std::array<std::byte, weightsAlignment> zeros{};
  for (Bytes weights : allWeights) {
    append(Bytes(zeros).first(roundUp(preamble.fileBytes, weightsAlignment) - preamble.fileBytes));
    append(weights);
  }

  Bytes start = std::as_bytes(std::span(&preamble, 1));
  preamble.checksum = extendChecksum(0, start.subspan(checkedFrom));
  for (Bytes piece : pieces)
    preamble.checksum = extendChecksum(preamble.checksum, piece);
  write(start);
  for (Bytes piece : pieces)
    write(piece);
}

Executable readExecutable(const Tensor &contents, std::string_view place) {
  Preamble preamble = readPreamble(contents.bytes(), place);
  const uint8_t *headerStart = contents.elements<uint8_t>().data() + sizeof(preamble);
  flatbuffers::Verifier verifier(headerStart, preamble.headerBytes);
  if (!stored::VerifyExecutableBuffer(verifier))
    refuseCorrupt(place, "its header is malformed");
  const stored::Executable *header = stored::GetExecutable(headerStart);

  Executable executable;
  executable.chip = parseChip(header->chip()->str(), fmt::format("{} (its chip)", place));
  executable.precision = static_cast<DType>(header->precision());
  int64_t start = roundUp(sizeof(preamble) + preamble.headerBytes, weightsAlignment);
  auto loadWeights = [&](const auto *places, std::vector<Weights> &loaded) {
    for (const stored::Weights &weights : load(places)) {
      int64_t position = weights.position(), bytes = weights.bytes();
      if (position < 0 || bytes < 0 || bytes > contents.size() ||
          position > contents.size() - start - bytes)
        refuseCorrupt(place, "weights lie outside it");
      std::shared_ptr<std::byte> data(contents.storage(),
                                      contents.bytes().data() + start + position);
      loaded.push_back({weights.offset(), Tensor(DType::U8, {bytes}, data)});
    }
  };
  loadWeights(header->weights(), executable.weights);
  for (const stored::Program *program : *header->programs()) {
    executable.programs.push_back(load(program));
    if (program->weights())
      loadWeights(program->weights(), executable.programs.back().weights);
  }
  if (std::optional<std::string> defect = findDefect(executable))
    refuseCorrupt(place, *defect);
  return executable;
}

} // namespace weft
