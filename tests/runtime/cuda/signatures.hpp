// Tells check_headers.py whether a function may be called through a pointer of another type.
#pragma once

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>
#include <nvrtc.h>

#include <cstddef>
#include <type_traits>

template <class Type>
constexpr bool is_whole_number = std::is_integral_v<Type> || std::is_enum_v<Type>;

/// Ingot's `void*` stands for any pointer. Otherwise both are of one size, and of one kind.
template <class Ours, class Theirs>
consteval bool is_passed_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Pointee = std::remove_pointer_t<Ours>;
    if constexpr (std::is_void_v<Pointee>) {
      return true;
    } else {
      return is_passed_alike<std::remove_cv_t<Pointee>, std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
    }
  } else {
    return sizeof(Ours) == sizeof(Theirs) && is_whole_number<Ours> == is_whole_number<Theirs> &&
           std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_class_v<Ours> == std::is_class_v<Theirs>;
  }
}

template <class Ours, class Theirs>
constexpr bool is_called_alike = false;

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool is_called_alike<OurResult (*)(Ours...), TheirResult (*)(Theirs...)> =
    is_passed_alike<OurResult, TheirResult>() && (is_passed_alike<Ours, Theirs>() && ...);
