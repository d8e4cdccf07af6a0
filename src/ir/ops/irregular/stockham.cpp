// Stockham's autosort FFT, in mixed radices, by decimation in frequency. A pass of radix r turns s
// interleaved transforms of n points into r * s interleaved transforms of n / r points, so the result needs
// no bit reversal:
//
//   for p below n / r
//     vector for q below s
//       y[p, 0..r, q] = butterfly(x[0..r, p, q]) * exp(-2πi * p * (0..r) / n)
//
// For example, one column of 400 points takes passes of radix 8, 2, 5 and 5, in which s is 1, 8, 16 and 80.
// Every access is contiguous, and a twiddle factor is the same in all lanes. The passes are loops at run
// time, so the length may be symbolic.
#include "ir/ops/irregular/stockham.hpp"

#include <cmath>
#include <numbers>
#include <ranges>

#include "ir/kernel/floats.hpp"

namespace ingot::ops {
namespace {

using Complexes = std::vector<Complex>;

constexpr double full_turn = 2 * std::numbers::pi;
/// The table of roots is computed in blocks of this size.
constexpr std::int64_t root_block = 32;

double angle_of(std::size_t steps, std::size_t period) {
  return full_turn * static_cast<double>(steps % period) / static_cast<double>(period);
}

/// Returns z * exp(-2πi * steps / period).
Complex rotated(const Complex& z, std::size_t steps, std::size_t period) {
  if (steps == 0) return z;
  if (4 * steps == period) return {z.imaginary, -z.real};
  return z * Complex{std::cos(angle_of(steps, period)), -std::sin(angle_of(steps, period))};
}

/// Transforms an odd number of points by the definition. Points j and n - j share their cosines and sines,
/// and so do frequencies k and n - k.
Complexes odd_butterfly(const Complexes& x) {
  const std::size_t n = x.size();
  Complexes y(n, x[0]);
  for (std::size_t k = 1; k <= n / 2; ++k) {
    y[0] = y[0] + (x[k] + x[n - k]);
    Complex cosines = x[0];
    Complex sines;
    for (std::size_t j = 1; j <= n / 2; ++j) {
      cosines = cosines + (x[j] + x[n - j]).scaled(std::cos(angle_of(j * k, n)));
      const Complex sine = (x[j] - x[n - j]).scaled(std::sin(angle_of(j * k, n)));
      sines = j == 1 ? sine : sines + sine;
    }
    y[k] = cosines + rotated(sines, 1, 4);
    y[n - k] = cosines - rotated(sines, 1, 4);
  }
  return y;
}

/// Transforms a few points in registers. An even number is halved, as in Cooley and Tukey's algorithm.
Complexes butterfly(const Complexes& x) {
  const std::size_t n = x.size();
  if (n % 2 == 1) return odd_butterfly(x);
  const auto every_other = [&](std::int64_t first) {
    return mapped(count_from(0, std::ssize(x) / 2), [&](std::int64_t i) { return x[first + (2 * i)]; });
  };
  const Complexes evens = butterfly(every_other(0));
  const Complexes odds = butterfly(every_other(1));
  Complexes y(n);
  for (std::size_t k = 0; k < n / 2; ++k) {
    const Complex odd = rotated(odds[k], k, n);
    y[k] = evens[k] + odd;
    y[k + (n / 2)] = evens[k] - odd;
  }
  return y;
}

/// Returns the radices that a transform of this many points may need.
std::vector<int> radices_for(const Dim& points) {
  if (!points.is_constant()) return {Stockham::radices.begin(), Stockham::radices.end()};
  std::vector<int> needed;
  std::int64_t rest = points.value();
  for (const int radix : Stockham::radices) {
    if (rest % radix == 0) needed.push_back(radix);
    while (rest % radix == 0) rest /= radix;
  }
  return needed;
}

/// Returns the size of an array in which a vector may start at any of `elements`.
Dim with_margin(const Dim& elements, int lanes) { return round_up(elements, lanes) + lanes; }

}  // namespace

// Whole quarter turns are split off in integers. That is exact, far cheaper than the reduction of
// `kernel::sin`, and leaves at most π/4 for the Taylor series.
Complex root_of_unity(Val steps, Val period) {
  constexpr int terms = 9;
  const Val inverse_period = 1 / convert(period, DType::f64);
  const Val quarters = convert(kernel::round(convert(steps * 4, DType::f64) * inverse_period), DType::i64);
  const Val angle = convert(steps * 4 - quarters * period, DType::f64) * (inverse_period * (-full_turn / 4));
  const auto every_other_term = [&](int first) {
    return kernel::series(-(angle * angle), terms,
                          [&](int k) { return 1 / kernel::factorial(first + (2 * k)); });
  };
  Complex root{every_other_term(0), every_other_term(1) * angle};
  for (const int bit : {1, 2}) {
    const Val is_set = (quarters & bit) != 0;
    const Complex turned = bit == 1 ? rotated(root, 1, 4) : root.scaled(-1);
    root = {kernel::select(is_set, turned.real, root.real),
            kernel::select(is_set, turned.imaginary, root.imaginary)};
  }
  return root;
}

Stockham::Stockham(Workspace& space, const Extent& points, const Extent& columns)
    : space_(space),
      code_(space.code()),
      points_(points.size),
      columns_(columns.size),
      half_(with_margin(points.size * columns.size, lanes(space))),
      data_(space, 2 * with_margin(points.most * columns.most, lanes(space))),
      roots_(space, round_up(points.most, root_block)),
      start_(code_.variable(code_.value(0))) {
  compute_roots(points.most);
}

// A root is the product of its block's first root and one of the first block's, so few sines are needed.
void Stockham::compute_roots(const Dim& most_points) {
  const auto seeds_for = [&](const Dim& points) {
    return round_up(root_block + ceil_divide(points, root_block), space_.width());
  };
  const ComplexArray seeds(space_, seeds_for(most_points));
  space_.across({seeds_for(points_)}, [&](const Index& seed) {
    const Val number = code_.value(seed[0]);
    const Val steps = kernel::select(number < root_block, number, (number - root_block) * root_block);
    seeds.put(seed[0], root_of_unity(steps, code_.value(points_)));
  });
  space_.for_each(ceil_divide(points_, root_block), [&](const Dim& block) {
    const Complex first = seeds.at(root_block + block);
    code_.vector_loop(root_block, lanes(space_), [&](const Dim& step) {
      roots_.put(block * root_block + step, first * seeds.at(step));
    });
  });
}

void Stockham::transform() {
  const kernel::Variable finished = code_.variable(code_.value(1));
  const kernel::Variable remaining = code_.variable(code_.value(points_));
  const auto as_factor = [&](Val value) { return code_.symbol_for(value, 1, points_); };
  const auto next_pass = [&] {
    const Val rest = remaining.get();
    Val radix = rest;
    for (const int candidate : radices_for(points_) | std::views::reverse)
      radix = kernel::select(rest % candidate == 0, candidate, radix);
    const Dim stride = code_.symbol_for(finished.get() * code_.value(columns_), 1, points_ * columns_);
    run({radix, as_factor(finished.get()), as_factor(rest / radix), stride, current()});
    remaining.set(rest / radix);
    finished.set(finished.get() * radix);
    start_.set(code_.value(half_) - start_.get());
  };
  code_.repeat([&] { return remaining.get() > 1; }, next_pass);
}

void Stockham::run(const Pass& pass) {
  const auto with_radix = [&](FunctionRef<void(int)> body) {
    for (const int radix : radices_for(points_)) code_.when(pass.radix == radix, [&] { body(radix); });
  };
  if (code_.has_thread_blocks()) {
    return space_.for_each(pass.groups * pass.stride, [&](const Dim& step) {
      with_radix([&](int radix) { run_butterfly(pass, radix, step / pass.stride, step % pass.stride); });
    });
  }
  // No vector is masked. Lanes past the stride write garbage over the start of the next run of offsets. That
  // is harmless, because runs are written in ascending order and each from its end, so the right values come
  // later.
  const int width = lanes(space_);
  const Dim vectors = ceil_divide(pass.stride, width);
  with_radix([&](int radix) {
    code_.nest({pass.groups, vectors}, [&](const Index& at) {
      const Dim first = (vectors - 1 - at[1]) * width;
      code_.lanes(width, [&](const Dim& lane) { run_butterfly(pass, radix, at[0], first + lane); });
    });
  });
}

void Stockham::run_butterfly(const Pass& pass, int radix, const Dim& group, const Dim& offset) {
  const Complexes y = butterfly(mapped(count_from(0, radix), [&](std::int64_t k) {
    return data_.at(pass.from + (k * pass.groups + group) * pass.stride + offset);
  }));
  for (int k = 0; k < radix; ++k) {
    data_.put(half_ - pass.from + (group * radix + k) * pass.stride + offset,
              k == 0 ? y[k] : y[k] * roots_.at(k * group * pass.finished));
  }
}

}  // namespace ingot::ops
