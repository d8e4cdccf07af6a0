// Each weight is cut into chunks of whole panels that fit the L2 cache. A thread reads a chunk into its own
// buffer, converts it there if need be, and packs it into place:
//
//   file --pread--> stored rows --widen--> f32 --quantize--> blocks --pack_rows--> the weight's panels
//
// So the weights cross main memory once, and loading takes little more memory than its result.
#include "frontend/checkpoint/loading.hpp"

#include <bit>
#include <set>

#include "frontend/checkpoint/available_memory.hpp"
#include "frontend/checkpoint/stored_file.hpp"
#include "ir/ops/blocks/block_packing.hpp"
#include "runtime/system/input_file.hpp"
#include "runtime/system/parallel.hpp"
#include "support/context.hpp"
#include "support/stopping.hpp"

namespace ingot::checkpoint {
namespace {

constexpr std::int64_t weight_alignment = 64;
constexpr std::int64_t elements_in_chunk = 1 << 17;
/// A thread takes adjacent chunks that fill a few huge pages, so that two threads seldom fault on one page.
constexpr std::int64_t chunks_in_task = 64;

/// Some consecutive rows of a stored matrix, or some elements of a vector.
struct Chunk {
  const StoredTensor* tensor;
  const ops::BlockFormat* format;  ///< the weight's
  std::int64_t first_element, elements;
  std::span<std::byte> destination;
};

std::int64_t bytes_in(const ops::BlockFormat& format, std::int64_t elements) {
  return elements / format.elements * format.bytes;
}

std::int64_t aligned_bytes(const Weight& weight) {
  return static_cast<std::int64_t>(runtime::round_up(weight.type().bytes().value(), weight_alignment));
}

void add_chunks(const Weight& weight, std::byte* destination, std::vector<Chunk>& chunks) {
  for (const StoredTensor& tensor : weight.parts) {
    // A plain weight is cut as if it were a matrix of one column.
    const bool is_packed = weight.format != nullptr;
    const std::int64_t depth = is_packed ? tensor.shape.back() : 1;
    const std::int64_t rows = is_packed ? tensor.shape.end()[-2] : tensor.elements();
    const std::int64_t step =
        std::max<std::int64_t>(elements_in_chunk / depth / ops::panel_rows, 1) * ops::panel_rows;
    for (std::int64_t matrix = 0; matrix < tensor.elements(); matrix += rows * depth) {
      for (std::int64_t row = 0; row < rows; row += step) {
        const std::int64_t count = std::min(step, rows - row);
        const std::size_t bytes = is_packed
                                      ? product(to_shape(packed_shape(*weight.format, count, depth))).value()
                                      : count * sizeof(float);
        chunks.push_back({&tensor, weight.format, matrix + row * depth, count * depth, {destination, bytes}});
        destination += bytes;
      }
    }
  }
}

/// Converts f16 or bf16 values to f32.
void widen(DType dtype, std::span<const std::byte> narrow, std::span<float> wide) {
  const auto convert_each = [&](const auto& convert) {
    for (std::size_t i = 0; i < wide.size(); ++i) {
      std::uint16_t bits = 0;
      std::memcpy(&bits, &narrow[i * sizeof bits], sizeof bits);
      wide[i] = convert(bits);
    }
  };
  if (dtype == DType::bf16)
    return convert_each([](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
  static const std::vector<float> halves = mapped(count_from(0, 1 << 16), [](std::uint32_t bits) {
    return static_cast<float>(decode_narrow(DType::f16, bits));
  });
  convert_each([table = halves.data()](std::uint16_t bits) { return table[bits]; });
}

/// One thread's buffers, and the one file that it has open.
class ChunkLoader {
 public:
  void load(const Chunk& chunk) {
    if (chunk.format == nullptr) {
      std::memcpy(chunk.destination.data(), read_floats(chunk).data(), chunk.destination.size());
    } else {
      pack_rows(*chunk.format, chunk.tensor->shape.back(), read_in_format(chunk), chunk.destination);
    }
  }

 private:
  template <class Item>
  static std::span<Item> first_of(std::vector<Item>& buffer, std::size_t count) {
    if (buffer.size() < count) buffer.resize(count);
    return {buffer.data(), count};
  }

  std::span<const std::byte> read_into(std::span<std::byte> memory, const Chunk& chunk) {
    const StoredTensor& tensor = *chunk.tensor;
    if (file_ != tensor.file.get()) {
      input_ = std::make_shared<const runtime::InputFile>(tensor.file->path());
      file_ = tensor.file.get();
    }
    input_->read(tensor.offset + bytes_in(*tensor.format, chunk.first_element), memory, 1);
    return memory;
  }

  std::span<const std::byte> read_stored(const Chunk& chunk) {
    return read_into(first_of(bytes_, bytes_in(*chunk.tensor->format, chunk.elements)), chunk);
  }

  std::span<const float> read_floats(const Chunk& chunk) {
    const std::span<float> floats = first_of(floats_, chunk.elements);
    if (const DType dtype = chunk.tensor->format->scale.dtype; dtype == DType::f32) {
      read_into(std::as_writable_bytes(floats), chunk);
    } else {
      widen(dtype, read_stored(chunk), floats);
    }
    return floats;
  }

  std::span<const std::byte> read_in_format(const Chunk& chunk) {
    if (chunk.format == chunk.tensor->format) return read_stored(chunk);
    const std::span<const float> floats = read_floats(chunk);
    if (!chunk.format->is_quantized()) return std::as_bytes(floats);
    const std::span<std::byte> blocks = first_of(bytes_, bytes_in(*chunk.format, chunk.elements));
    in_context([&] { return "tensor " + quote(chunk.tensor->name); },
               [&] { quantize_blocks(*chunk.format, floats, blocks); });
    return blocks;
  }

  const StoredFile* file_ = nullptr;
  std::shared_ptr<const runtime::InputFile> input_;
  std::vector<std::byte> bytes_;
  std::vector<float> floats_;
};

void check_convertible(const StoredTensor& tensor, const ops::BlockFormat* format) {
  const std::string_view name = format != nullptr ? format->name : "f32";
  if (format != tensor.format && !(tensor.is_float() && (name == "f32" || name == "q4_0" || name == "q8_0")))
    fail("the tensor {} is stored as {}, and cannot be loaded as {}", quote(tensor.name), tensor.format->name,
         name);
  if (format == nullptr) return;
  if (tensor.shape.size() < 2)
    fail("the tensor {} has the shape {}, but must be a matrix", quote(tensor.name), to_string(tensor.shape));
  if (tensor.shape.back() % format->elements != 0) {
    fail("the tensor {} has rows of {} values, which are not whole {} blocks of {}", quote(tensor.name),
         tensor.shape.back(), name, format->elements);
  }
}

Integers stacked_shape(const Weight& weight) {
  invariant(weight.is_stacked ? !weight.parts.empty() : weight.parts.size() == 1,
            "a weight is neither one tensor nor a stack");
  const StoredTensor& first = weight.parts.front();
  for (const StoredTensor& next : weight.parts) {
    if (next.shape != first.shape) {
      fail("the tensors {} and {} have the shapes {} and {}, and cannot be stacked", quote(first.name),
           quote(next.name), to_string(first.shape), to_string(next.shape));
    }
  }
  return weight.is_stacked ? joined({std::ssize(weight.parts)}, first.shape) : first.shape;
}

}  // namespace

TensorType Weight::type() const {
  for (const StoredTensor& tensor : parts) check_convertible(tensor, format);
  const Integers shape = stacked_shape(*this);
  if (format == nullptr) return {DType::f32, to_shape(shape)};
  const Integers panels = packed_shape(*format, shape.end()[-2], shape.back());
  return {DType::u8, to_shape(joined(part(shape, 0, shape.size() - 2), panels))};
}

std::int64_t loaded_bytes(std::span<const Weight> weights) {
  std::int64_t bytes = 0;
  for (const Weight& weight : weights) bytes += aligned_bytes(weight);
  return bytes;
}

std::vector<Tensor> load_weights(
    std::span<const Weight> weights, std::optional<std::int64_t> threads,
    FunctionRef<void(std::int64_t done_bytes, std::int64_t total_bytes)> progress) {
  const std::int64_t most_threads = runtime::choose_thread_count(threads);
  const std::int64_t memory_bytes = loaded_bytes(weights);
  expect_memory_for("the model", memory_bytes);
  if (weights.empty()) return {};
  const auto memory = std::make_shared<const runtime::Mapping>(runtime::Mapping::anonymous(0, memory_bytes));

  std::vector<Tensor> tensors;
  std::vector<Chunk> chunks;
  std::set<const StoredFile*> files;
  std::int64_t total = 0;
  std::byte* destination = memory->bytes().data();
  for (const Weight& weight : weights) {
    const TensorType type = weight.type();
    tensors.emplace_back(type.dtype, *to_integers(type.shape),
                         std::shared_ptr<const std::byte>(memory, destination));
    add_chunks(weight, destination, chunks);
    destination += aligned_bytes(weight);
    for (const StoredTensor& stored : weight.parts) {
      files.insert(stored.file.get());
      total += stored.bytes();
    }
  }

  std::atomic<std::int64_t> done = 0;
  const std::int64_t tasks = (std::ssize(chunks) + chunks_in_task - 1) / chunks_in_task;
  check_stop();
  progress(0, total);
  const auto load_task = [&, loader = ChunkLoader()](std::int64_t task, bool is_caller) mutable {
    const std::int64_t end = std::min((task + 1) * chunks_in_task, std::ssize(chunks));
    for (std::int64_t i = task * chunks_in_task; i < end; ++i) {
      loader.load(chunks[i]);
      done += bytes_in(*chunks[i].tensor->format, chunks[i].elements);
    }
    if (!is_caller) return;
    check_stop();
    if (const std::int64_t so_far = done; so_far < total) progress(so_far, total);
  };
  runtime::for_each_in_parallel(tasks, std::min(tasks, most_threads), load_task);
  for (const StoredFile* file : files) file->expect_unchanged();
  progress(total, total);
  return tensors;
}

}  // namespace ingot::checkpoint
