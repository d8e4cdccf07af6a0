#include "ir/ops/irregular/determinant.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {

Types Determinant::infer(Inference& operands) const {
  operands.expect_operands(1);
  const DType dtype = operands[0].dtype;
  const Shape& shape = operands[0].shape;
  operands.expect(is_float(dtype) && shape.size() >= 2, "takes matrices of floats");
  operands.require_equal(shape.back(), shape[shape.size() - 2], "the matrices are not square");
  return {{dtype, part(shape, 0, shape.size() - 2)}};
}

void Determinant::program(Workspace& space) const {
  kernel::Builder& code = space.code();
  const Dim& n = space.operand(0).shape.back();
  code.parallel(space.result().shape, [&](const Index& batch) {
    // The elimination uses f64, so that partial products of an f32 matrix's pivots do not overflow.
    const Val matrix = space.scratch(DType::f64, n * n);
    const auto get = [&](const Dim& row, const Dim& column) { return code.load(matrix, row * n + column); };
    const auto set = [&](const Dim& row, const Dim& column, Val value) {
      code.store(matrix, row * n + column, value);
    };
    code.nest({n, n}, [&](const Index& at) {
      set(at[0], at[1], convert(space.at(0, joined(batch, at)), DType::f64));
    });

    const kernel::Variable determinant = code.variable(code.real(DType::f64, 1));
    code.loop(n, [&](const Dim& k) {
      const auto for_rows_below = [&](kernel::Builder::LoopBody body) {
        code.loop(n - 1 - k, [&](const Dim& step) { body(k + 1 + step); });
      };
      const auto across_columns = [&](kernel::Builder::LoopBody body) {
        space.across({n - k}, [&](const Index& step) { body(k + step[0]); });
      };
      for_rows_below([&](const Dim& row) {
        code.when(abs(get(row, k)) > abs(get(k, k)), [&] {
          across_columns([&](const Dim& column) {
            const Val displaced = get(k, column);
            set(k, column, get(row, column));
            set(row, column, displaced);
          });
          determinant.set(-determinant.get());
        });
      });
      const Val pivot = get(k, k);
      determinant.set(determinant.get() * pivot);
      for_rows_below([&](const Dim& row) {
        const Val factor = get(row, k) / kernel::select(pivot == 0, 1, pivot);
        across_columns(
            [&](const Dim& column) { set(row, column, get(row, column) - factor * get(k, column)); });
      });
    });
    space.store(batch, convert(determinant.get(), arithmetic_dtype(space.result().dtype)));
  });
}

// An element's cofactor is the determinant with a 1 in its place, and zeros in the rest of its row.
Terms Determinant::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  const Term x = operands[0];
  const Dim& n = x.dim(-1);
  const Term indices = iota(x.builder(), n);
  const Term is_own_row = equal(reshape(indices, {n, 1, 1, 1}), reshape(indices, {n, 1}));
  const Term unit_rows = cast(equal(reshape(indices, {n, 1, 1}), indices), x.dtype());
  const Term variants = select(is_own_row, unit_rows, reshape(x, joined(adjoint.shape(), {1, 1, n, n})));
  const Term cofactors = x.builder().add(Determinant(), {variants});
  return {reshape(cofactors * reshape(adjoint, joined(adjoint.shape(), {1, 1})), x.shape())};
}

}  // namespace ingot::ops
