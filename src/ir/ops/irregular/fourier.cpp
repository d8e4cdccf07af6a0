// A task transforms a few rows together, as the columns of Stockham's FFT. A length is *smooth* if it has no
// prime factor above 7, and is then transformed directly. Any other takes Bluestein's algorithm: since
// jk = (j² + k² - (k - j)²) / 2, the transform is a convolution between two products with a chirp,
//
//   X = c * convolve(x * c, conjugate(c)),   where c[k] = exp(-πi * k² / n),
//
// and FFTs of a power of two compute the convolution. For example, 400 points are smooth, and 401 are padded
// to 1,024. A symbolic length chooses at run time.
#include "ir/ops/irregular/fourier.hpp"

#include <bit>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/irregular/stockham.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {
namespace {

/// How the rows of one length are transformed.
struct FourierPlan {
  Val is_smooth;
  /// The length of the FFTs: that of a row if it is smooth, and otherwise that of the circular convolution.
  Stockham::Extent points;
};

FourierPlan constant_plan(kernel::Builder& code, std::int64_t length) {
  std::int64_t rest = length;
  for (const int radix : Stockham::radices) {
    while (rest % radix == 0) rest /= radix;
  }
  const auto padded = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>((2 * length) - 1)));
  const Dim points = rest == 1 ? length : padded;
  return {code.integer(DType::boolean, rest == 1 ? 1 : 0), {points, points}};
}

FourierPlan plan_for(kernel::Builder& code, const Dim& length) {
  if (length.is_constant()) return constant_plan(code, length.value());
  const Val n = code.value(length);
  const kernel::Variable rest = code.variable(n);
  for (const int radix : Stockham::radices)
    code.repeat([&] { return rest.get() % radix == 0; }, [&] { rest.set(rest.get() / radix); });
  const kernel::Variable padded = code.variable(code.value(1));
  code.repeat([&] { return padded.get() < n * 2 - 1; }, [&] { padded.set(padded.get() * 2); });
  const Val is_smooth = rest.get() == 1;
  return {is_smooth,
          {code.symbol_for(kernel::select(is_smooth, n, padded.get()), 1, 4 * length), 4 * length}};
}

/// Emits the task that transforms `rows.size` rows, from `first` on. Both algorithms share one sequence of
/// loops, some of which a smooth length leaves empty. So the FFT's code exists once, and no barrier of a
/// thread block is inside a branch, which an OpenCL compiler for CPUs pays for with exponential time.
class RowTransform {
 public:
  RowTransform(Workspace& space, const Fourier& op, Dim first, const Stockham::Extent& rows)
      : space_(space),
        code_(space.code()),
        op_(op),
        first_(std::move(first)),
        rows_(rows.size),
        length_(space.operand(0).shape[1]),
        plan_(plan_for(code_, max(length_, 1))),
        matrix_(space, plan_.points, columns_for(rows)),
        chirp_(space, may_convolve() ? round_up(length_, space.width()) : 0) {}

  void emit() {
    const Dim& points = plan_.points.size;
    if (may_convolve()) prepare_convolution();
    for_elements(length_, [&](const Dim& point, const Dim& row) {
      const Complex x = read(point, row);
      code_.branch(
          plan_.is_smooth, [&] { matrix_.put(point, row, x); },
          [&] { matrix_.put(point, row, x * chirp_.at(point)); });
    });
    for_elements(points - length_,
                 [&](const Dim& step, const Dim& row) { matrix_.put(length_ + step, row, {0, 0}); });
    // A convolution multiplies the spectra by the filter's, and transforms them back in a second round.
    code_.loop(1 + if_convolving(1), [&](const Dim& round) {
      matrix_.transform();
      for_elements(if_convolving((1 - round) * points), [&](const Dim& point, const Dim& row) {
        matrix_.put(point, row, (matrix_.at(point, row) * matrix_.at(point, filter_column())).exchanged());
      });
    });
    for_elements(op_.bins, [&](const Dim& bin, const Dim& row) {
      const Complex y = matrix_.at(bin, row);
      code_.branch(
          plan_.is_smooth, [&] { write(bin, row, y); },
          [&] { write(bin, row, y.exchanged() * chirp_.at(bin)); });
    });
  }

 private:
  bool may_convolve() const { return code_.constant_of(plan_.is_smooth) != 1; }

  /// Returns `count` under Bluestein's algorithm, and otherwise 0.
  Dim if_convolving(const Dim& count) {
    if (code_.constant_of(plan_.is_smooth)) return may_convolve() ? count : 0;
    return code_.symbol_for(kernel::select(plan_.is_smooth, 0, code_.value(count)), 0, count);
  }

