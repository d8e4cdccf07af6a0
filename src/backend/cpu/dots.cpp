#include "backend/cpu/dots.hpp"

#include <algorithm>

#include "backend/cpu/target.hpp"

namespace ingot::cpu {

std::vector<Dot> dots_of(const Target& target) {
  using enum DType;
  std::vector<Dot> dots;
  const auto add_if = [&](bool has_them, std::initializer_list<Dot> more) {
    if (has_them) dots.insert(dots.end(), more);
  };
  switch (target.architecture) {
    case Architecture::x86_64: {
      const bool is_v4 = target.vector_bytes == 64;
      const bool has_vnni = target.has(is_v4 ? "avx512vnni" : "avxvnni");
      dots = {{.left = i16, .right = i16, .depth = 2, .is_fused = has_vnni}};  // vpmaddwd, vpdpwssd
      add_if(has_vnni, {{u8, i8, 4}});                                         // vpdpbusd
      add_if(is_v4 && target.has("avx512bf16"), {{bf16, bf16, 2}});            // vdpbf16ps
      return dots;
    }
    case Architecture::aarch64:
      dots = {{i16, i16, 1}};                                             // smlal
      add_if(target.has("dotprod"), {{i8, i8, 4}});                       // sdot
      add_if(target.has("i8mm"), {{u8, i8, 4}, {u8, i8, 8, 2}});          // usdot, usmmla
      add_if(target.has("bf16"), {{bf16, bf16, 2}, {bf16, bf16, 4, 2}});  // bfdot, bfmmla
      return dots;
    case Architecture::riscv64:
      if (target.has("v")) return {{i16, i16, 1}};  // vwmacc
      return {{.left = i16, .right = i16, .depth = 1, .is_fused = false, .general_registers = 18}};
    case Architecture::arm:
      dots = {{i16, i16, 2}, {u8, i8, 4}, {i8, i8, 4}};  // smlad, for bytes twice
      for (Dot& dot : dots) dot.general_registers = 9;
      return dots;
    default: return {{.left = i16, .right = i16, .depth = 2, .is_fused = false}};  // i32x4.dot_i16x8_s
  }
}

bool has_dot(const Target& target, DType left, DType right) {
  return std::ranges::any_of(target.dots, [&](const Dot& dot) { return dot.takes(left, right); });
}

}  // namespace ingot::cpu
