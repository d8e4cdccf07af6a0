// Fast Fourier transforms in scratch memory, for loop programs. All arithmetic is in f64.
#pragma once

#include <array>

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

struct Complex {
  Val real;
  Val imaginary;

  /// A transform between two exchanges of the parts is the inverse transform, times the length.
  Complex exchanged() const { return {imaginary, real}; }
  Complex scaled(Val factor) const { return {real * factor, imaginary * factor}; }

  friend Complex operator+(const Complex& a, const Complex& b) {
    return {a.real + b.real, a.imaginary + b.imaginary};
  }
  friend Complex operator-(const Complex& a, const Complex& b) {
    return {a.real - b.real, a.imaginary - b.imaginary};
  }
  friend Complex operator*(const Complex& a, const Complex& b) {
    return {multiply_add(a.real, b.real, -(a.imaginary * b.imaginary)),
            multiply_add(a.real, b.imaginary, a.imaginary * b.real)};
  }
};

/// Returns exp(-2πi * steps / period), for two i64 values.
Complex root_of_unity(Val steps, Val period);

/// Complex numbers in scratch memory. Each part has an array of its own, so vectors need no shuffles.
class ComplexArray {
 public:
  ComplexArray(Workspace& space, const Dim& size)
      : code_(space.code()),
        reals_(space.scratch(DType::f64, size)),
        imaginaries_(space.scratch(DType::f64, size)) {}

  Complex at(const Dim& index) const { return {code_.load(reals_, index), code_.load(imaginaries_, index)}; }
  void put(const Dim& index, const Complex& number) const {
    code_.store(reals_, index, number.real);
    code_.store(imaginaries_, index, number.imaginary);
  }

 private:
  kernel::Builder& code_;
  Val reals_;
  Val imaginaries_;
};

/// A matrix of complex numbers, whose columns are transformed together.
class Stockham {
 public:
  /// A size that is known only inside a task, with a bound that is known before the launch.
  struct Extent {
    Dim size;
    Dim most;
  };

  /// The number of points must be a product of these. A pass takes the first that divides what is left of it.
  static constexpr std::array radices{8, 4, 2, 3, 5, 7};

  /// Returns the number of columns that fill a vector.
  static int lanes(const Workspace& space) { return std::clamp(space.width() / 2, 1, 16); }

  /// Allocates the matrix, and computes the twiddle factors. There must be at least one point.
  Stockham(Workspace& space, const Extent& points, const Extent& columns);

  Complex at(const Dim& point, const Dim& column) { return data_.at(current() + point * columns_ + column); }
  void put(const Dim& point, const Dim& column, const Complex& number) {
    data_.put(current() + point * columns_ + column, number);
  }

  /// Replaces each column with its forward transform.
  void transform();

 private:
  struct Pass {
    Val radix;
    Dim finished;  ///< the product of the earlier passes' radices
    Dim groups;    ///< the product of the later passes' radices
    Dim stride;    ///< the number of interleaved transforms
    Dim from;      ///< the offset of the half that is read
  };

  Dim current() { return code_.symbol_for(start_.get(), 0, half_); }
  void compute_roots(const Dim& most_points);
  void run(const Pass& pass);
  void run_butterfly(const Pass& pass, int radix, const Dim& group, const Dim& offset);

  Workspace& space_;
  kernel::Builder& code_;
  Dim points_;
  Dim columns_;
  /// The size of each half of `data_`. A pass reads one half and writes the other.
  Dim half_;
  ComplexArray data_;
  /// Element k is exp(-2πi * k / points).
  ComplexArray roots_;
  /// The offset of the half that holds the matrix.
  kernel::Variable start_;
};

}  // namespace ingot::ops