  /// Bluestein's algorithm transforms its filter beside the rows.
  const Dim& filter_column() const { return rows_; }
  Stockham::Extent columns_for(const Stockham::Extent& rows) {
    return {rows.size + if_convolving(1), rows.most + (may_convolve() ? 1 : 0)};
  }

  void for_elements(const Dim& points, FunctionRef<void(const Dim& point, const Dim& row)> body) {
    if (points == 0) return;
    space_.for_each(points,
                    [&](const Dim& point) { code_.loop(rows_, [&](const Dim& row) { body(point, row); }); });
  }

  Complex read(const Dim& point, const Dim& row) {
    const Dim& parts = space_.operand(0).shape[2];
    const auto part_at = [&](const Dim& number) {
      return convert(space_.at(0, {first_ + row, point, number}), DType::f64);
    };
    const Complex x{part_at(0), kernel::select(code_.all_nonnegative({parts - 2}), part_at(parts - 1), 0)};
    return op_.inverse ? x.exchanged() : x;
  }

  void write(const Dim& bin, const Dim& row, Complex y) {
    if (op_.inverse) y = y.exchanged().scaled(reciprocal(max(length_, 1)));
    const DType dtype = arithmetic_dtype(space_.result().dtype);
    space_.store({first_ + row, bin, 0}, convert(y.real, dtype));
    space_.store({first_ + row, bin, 1}, convert(y.imaginary, dtype));
  }

  Val reciprocal(const Dim& count) { return 1 / convert(code_.value(count), DType::f64); }

  /// Computes the chirp and the filter. The filter also carries the scale of the inverse FFT.
  void prepare_convolution() {
    const Dim& points = plan_.points.size;
    const Val period = code_.value(2 * length_);
    const int width = space_.width();
    space_.across({if_convolving(ceil_divide(length_, width)) * width}, [&](const Index& point) {
      const Val k = code_.value(point[0]);
      chirp_.put(point[0], root_of_unity(k * k % period, period));
    });
    space_.for_each(if_convolving(points), [&](const Dim& point) {
      // The filter is symmetric about 0 on the circle, and is cut off where no bin needs it.
      const Dim lag = min(point, points - point);
      const Complex tap = chirp_.at(min(lag, length_ - 1));
      const Val weight = kernel::select(code_.all_nonnegative({length_ - 1 - lag}), reciprocal(points), 0);
      matrix_.put(point, filter_column(), Complex{tap.real, -tap.imaginary}.scaled(weight));
    });
  }

  Workspace& space_;
  kernel::Builder& code_;
  const Fourier& op_;
  Dim first_;
  Dim rows_;
  Dim length_;
  FourierPlan plan_;
  Stockham matrix_;
  ComplexArray chirp_;
};

}  // namespace

Types Fourier::infer(Inference& operands) const {
  operands.expect_operands(1);
  const TensorType& x = operands[0];
  operands.expect(is_float(x.dtype) && x.rank() == 3, "takes floats [rows, length, parts]");
  operands.require_equal((x.shape[2] - 1) * (x.shape[2] - 2), 0, "a number must be real or complex");
  // The one-sided spectrum of an empty row has one bin.
  operands.require_at_most(bins, max(x.shape[1], 1), "more frequencies are wanted than a row has");
  return {{x.dtype, {x.shape[0], bins, 2}}};
}

void Fourier::program(Workspace& space) const {
  // Rows share a task until they fill a vector, or their points outgrow the cache.
  constexpr std::int64_t cached_points = 8192;
  kernel::Builder& code = space.code();
  const Dim& rows = space.operand(0).shape[0];
  const Dim& length = space.operand(0).shape[1];
  const Dim batch = clamp(min(rows, cached_points / max(length, 1)), 1, Stockham::lanes(space));
  code.parallel({ceil_divide(rows, batch)}, [&](const Index& task) {
    const Dim first = task[0] * batch;
    const Dim count =
        rows % batch == 0 ? batch : code.symbol_for(code.value(min(batch, rows - first)), 1, batch);
    RowTransform(space, *this, first, {count, batch}).emit();
  });
}

// The transform is linear, and its adjoint is the transform in the other direction, but for the scale.
Terms Fourier::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  const Term x = operands[0];
  const Term back = fourier(placed(widened(adjoint), 1, 0, x.dim(1)), x.dim(1), !inverse);
  const Term length = scalar_of(x.builder(), x.dim(1), back.dtype());
  return {cast(slice(inverse ? back / length : back * length, 2, 0, x.dim(2)), x.dtype())};
}

Term fourier(Term x, Dim bins, bool inverse) {
  return x.builder().add(Fourier(std::move(bins), inverse), {x});
}

}  // namespace ingot::ops
