// `fmod` by binary long division (shift and subtract), in which no step rounds. The first loop doubles the
// divisor up to the dividend. The second halves it again, and subtracts it wherever it fits.
#include <limits>

#include "ir/kernel/builder.hpp"
#include "ir/kernel/floats.hpp"
#include "ir/kernel/math.hpp"

namespace ingot::kernel {

Val float_remainder(Val dividend, Val divisor) {
  Builder& code = dividend.builder();
  const Val is_defined = (abs(dividend) < std::numeric_limits<double>::infinity()) & (abs(divisor) > 0);
  const Val unit = select(is_defined, abs(divisor), 1);
  const Variable rest = code.variable(select(is_defined, abs(dividend), 0));
  const Variable multiple = code.variable(unit);

  const auto can_double = [&] { return multiple.get() * 2 <= rest.get(); };
  code.repeat([&] { return any(can_double()); },
              [&] { multiple.set(select(can_double(), multiple.get() * 2, multiple.get())); });
  code.repeat([&] { return any(unit <= rest.get()); },
              [&] {
                rest.set(select(multiple.get() <= rest.get(), rest.get() - multiple.get(), rest.get()));
                multiple.set(max(multiple.get() * 0.5, unit));
              });
  return select(is_defined, with_sign_of(dividend, rest.get()), std::numeric_limits<double>::quiet_NaN());
}

}  // namespace ingot::kernel
