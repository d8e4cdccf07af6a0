// The operations of warps, and the instructions that the CUDA prelude writes in PTX, as the PTX manual gives
// them.
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <tuple>

#include "builtins.hpp"
#include "threads.hpp"

namespace emulator {
namespace {

unsigned lane() { return threadIdx.x % warp_size; }

/// Each thread of a warp writes to a board, and then all read it. Meetings take two boards in turn, so the
/// first thread to go on cannot spoil what the others have yet to read.
template <class Board>
const Board& meet(const auto& write) {
  static std::array<Board, 2> boards;
  Board& board = boards[this_thread().meetings++ % 2];
  write(board);
  wait_for_warp(&board);
  return board;
}

/// A shared-memory address is the low 32 bits of a host address. This holds the high bits of the latest one.
const std::byte*& shared_window() {
  static const std::byte* start = nullptr;
  return start;
}

std::byte* in_shared(unsigned address, unsigned bytes) {
  auto* const place = const_cast<std::byte*>(shared_window()) + address;
  check_alignment(place, bytes);
  return place;
}

float from_f16(std::uint32_t bits) {
  const std::uint32_t magnitude = (bits & 0x7fffU) << 13U;
  const float size = magnitude >= 0x7c00U << 13U ? std::bit_cast<float>(magnitude | 0x7f800000U)
                                                 : std::bit_cast<float>(magnitude) * 0x1p112F;
  return (bits & 0x8000U) != 0 ? -size : size;
}
float from_bf16(std::uint32_t bits) { return std::bit_cast<float>(bits << 16U); }
float from_tf32(std::uint32_t bits) { return std::bit_cast<float>(bits & 0xffffe000U); }

void load_matrices(const std::array<ptx::Word*, 4>& words, unsigned row_address, bool transposes) {
  using Rows = std::array<std::array<std::uint16_t, 8>, warp_size>;
  const Rows& rows =
      meet<Rows>([&](Rows& board) { std::memcpy(&board[lane()], in_shared(row_address, 16), 16); });
  for (unsigned matrix = 0; matrix < words.size(); ++matrix) {
    const auto element = [&](unsigned row, unsigned column) -> unsigned {
      return transposes ? rows[(8 * matrix) + column][row] : rows[(8 * matrix) + row][column];
    };
    *words[matrix] =
        element(lane() / 4, 2 * (lane() % 4)) | (element(lane() / 4, (2 * (lane() % 4)) + 1) << 16U);
  }
}

template <unsigned depth, float (*decode)(std::uint32_t)>
void multiply(float& d0, float& d1, float& d2, float& d3, ptx::Word a0, ptx::Word a1, ptx::Word a2,
              ptx::Word a3, ptx::Word b0, ptx::Word b1, float c0, float c1, float c2, float c3) {
  using Line = std::array<float, depth>;
  struct Operands {
    std::array<Line, 16> rows;
    std::array<Line, 8> columns;
  };
  const unsigned group = lane() / 4;
  const unsigned member = lane() % 4;
  const auto unpack = [&](Line& line, ptx::Word first, ptx::Word second) {
    constexpr unsigned in_word = depth / 8;
    for (unsigned i = 0; i < in_word; ++i) {
      line[(member * in_word) + i] = decode(first >> (16 * i));
      line[(member * in_word) + i + (depth / 2)] = decode(second >> (16 * i));
    }
  };
  const Operands& operands = meet<Operands>([&](Operands& board) {
    unpack(board.rows[group], a0, a2);
    unpack(board.rows[group + 8], a1, a3);
    unpack(board.columns[group], b0, b1);
  });
  for (unsigned step = 0; step < depth; ++step) {
    c0 += operands.rows[group][step] * operands.columns[2 * member][step];
    c1 += operands.rows[group][step] * operands.columns[(2 * member) + 1][step];
    c2 += operands.rows[group + 8][step] * operands.columns[2 * member][step];
    c3 += operands.rows[group + 8][step] * operands.columns[(2 * member) + 1][step];
  }
  std::tie(d0, d1, d2, d3) = std::tie(c0, c1, c2, c3);
}

}  // namespace

void check_alignment(const void* address, unsigned bytes) {
  if (reinterpret_cast<std::uintptr_t>(address) % bytes != 0) fail_launch("an address is misaligned");
}

unsigned long shuffle(unsigned long word, unsigned bits) {
  using Words = std::array<unsigned long, warp_size>;
  return meet<Words>([&](Words& board) { board[lane()] = word; }).at(lane() ^ bits);
}

}  // namespace emulator

using namespace emulator;

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
unsigned __cvta_generic_to_shared(const void* address) {
  const auto low = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(address));
  shared_window() = static_cast<const std::byte*>(address) - low;
  return low;
}

namespace ptx {

void cvt_f32_f16(float& value, unsigned short bits) { value = from_f16(bits); }

void cvt_rn_f16_f32(unsigned short& bits, float value) {
  // Units of the last place, counted on from those of the smaller exponents.
  const float size = std::fmin(std::abs(value), 0x1p16F);
  const int exponent = std::max(std::ilogb(size), -14);
  const int magnitude =
      ((exponent + 14) << 10) + static_cast<int>(std::rint(std::ldexp(size, 10 - exponent)));
  bits = std::isnan(value) ? 0x7fff : magnitude + (std::signbit(value) ? 0x8000 : 0);
}

void cvt_rna_tf32_f32(Word& bits, float value) {
  bits = std::isnan(value) ? 0x7fffffffU : (std::bit_cast<Word>(value) + 0x1000U) & 0xffffe000U;
}

/// Until the thread waits for it, the destination holds rubbish.
void cp_async_ca_shared_global(Word to, unsigned long from, unsigned bytes) {
  const Copy copy{in_shared(to, bytes), std::bit_cast<const void*>(from), bytes};
  check_alignment(copy.from, bytes);
  std::memset(copy.to, 0xff, bytes);
  this_thread().batches.back().push_back(copy);
}

void cp_async_commit_group() { this_thread().batches.emplace_back(); }

void cp_async_wait_group(unsigned unfinished) {
  for (auto& batches = this_thread().batches; batches.size() > unfinished + 1; batches.pop_front()) {
    for (const Copy& copy : batches.front()) std::memcpy(copy.to, copy.from, copy.bytes);
  }
}

void ldmatrix_sync_aligned_m8n8_x4_shared_b16(Word& first, Word& second, Word& third, Word& fourth,
                                              Word row) {
  load_matrices({&first, &second, &third, &fourth}, row, false);
}

void ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16(Word& first, Word& second, Word& third, Word& fourth,
                                                    Word row) {
  load_matrices({&first, &second, &third, &fourth}, row, true);
}

Multiply* const mma_sync_aligned_m16n8k16_row_col_f32_f16_f16_f32 = multiply<16, from_f16>;
Multiply* const mma_sync_aligned_m16n8k16_row_col_f32_bf16_bf16_f32 = multiply<16, from_bf16>;
Multiply* const mma_sync_aligned_m16n8k8_row_col_f32_tf32_tf32_f32 = multiply<8, from_tf32>;

}  // namespace ptx
