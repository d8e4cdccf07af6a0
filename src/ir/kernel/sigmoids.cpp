// `tanh`, `erf` and `sigmoid` of math.hpp. The fits are minimax in the relative error of the result.
#include "ir/kernel/floats.hpp"
#include "ir/kernel/math.hpp"

namespace ingot::kernel {
namespace {

/// Evaluates x P(x^2) / Q(x^2) up to `end`, where the function is almost 1. Beyond `end` it continues as a
/// straight line, which the clamp cuts off at exactly 1, however the arithmetic rounds.
Val saturating_rational(Val x, double end, std::initializer_list<double> numerator,
                        std::initializer_list<double> denominator) {
  const Val z = min(x * x, end * end);
  const Val dividend = x * polynomial(z, numerator);
  return clamp(dividend / polynomial(z, denominator), -1, 1);
}

Val double_tanh(Val magnitude) {
  const Val z = magnitude * magnitude;
  // (tanh(x) / x - 1) / x^2: degree 10 in x^2, on |x| <= 0.625.
  const Val higher_terms = polynomial(
      z, {-0.33333333333332876, 0.13333333333264744, -0.053968253932418705, 0.02186948760075409,
          -0.008863221305686876, 0.003591991474967393, -0.0014549700393401603, 0.000586351196689422,
          -0.00022863087254471764, 7.721670593513706e-05, -1.6106426715763203e-05});
  const Val near_zero = multiply_add(magnitude * z, higher_terms, magnitude);
  return select(magnitude < 0.625, near_zero, 1 - 2 / (exp(magnitude * 2) + 1));
}

Val double_erf(Val magnitude) {
  const Val x = min(magnitude, 6);
  // erf(x) / x - 1: degree 11 in x^2, on |x| <= 1.
  const Val higher_terms =
      polynomial(x * x, {0.12837916709551256, -0.3761263890318334, 0.11283791670936467, -0.02686617064184346,
                         0.005223977595493054, -0.0008548325412396133, 0.00012055277964118278,
                         -1.492441053752835e-05, 1.6443396377910644e-06, -1.6177682335907429e-07,
                         1.3587246220698982e-08, -7.549032627456353e-10});
  // erfc(x) exp(x^2): degree 11 in (x - 3) / (x + 3), on x in [1, 6].
  const Val tail =
      polynomial((x - 3) / (x + 3), {0.17900115118135376, -0.3262335600459022, 0.24560380166430246,
                                     -0.1501159363435736, 0.07166585013226506, -0.024392327865149718,
                                     0.00427035384842661, 0.0007131754056072354, -0.0005810920171189638,
                                     7.639418321189784e-05, 0.00010295190702840212, 1.5203304983404325e-05});
  const Val near_zero = multiply_add(x, higher_terms, x);
  return select(x < 1, near_zero, 1 - exp(-x * x) * tail);
}

}  // namespace

Val tanh(Val x) {
  if (x.dtype() == DType::f64) return with_sign_of(x, double_tanh(abs(x)));
  // The rational function has degree 9 over 8.
  return saturating_rational(x, 8.25, {1, 0.13431454, 0.0035557942, 2.1618045e-05, 1.4803248e-08},
                             {1, 0.46764782, 0.026105162, 0.00033847964, 8.357727e-07});
}

Val erf(Val x) {
  if (x.dtype() == DType::f64) return with_sign_of(x, double_erf(abs(x)));
  // The rational function has degree 11 over 10.
  return saturating_rational(x, 3.75,
                             {1.1283792, 0.16085088, 0.049444467, 0.0026529788, 0.00028783458, 2.6589478e-06},
                             {1, 0.47588518, 0.102440596, 0.012731444, 0.0009437864, 4.4510416e-05});
}

Val sigmoid(Val x) { return 1 / (exp(-x) + 1); }

}  // namespace ingot::kernel
