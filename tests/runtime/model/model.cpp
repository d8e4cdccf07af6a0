// What the compiler might generate, written by hand. Like generated code, it needs no C library.
//
//   in   x: float32[n], y: float32[n], extra: int64[3]
//   out  quotients: float32[n] = weight * x / y, positives: float32[count] = the quotients above 0
//
// `extra` adds to the bytes of the workspace, the bytes of a heap block and the dim of `positives`, so that a
// test can make each of those requests fail.
#include <cstdint>

#include "runtime/abi.hpp"

namespace {

namespace abi = ingot::abi;

enum Argument : std::uint8_t { weight, x, y, quotients, argument_count };

std::int64_t to_word(const void* pointer) { return reinterpret_cast<std::int64_t>(pointer); }
float* to_floats(std::int64_t word) { return reinterpret_cast<float*>(word); }

std::int32_t divide(const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                    std::int64_t /*worker*/) {
  for (std::int64_t index = begin; index < end; ++index) {
    const float divisor = to_floats(arguments[y])[index];
    if (divisor == 0) return 1;
    to_floats(arguments[quotients])[index] =
        *to_floats(arguments[weight]) * to_floats(arguments[x])[index] / divisor;
  }
  return 0;
}

std::int32_t fail(abi::Call* call, const char* message) {
  const char* const name = "n";
  call->host->fail(call, message, 1, &name, call->dims);
  return 1;
}

bool is_aligned(const void* memory) { return to_word(memory) % abi::alignment == 0; }

}  // namespace

extern "C" std::int32_t ingot_main(abi::Call* call) {
  const abi::Host& host = *call->host;
  const std::int64_t n = call->dims[0];
  const std::int64_t bytes = n * std::int64_t{sizeof(float)};
  const auto* extra = static_cast<const std::int64_t*>(call->inputs[2]);

  auto* arguments = static_cast<std::int64_t*>(host.workspace(call, argument_count * 8 + extra[0]));
  if (arguments == nullptr) return 1;
  auto* first = static_cast<float*>(host.output(call, 0, &n));
  if (first == nullptr) return 1;
  auto* kept = static_cast<float*>(host.allocate(call, bytes + extra[1]));
  if (kept == nullptr) return 1;
  if (!is_aligned(arguments) || !is_aligned(first) || !is_aligned(kept))
    return fail(call, "unaligned memory");

  arguments[weight] = to_word(call->weights);
  arguments[x] = to_word(call->inputs[0]);
  arguments[y] = to_word(call->inputs[1]);
  arguments[quotients] = to_word(first);
  if (host.parallel_for(call, divide, arguments, n) != 0) return fail(call, "division by zero");

  std::int64_t count = 0;
  for (std::int64_t index = 0; index < n; ++index) {
    if (first[index] > 0) kept[count++] = first[index];
  }
  const std::int64_t claimed = count + extra[2];
  auto* second = static_cast<float*>(host.output(call, 1, &claimed));
  if (second == nullptr) return 1;
  for (std::int64_t index = 0; index < count; ++index) second[index] = kept[index];
  host.release(call, kept);
  host.release(call, nullptr);
  return 0;
}
