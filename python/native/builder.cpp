// Binds the builder of Graph IR and its operators, for importers that are written in Python. The methods that
// NumPy also has accept negative axes, and a number beside a term becomes a scalar of its dtype.
#include <nanobind/ndarray.h>

#include "frontend/lowerings/control.hpp"
#include "frontend/lowerings/math/distributions.hpp"
#include "frontend/lowerings/math/fourier.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/irregular/determinant.hpp"
#include "ir/ops/irregular/selection.hpp"
#include "ir/ops/movement/view.hpp"
#include "ir/ops/random.hpp"
#include "ir/ops/training_hints.hpp"
#include "terms.hpp"

namespace ingot::python {
namespace {

using namespace nb::literals;
using graph::Term;
using graph::Terms;
using lowerings::normalize_axis;

/// Unlike in Graph IR, booleans count as bytes, so that they can be summed.
DType arithmetic(DType dtype) { return dtype == DType::boolean ? DType::u8 : arithmetic_dtype(dtype); }

void bind_dtypes(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType");
  for (auto number = static_cast<int>(DType::boolean); number <= static_cast<int>(DType::u2); ++number)
    dtypes.value(name_of(static_cast<DType>(number)).c_str(), static_cast<DType>(number));
  module.def("is_float", [](DType dtype) { return is_float(dtype); }).def("arithmetic", &arithmetic);
}

Dim as_divisor(const Dim& dim) {
  if (dim == 0) throw Error("a dim is divided by 0");
  return dim;
}

void bind_dims(nb::module_& module) {
  nb::class_<SymbolicDim> dim(module, "Dim");
  dim.def_static("symbol", [](const std::string& name) { return Dim::symbol(name); })
      .def("__repr__", [](const Dim& x) { return to_string(x); })
      .def("__eq__", [](const Dim& x, const Dim& y) { return x == y; }, nb::is_operator());
  using Binary = Dim (*)(const Dim&, const Dim&);
  const auto define = [&](const std::string& name, Binary function) {
    dim.def(("__" + name + "__").c_str(), function, nb::is_operator());
    dim.def(("__r" + name + "__").c_str(), [=](const Dim& y, const Dim& x) { return function(x, y); },
            nb::is_operator());
  };
  define("add", operator+);
  define("sub", operator-);
  define("mul", operator*);
  define("floordiv", [](const Dim& x, const Dim& y) { return x / as_divisor(y); });
  define("mod", [](const Dim& x, const Dim& y) { return x % as_divisor(y); });
  module.def("least", Binary(min)).def("greatest", Binary(max));
}

/// Converts a term, a dim or a number to a dtype, as C does.
Term to_term(Importer& builder, nb::handle value, DType dtype) {
  if (nb::isinstance<OwnedTerm>(value)) return ops::cast(nb::cast<Term>(value), dtype);
  if (nb::isinstance<SymbolicDim>(value)) return ops::scalar_of(builder, nb::cast<Dim>(value), dtype);
  if (is_float(dtype)) return builder.real(nb::cast<double>(nb::float_(value)), dtype);
  const nb::int_ whole(dtype == DType::boolean ? nb::handle(nb::bool_(value)) : value);
  return ops::scalar_of(builder, nb::cast<std::int64_t>(whole), dtype);
}

Term like(Term x, nb::handle value) { return to_term(importer_of(x), value, x.dtype()); }

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

Term stored_constant(Importer& builder, DType dtype, const Array::Shape& shape, const Bytes& data,
                     const std::string& name, bool frozen) {
  return builder.constant(Array::view(dtype, shape, data.data(), std::make_shared<Bytes>(data)), name,
                          frozen);
}

Terms branch(Importer& builder, Term condition, const std::function<Terms()>& if_true,
             const std::function<Terms()>& if_false) {
  return ops::branch(builder.symbols, condition, if_true, if_false);
}

Terms while_loop(Importer& builder, const Terms& initial, const nb::callable& body) {
  return ops::loop(builder.symbols, dim_range.high, initial,
                   [&](const Dim& /*iteration*/, const Terms& carried) {
                     return nb::cast<Terms>(body(*nb::cast(carried)));
                   });
}

Terms pull_back(Importer& builder, const nb::callable& function, const Terms& variables, Term adjoint) {
  const auto call = [&](const Terms& arguments) { return nb::cast<Term>(function(*nb::cast(arguments))); };
  return lowerings::pull_back(builder.symbols, adjoint, call, variables);
}

Program finish(Importer& builder, const nb::dict& outputs) {
  return builder.finish(nb::cast<std::vector<std::string>>(outputs.keys()),
                        nb::cast<Terms>(outputs.values()));
}

void bind_function_builder(nb::module_& module) {
  nb::class_<Importer>(module, "Builder")
      .def(nb::init())
      .def(
          "set_origin", [](Importer& builder, const std::string& name) { builder.origins = {name}; },
          "name"_a)
      .def(
          "input",
          [](Importer& builder, const std::string& name, DType dtype, const Shape& shape) {
            return builder.term(builder.function->add_input(name, {dtype, shape}));
          },
          "name"_a, "dtype"_a, "shape"_a)
      .def("constant", &stored_constant, "dtype"_a, "shape"_a, "data"_a, "name"_a = "", "frozen"_a = false)
      .def("term", &to_term, "value"_a, "dtype"_a)
      .def(
          "full",
          [](Importer& builder, const Shape& shape, nb::handle value, DType dtype) {
            return ops::broadcast(to_term(builder, value, dtype), shape);
          },
          "shape"_a, "value"_a, "dtype"_a)
      .def(
          "iota", [](Importer& builder, const Dim& extent) { return ops::iota(builder, extent); }, "extent"_a)
      .def("random_key", [](Importer& builder) { return lowerings::random_key(builder, {}); })
      .def(
          "cosine_window",
          [](Importer& builder, const Dim& size, const std::vector<double>& amplitudes, bool is_periodic) {
            return lowerings::cosine_window(builder, size, amplitudes, is_periodic);
          },
          "size"_a, "amplitudes"_a, "is_periodic"_a)
      .def(
          "read",
          [](Importer& builder, Term scalar, std::int64_t low, std::int64_t high) {
            return ops::read_dims(builder.symbols, scalar, {low, high}).at(0);
          },
          "scalar"_a, "low"_a = Range().low, "high"_a = Range().high)
      .def("require_equal", &Importer::require_equal, "left"_a, "right"_a, "otherwise"_a)
      .def("require_at_most", &Importer::require_at_most, "left"_a, "right"_a, "otherwise"_a)
      .def("branch", &branch, "condition"_a, "if_true"_a, "if_false"_a)
      .def("loop", &while_loop, "initial"_a, "body"_a)
      .def("pull_back", &pull_back, "function"_a, "variables"_a, "adjoint"_a)
      .def("finish", &finish, "outputs"_a);
}

void bind_elementwise(nb::class_<OwnedTerm>& term) {
  using ops::Function;
  const auto unary = [&](const std::string& name, const Function& function) {
    term.def(name.c_str(), [&function](Term x) { return function(x); });
  };
  for (const Function* function :
       {&ops::floor, &ops::ceil, &ops::round, &ops::sqrt, &ops::exp, &ops::expm1, &ops::log, &ops::log1p,
        &ops::sin, &ops::cos, &ops::atan, &ops::tanh, &ops::erf, &ops::sigmoid, &ops::relu})
    unary(std::string(function->name), *function);
  unary("__neg__", ops::negate);
  unary("__abs__", ops::absolute);
  unary("__invert__", ops::bit_not);

  // `reflected` names the method that swaps the operands.
  const auto binary = [&](const char* name, const Function& function, const char* reflected = nullptr) {
    term.def(name, [&function](Term x, nb::handle y) { return function(x, like(x, y)); });
    if (reflected != nullptr)
      term.def(reflected, [&function](Term x, nb::handle y) { return function(like(x, y), x); });
  };
  binary("__add__", ops::add, "__radd__");
  binary("__sub__", ops::subtract, "__rsub__");
  binary("__mul__", ops::multiply, "__rmul__");
  binary("__truediv__", ops::divide, "__rtruediv__");
  binary("__lt__", ops::less, "__gt__");
  binary("__le__", ops::less_equal, "__ge__");
  binary("__pow__", ops::power);
  binary("__and__", ops::bit_and);
  binary("__or__", ops::bit_or);
  binary("__xor__", ops::bit_xor);
  binary("__lshift__", ops::shift_left);
  binary("__rshift__", ops::shift_right);
  binary("equals", ops::equal);
  binary("maximum", ops::maximum);
  binary("minimum", ops::minimum);
  binary("remainder", ops::remainder);

  term.def("like", &like, "value"_a)
      .def(
          "where",
          [](Term x, Term condition, nb::handle otherwise) {
            return ops::select(condition, x, like(x, otherwise));
          },
          "condition"_a, "otherwise"_a)
      .def("cast", &ops::cast, "dtype"_a)
      .def("bitcast", &ops::bitcast, "dtype"_a)
      .def("widened", [](Term x) { return ops::cast(x, arithmetic(x.dtype())); })
      .def("gelu", &ops::gelu, "by_tanh"_a)
      .def("silu", &ops::silu)
      .def("fold_in", nb::overload_cast<Term, Term>(&ops::fold_in), "counter"_a);
}

void bind_movement(nb::module_& module, nb::class_<OwnedTerm>& term) {
  module.def("concat", &ops::concat, "parts"_a, "axis"_a);
  term.def("reshape", &ops::reshape, "shape"_a)
      .def("broadcast", &ops::broadcast, "shape"_a)
      .def("transpose", &ops::transpose, "permutation"_a)
      .def("with_rank", &ops::with_rank, "rank"_a)
      .def("flattened", &lowerings::merge_from, "first"_a = 0)
      .def("unsqueeze", &lowerings::unsqueeze, "axis"_a)
      .def("along", &lowerings::as_axis, "axis"_a, "rank"_a)
      .def(
          "positions",
          [](Term x, std::int64_t axis) {
            return lowerings::as_axis(ops::iota(x.builder(), x.dim(axis)), axis, x.rank());
          },
          "axis"_a)
      .def(
          "move_axis",
          [](Term x, std::int64_t source, std::int64_t destination) {
            return ops::move_axis(x, normalize_axis(source, x.rank()), normalize_axis(destination, x.rank()));
          },
          "source"_a, "destination"_a)
      .def(
          "slice",
          [](Term x, std::int64_t axis, const Dim& start, const Dim& count, const Dim& step) {
            return ops::slice(x, normalize_axis(axis, x.rank()), start, count, step);
          },
          "axis"_a, "start"_a, "count"_a, "step"_a = 1)
      .def(
          "crop",
          [](Term x, const Shape& shape, const std::optional<Index>& starts) {
            if (shape == x.shape() && !starts) return x;
            return ops::slice(x, starts.value_or(Index(x.rank(), 0)), Index(x.rank(), 1), shape);
          },
          "shape"_a, "starts"_a = nb::none())
      .def(
          "view",
          [](Term x, const Index& starts, const Index& steps, const Shape& shape) {
            return x.builder().add(ops::View(starts, steps, shape), {x});
          },
          "starts"_a, "steps"_a, "shape"_a)
      .def("pad", &ops::pad, "before"_a, "after"_a, "fill"_a)
      .def("gather", &ops::gather, "positions"_a, "axis"_a, "wraps"_a = true)
      .def("gather_along", &ops::gather_along, "positions"_a, "axis"_a, "wraps"_a = true)
      .def("gather_points", &ops::gather_points, "points"_a, "batch_axes"_a = 0, "wraps"_a = true);
}

Integers normalized(const Integers& axes, Term x) {
  return mapped(axes, [&](std::int64_t axis) { return normalize_axis(axis, x.rank()); });
}

Term attention(Term query, Term key, Term value, Term keep, Term bias, double scale, bool causal,
               bool zeroes_empty_rows) {
  ops::Attention how;
  how.scale = scale;
  how.fill = -lowerings::infinity;
  how.causal = causal;
  how.zeroes_empty_rows = zeroes_empty_rows;
  return ops::attention(how, query, key, value, keep, bias);
}

void bind_reductions(nb::module_& module, nb::class_<OwnedTerm>& term) {
  nb::class_<ops::Combiner> combiner(module, "Combiner");
  for (const auto& [name, how] : {std::pair("sum", &ops::summing),
                                  {"product", &ops::multiplying},
                                  {"max", &ops::maximizing},
                                  {"min", &ops::minimizing},
                                  {"log_sum_exp", &ops::log_adding}})
    combiner.attr(name) = nb::cast(how, nb::rv_policy::reference);

  term.def(
          "reduce",
          [](Term x, const ops::Combiner& how, const Integers& axes) {
            return ops::reduce(how, x, normalized(axes, x));
          },
          "how"_a, "axes"_a)
      .def(
          "mean", [](Term x, const Integers& axes) { return ops::mean(x, normalized(axes, x)); }, "axes"_a)
      .def(
          "cumulate",
          [](Term x, const ops::Combiner& how, std::int64_t axis) { return ops::cumulate(how, x, axis); },
          "how"_a, "axis"_a)
      .def("__matmul__", &ops::matmul)
      .def("attention", &attention, "key"_a, "value"_a, "keep"_a, "bias"_a, "scale"_a, "causal"_a,
           "zeroes_empty_rows"_a)
      .def("softmax", &ops::softmax, "axis"_a)
      .def("layer_norm", &ops::layer_norm, "axis"_a, "epsilon"_a)
      .def("rms_norm", &ops::rms_norm, "axis"_a, "epsilon"_a)
      .def("batch_norm", &ops::batch_norm, "scale"_a, "bias"_a, "mean"_a, "variance"_a, "axis"_a, "epsilon"_a)
      .def("argsort", &ops::argsort, "axis"_a, "count"_a, "descending"_a = false)
      .def("find_true", &ops::find_true, "count"_a)
      .def("determinant", [](Term x) { return x.builder().add(ops::Determinant(), {x}); });
}

}  // namespace

nb::class_<OwnedTerm> bind_builder(nb::module_& module) {
  bind_dtypes(module);
  bind_dims(module);
  bind_function_builder(module);
  nb::class_<OwnedTerm> term(module, "Term");
  term.def_ro("builder", &OwnedTerm::builder)
      .def_prop_ro("dtype", [](Term x) { return x.dtype(); })
      .def_prop_ro("shape", [](Term x) { return nb::tuple(nb::cast(x.shape())); })
      .def_prop_ro("rank", [](Term x) { return x.rank(); })
      .def("if_training", &ops::if_training, "in_inference"_a)
      .def("track_statistic", &ops::track_statistic, "statistic"_a, "sample"_a, "momentum"_a = 0.0)
      .def("stop_gradient", [](Term x) { return x.builder().add(ops::StopGradient(), {x}); });
  bind_elementwise(term);
  bind_movement(module, term);
  bind_reductions(module, term);
  return term;
}

}  // namespace ingot::python
