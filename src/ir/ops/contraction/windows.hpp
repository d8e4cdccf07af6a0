// Convolution and pooling. Activations are channels-last: [batch, spatial..., channels].
#pragma once

#include "ir/ops/reductions.hpp"

namespace ingot::ops {

/// The strides, dilations and padding of a sliding window, for each spatial axis. Positions in the padding
/// contribute nothing. A *tap* is one position within the window.
struct Window {
  Integers strides;
  Integers dilations;
  Shape before;
  Shape after;

  std::vector<Attribute> attributes();
  bool is_padded() const;
  /// Makes the padding explicit: returns `x` padded with `fill`, and sets this window's padding to zero.
  Term with_explicit_padding(Term x, Term fill);

  /// Checks the window against the first operand, and returns the result's [batch, spatial...] for a window
  /// of `size` taps.
  Shape slide(Inference& operands, const Shape& size) const;
  /// The input position that `tap` reads for output position `position`.
  Dim reach(std::size_t axis, const Dim& position, const Dim& tap) const;
  /// Returns a summand with the input's index as its only factor, and conditions that exclude the padding.
  Summand read(const Index& index, const Index& taps, const Dim& channel, const Shape& input) const;
};

/// A grouped convolution of (input, weights). The weights are [window..., channels / groups, outputs].
struct Conv final : Define<Conv, Contraction> {
  static constexpr auto mnemonic = "conv";
  Window window;
  std::int64_t groups;

  explicit Conv(Window window = {}, std::int64_t groups = 1) : window(std::move(window)), groups(groups) {}
  std::vector<Attribute> attributes() override {
    return joined(joined(window.attributes(), {{"groups", &groups}}), Contraction::attributes());
  }
  Types infer(Inference& operands) const override;
  /// The type rule, for the first operand and weights of this shape.
  Types infer_for(Inference& operands, const Shape& weights) const;

  Shape domain(const Types& operands) const override;
  Summand summand(const Index& index, const Index& point, const Types& operands) const override;
  std::int64_t column_groups() const override { return groups; }

  /// Whether each output channel reads just the input channel of the same number.
  bool is_depthwise(const Shape& weights) const;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// `max_pool` or `sum_pool`.
struct Pool final : Define<Pool, Reduction> {
  const Combiner& how;
  std::string_view mnemonic = &how == &maximizing ? "max_pool" : "sum_pool";
  Integers size;
  Window window;

  explicit Pool(const Combiner& how, Integers size = {}, Window window = {})
      : how(how), size(std::move(size)), window(std::move(window)) {}
  std::vector<Attribute> attributes() override { return joined({{"size", &size}}, window.attributes()); }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;

  const Combiner& combiner() const override { return how; }
  Shape domain(const Types& /*operands*/) const override { return to_shape(size); }
  Summand summand(const Index& index, const Index& point, const Types& operands) const override;
  /// If a window's maxima are tied, the first gets the whole adjoint.
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

Term conv(Term x, Term weights, Window window, std::int64_t groups = 1);
Term max_pool(Term x, Integers size, Window window);
Term sum_pool(Term x, Integers size, Window window);

}  // namespace ingot::ops
