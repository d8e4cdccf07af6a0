// Builds `NAME_check_weights`, which verifies the tag and the checksum of a weights file. A stand-alone
// library cannot call xxHash, so XXH64 with seed 0 is written here in Kernel IR. The length is known at
// compile time, so only the loop over whole stripes remains at run time.
#include <bit>

#include "backend/standalone/call.hpp"

namespace ingot::standalone {
namespace {

using kernel::Val;

class WeightsCheck : public CallRoutine {
 public:
  WeightsCheck(const cpu::Target& target, const WeightsTag& tag, std::int64_t packed_bytes)
      : CallRoutine(target), packed_bytes_(packed_bytes) {
    const Val file = pointer_parameter();
    const Val file_bytes = size_parameter();
    const kernel::Variable is_intact =
        code.variable(is_aligned(file) & (file_bytes == abi::alignment + packed_bytes));
    code.when(is_intact.get(), [&] {
      for (std::size_t i = 0; i < abi::alignment / word_bytes; ++i)
        is_intact.set(is_intact.get() & (read(file + i * word_bytes) == (i < tag.size() ? tag[i] : 0)));
    });
    code.when(is_intact.get(),
              [&] { is_intact.set(convert(hash(file + abi::alignment), DType::i64) == tag.back()); });
    leave(convert(kernel::select(is_intact.get(), word(ok), word(bad_argument)), DType::i32));
  }

 private:
  static constexpr std::int64_t lanes_per_stripe = 4;
  static constexpr std::int64_t stripe_bytes = lanes_per_stripe * word_bytes;

  Val number(std::uint64_t value) { return code.integer(DType::u64, std::bit_cast<std::int64_t>(value)); }

  /// The specification numbers its primes from 1.
  Val prime(int index) {
    constexpr std::array<std::uint64_t, 5> primes{0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9,
                                                  0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5};
    return number(primes[index - 1]);
  }

  static Val rotate_left(Val value, int bits) { return (value << bits) | (value >> (64 - bits)); }
  Val mix(Val accumulator, Val lane) { return rotate_left(accumulator + lane * prime(2), 31) * prime(1); }

  Val load(Val address, DType dtype, const Dim& index) {
    return convert(code.load(code.as_pointer(address, dtype), index), DType::u64);
  }

  Val hash_stripes(Val data) {
    const std::array accumulators{code.variable(prime(1) + prime(2)), code.variable(prime(2)),
                                  code.variable(number(0)), code.variable(number(0) - prime(1))};
    code.loop(packed_bytes_ / stripe_bytes, [&](const Dim& stripe) {
      for (std::int64_t lane = 0; const kernel::Variable& accumulator : accumulators)
        accumulator.set(mix(accumulator.get(), load(data, DType::u64, stripe * lanes_per_stripe + lane++)));
    });
    Val state = rotate_left(accumulators[0].get(), 1) + rotate_left(accumulators[1].get(), 7) +
                rotate_left(accumulators[2].get(), 12) + rotate_left(accumulators[3].get(), 18);
    for (const kernel::Variable& accumulator : accumulators)
      state = (state ^ mix(number(0), accumulator.get())) * prime(1) + prime(4);
    return state;
  }

  Val hash(Val data) {
    Val state = (packed_bytes_ >= stripe_bytes ? hash_stripes(data) : prime(5)) + number(packed_bytes_);
    std::int64_t done = packed_bytes_ / stripe_bytes * stripe_bytes;
    for (; done + 8 <= packed_bytes_; done += 8)
      state = rotate_left(state ^ mix(number(0), load(data, DType::u64, done / 8)), 27) * prime(1) + prime(4);
    for (; done + 4 <= packed_bytes_; done += 4)
      state = rotate_left(state ^ (load(data, DType::u32, done / 4) * prime(1)), 23) * prime(2) + prime(3);
    for (; done < packed_bytes_; ++done)
      state = rotate_left(state ^ (load(data, DType::u8, done) * prime(5)), 11) * prime(1);

    state = (state ^ (state >> 33)) * prime(2);
    state = (state ^ (state >> 29)) * prime(3);
    return state ^ (state >> 32);
  }

  std::int64_t packed_bytes_;
};

}  // namespace

cpu::Routine make_weights_check(const Interface& interface, const cpu::Target& target, const WeightsTag& tag,
                                std::int64_t packed_bytes) {
  return WeightsCheck(target, tag, packed_bytes)
      .finish(interface.settings.name + "_check_weights", cpu::Routine::Role::entry);
}

}  // namespace ingot::standalone
