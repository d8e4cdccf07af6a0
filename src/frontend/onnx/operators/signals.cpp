// Fourier transforms, and their windows and filter banks.
#include "frontend/lowerings/math/fourier.hpp"
#include "frontend/onnx/operators/common.hpp"

namespace ingot::onnx {
namespace {

Term fourier(Node& node) {
  const Term x = node[0];
  const Term given = node.optional(2);
  const Term axis =
      given ? given : integer_of(node.builder(), node.opset() < 20 ? node.integer("axis", 1) : -2);
  return for_axis(node.symbols(), axis, x.rank(), x.rank() - 1, [&](std::int64_t chosen) {
    FourierTransform how{chosen, {}, node.flag("inverse"), node.flag("onesided")};
    if (node.has_input(1)) how.length = read_dim(node.symbols(), node[1], {1, dim_range.high});
    return fourier_transform(x, how);
  });
}

Term short_time_fourier(Node& node) {
  // PyTorch's exporter leaves out the last axis of a real signal, and ONNX Runtime accepts that.
  const Term signal = node[0];
  const Term x = signal.rank() == 2 ? unsqueeze(signal, 2) : signal;
  if (x.rank() != 3) fail("it takes [batch, samples] or [batch, samples, 1 or 2], not {}", x.type());
  expect_signal(x);
  const Dim step = read_dim(node.symbols(), node[1], {1, dim_range.high});
  const Term window = node.optional(2);
  const Term given = node.optional(3);
  const Dim usual = window ? window.type().elements() : x.dim(1);
  const Dim length = given && !window ? read_dim(node.symbols(), given, {1, dim_range.high}) : usual;
  if (given && window)
    node.builder().require_equal(read_dim(node.symbols(), given), length,
                                 "frame_length is not the window's length");
  node.builder().require_at_most(length, x.dim(1), "a frame is longer than the signal");

  const Dim count = (x.dim(1) - length) / max(step, 1) + 1;
  const Term starts = as_axis(ops::iota(node.builder(), count), 0, 2) * integer_of(node.builder(), step);
  Term frames = ops::gather(x, starts + ops::iota(node.builder(), length), 1);
  // Rounding these products would drown the quiet frequencies of a loud frame.
  if (window) frames = ops::cast(frames, DType::f64) * as_axis(ops::cast(window, DType::f64), 0, 2);
  const Term spectra = fourier_transform(ops::reshape(frames, {x.dim(0) * count, length, x.dim(2)}),
                                         {.axis = 1, .is_onesided = node.flag("onesided", true)});
  return ops::cast(ops::reshape(spectra, {x.dim(0), count, spectra.dim(1), 2}), node[0].dtype());
}

Term in_output_dtype(Node& node, Term x) {
  return ops::cast(x, to_dtype(node.integer("output_datatype", 1)));
}

Term read_cosine_window(Node& node, const Reals& amplitudes) {
  const Dim size = read_dim(node.symbols(), node[0]);
  return in_output_dtype(node, cosine_window(node.builder(), size, amplitudes, node.flag("periodic", true)));
}

/// A mel filter bank: triangles whose corners lie on bins, at even steps of log(1 + hertz / 700).
Term mel_filters(Node& node) {
  const Dim filters = read_dim(node.symbols(), node[0]);
  const Dim length = read_dim(node.symbols(), node[1]);
  const auto real = [&](std::size_t input) { return ops::cast(as_scalar(node[input]), DType::f64); };
  const auto pitch = [&](std::size_t input) {
    return ops::log(real(input) / ops::scalar_like(real(input), 700) + 1);
  };
  const Term low = pitch(3);
  const Term pitches =
      counting(node.builder(), filters + 2, DType::f64) * (pitch(4) - low) / dim_like(low, filters + 2) + low;
  const Term corners = ops::floor((ops::exp(pitches) + -1) * 700 * dim_like(low, length + 1) / real(2));
  const Term peak = ops::slice(corners, 0, 1, filters);
  const Term bin = as_axis(counting(node.builder(), length / 2 + 1, DType::f64), 0, 2);
  const Term foot = ops::select(ops::less(bin, peak), ops::slice(corners, 0, 0, filters),
                                ops::slice(corners, 0, 2, filters));
  const Term width = ops::maximum(ops::absolute(foot - peak), ops::scalar_like(low, 1));
  return in_output_dtype(node, ops::relu(1 - ops::absolute(bin - peak) / width));
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", 17, [](Node& node) { return read_cosine_window(node, {0.42, -0.5, 0.08}); }},
      {"DFT", 17, fourier},
      {"HammingWindow", 17, [](Node& node) { return read_cosine_window(node, {25.0 / 46, -21.0 / 46}); }},
      {"HammingWindow", 29,
       [](Node& node) {
         return read_cosine_window(node, {node.real("alpha", 0.54), -node.real("beta", 0.46)});
       }},
      {"HannWindow", 17, [](Node& node) { return read_cosine_window(node, {0.5, -0.5}); }},
      {"MelWeightMatrix", 17, mel_filters},
      {"STFT", 17, short_time_fourier},
  };
}

}  // namespace ingot::onnx
