// Binds src/frontend/lowerings. A lowering is one line here, and one in ingot/_native.pyi. It becomes a
// method of its first term, and a struct of attributes becomes a class whose constructor takes its fields in
// order.
#include "frontend/lowerings/image/interpolation.hpp"
#include "frontend/lowerings/image/windows.hpp"
#include "frontend/lowerings/indexing/movement.hpp"
#include "frontend/lowerings/indexing/selection.hpp"
#include "frontend/lowerings/layers/heads.hpp"
#include "frontend/lowerings/layers/recurrent.hpp"
#include "frontend/lowerings/math/distributions.hpp"
#include "frontend/lowerings/math/elementwise.hpp"
#include "frontend/lowerings/math/fourier.hpp"
#include "frontend/lowerings/math/reductions.hpp"
#include "terms.hpp"

namespace ingot::python {
namespace {

using namespace nb::literals;
using graph::Term;
using graph::Terms;
namespace lower = lowerings;

/// Supplies a lowering with the symbols of its first term's builder.
template <class Result, class... Parameters>
auto with_symbols(Result (*lowering)(ops::FreshSymbols&, Term, Parameters...)) {
  return [=](Term x, Parameters... rest) {
    return lowering(importer_of(x).symbols, x, std::forward<Parameters>(rest)...);
  };
}

void bind_math(nb::module_& module, nb::class_<OwnedTerm>& term) {
  term.def("is_nan", &lower::is_nan)
      .def("has_sign_bit", &lower::has_sign_bit)
      .def("floor_modulo", &lower::floor_modulo, "divisor"_a)
      .def("tan", &lower::tan)
      .def("asin", &lower::asin)
      .def("acos", &lower::acos)
      .def("atan2", &lower::atan2, "x"_a)
      .def("sinh", &lower::sinh)
      .def("cosh", &lower::cosh)
      .def("asinh", &lower::asinh)
      .def("acosh", &lower::acosh)
      .def("atanh", &lower::atanh)
      .def("hard_sigmoid", &lower::hard_sigmoid, "slope"_a, "offset"_a)
      .def("hard_swish", &lower::hard_swish)
      .def("leaky_relu", &lower::leaky_relu, "slope"_a)
      .def("mish", &lower::mish);

  term.def("log_sum_exp", &lower::log_sum_exp, "axes"_a)
      .def("log_softmax", &lower::log_softmax, "axis"_a)
      .def("position_of_extreme", &lower::position_of_extreme, "how"_a, "axis"_a, "takes_last"_a = false)
      .def("inverse_rms", &lower::inverse_rms, "axis"_a, "epsilon"_a)
      .def("normalize_groups", &lower::normalize_groups, "groups"_a, "epsilon"_a)
      .def("moments", &lower::moments, "axes"_a);
  nb::class_<lower::Moments>(module, "Moments")
      .def_ro("mean", &lower::Moments::mean)
      .def_ro("variance", &lower::Moments::variance);

  nb::class_<lower::FourierTransform>(module, "FourierTransform")
      .def(nb::init<std::int64_t, std::optional<Dim>, bool, bool>(), "axis"_a, "length"_a = nb::none(),
           "is_inverse"_a = false, "is_onesided"_a = false);
  term.def("fourier_transform", &lower::fourier_transform, "how"_a);

  nb::class_<lower::Dropout>(module, "Dropout")
      .def_ro("result", &lower::Dropout::result)
      .def_ro("mask", &lower::Dropout::mask);
  term.def("random_uniform", &lower::random_uniform, "dtype"_a, "shape"_a, "low"_a, "high"_a)
      .def("random_normal", &lower::random_normal, "dtype"_a, "shape"_a, "mean"_a, "deviation"_a)
      .def("bernoulli", &lower::bernoulli, "probabilities"_a)
      .def("categorical", &lower::categorical, "logits"_a, "samples"_a)
      .def("dropout", &lower::dropout, "x"_a, "ratio"_a);
}

void bind_indexing(nb::module_& module, nb::class_<OwnedTerm>& term) {
  using lower::PadMode, lower::Scattering;
  nb::enum_<PadMode>(module, "PadMode")
      .value("edge", PadMode::edge)
      .value("reflect", PadMode::reflect)
      .value("wrap", PadMode::wrap);
  nb::enum_<Scattering>(module, "Scattering")
      .value("replace", Scattering::replace)
      .value("sum", Scattering::sum)
      .value("product", Scattering::product)
      .value("max", Scattering::max)
      .value("min", Scattering::min)
      .value("mean", Scattering::mean);
  term.def("tile", &lower::tile, "repeats"_a)
      .def("split", &lower::split, "axis"_a, "sizes"_a)
      .def("pad_from_inside", &lower::pad_from_inside, "axis"_a, "before"_a, "after"_a, "mode"_a)
      .def("triangle", &lower::triangle, "diagonal"_a, "is_upper"_a)
      .def("scatter", &lower::scatter_elements, "positions"_a, "updates"_a, "axis"_a,
           "how"_a = Scattering::replace, "wraps"_a = true)
      .def("scatter_points", &lower::scatter_points, "points"_a, "updates"_a, "how"_a, "wraps"_a = true)
      .def("top_k", &lower::top_k, "axis"_a, "count"_a, "descending"_a)
      .def("true_positions", with_symbols(&lower::true_positions))
      .def("nonzero", with_symbols(&lower::nonzero));
}

void bind_image_lowerings(nb::module_& module, nb::class_<OwnedTerm>& term) {
  nb::class_<ops::Window>(module, "Window")
      .def(nb::init<Integers, Integers, Shape, Shape>(), "strides"_a, "dilations"_a, "before"_a, "after"_a);
  nb::class_<lower::Pooling>(module, "Pooling")
      .def(nb::init<Integers, ops::Window, bool>(), "size"_a, "window"_a, "ceil_mode"_a = false);
  term.def("convolve", &lower::convolve, "weights"_a, "bias"_a.none(), "window"_a, "groups"_a)
      .def("convolve_transposed", &lower::convolve_transposed, "weights"_a, "bias"_a.none(), "window"_a,
           "groups"_a)
      .def("max_pool", &lower::max_pool, "pooling"_a)
      .def("sum_pool", &lower::sum_pool, "pooling"_a)
      .def("average_pool", &lower::average_pool, "pooling"_a, "counts_padding"_a = false)
      .def("max_pool_positions", &lower::max_pool_positions, "maxima"_a, "pooling"_a,
           "is_column_major"_a = false);

  using lower::Filter, lower::Outside;
  nb::enum_<Filter>(module, "Filter")
      .value("nearest", Filter::nearest)
      .value("linear", Filter::linear)
      .value("cubic", Filter::cubic);
  nb::enum_<Outside>(module, "Outside")
      .value("zeros", Outside::zeros)
      .value("border", Outside::border)
      .value("reflection", Outside::reflection);
  nb::class_<lower::Interpolation>(module, "Interpolation")
      .def(nb::init<Filter, double, bool, bool>(), "filter"_a,
           "cubic_slope"_a = lower::Interpolation().cubic_slope, "antialiases"_a = false,
           "excludes_outside"_a = false);
  nb::class_<lower::AxisSamples>(module, "AxisSamples")
      .def(nb::init<std::int64_t, Term, Term>(), "axis"_a, "coordinates"_a, "scale"_a = nb::none());
  nb::class_<lower::GridSampling>(module, "GridSampling")
      .def(nb::init<Filter, Outside, bool>(), "filter"_a, "outside"_a, "aligns_corners"_a);
  term.def("interpolate", with_symbols(&lower::interpolate), "how"_a, "axes"_a)
      .def("rounded_to", &lower::rounded_to, "precision"_a)
      .def("sample_grid", &lower::sample_grid, "grid"_a, "how"_a);
}

void bind_layers(nb::module_& module, nb::class_<OwnedTerm>& term) {
  using lower::Cell, lower::Direction;
  nb::enum_<Cell>(module, "Cell")
      .value("rnn", Cell::rnn)
      .value("gru", Cell::gru)
      .value("gru_reset_after", Cell::gru_reset_after)
      .value("lstm", Cell::lstm)
      .value("lstm_coupled", Cell::lstm_coupled);
  nb::enum_<Direction>(module, "Direction")
      .value("forward", Direction::forward)
      .value("backward", Direction::backward)
      .value("bidirectional", Direction::bidirectional);
  nb::class_<lower::RecurrentLayer>(module, "RecurrentLayer")
      .def(nb::init<Cell, Direction, std::vector<lower::Activation>, Term, Term, Term, Terms>(), "cell"_a,
           "direction"_a, "activations"_a, "input_weights"_a, "recurrent_weights"_a, "biases"_a.none(),
           "initial_states"_a);
  term.def("recurrent_layer", with_symbols(&lower::recurrent_layer), "layer"_a)
      .def("repeat_heads", &lower::heads::repeated, "count"_a);
}

}  // namespace

void bind_lowerings(nb::module_& module, nb::class_<OwnedTerm>& term) {
  bind_math(module, term);
  bind_indexing(module, term);
  bind_image_lowerings(module, term);
  bind_layers(module, term);
}

}  // namespace ingot::python
