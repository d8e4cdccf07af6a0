// How the Python package imports models. This header is not installed, and promises nothing. The package
// links the shared library, which shows only the namespace v1, so it speaks in public types alone.
#pragma once

#include <functional>

#include "ingot/builder.hpp"

namespace ingot::inline v1 {

/// Builds one program, as an importer in src/import does. Terms are numbers, and one that was made in a
/// region must not be used once that is built.
class Importer {
 public:
  using Term = std::size_t;
  using Terms = std::vector<Term>;
  using Body = std::function<Terms(const Terms&)>;
  /// As in frontend/lowerings/lowerings.hpp.
  using Settings =
      std::map<std::string, std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>,
                                         std::vector<double>, std::vector<std::string>>>;

  Importer();
  Importer(const Importer&) = delete;
  Importer& operator=(const Importer&) = delete;
  ~Importer();

  static Extent remainder(const Extent& dividend, const Extent& divisor);
  static Extent minimum(const Extent& left, const Extent& right);
  static Extent maximum(const Extent& left, const Extent& right);
  static bool same(const Extent& left, const Extent& right);

  DType dtype(Term term) const;
  Extents shape(Term term) const;
  /// Names the source node of what is built next.
  void set_origin(const std::string& name);

  Term input(const std::string& name, DType dtype, const Extents& shape);
  /// Shares the array's memory. It is a weight if it has a name.
  Term constant(const Array& array, const std::string& name, bool is_frozen);
  Term scalar(const Extent& value, DType dtype);
  Term scalar(double value, DType dtype);
  /// An operator of Graph IR.
  Term apply(const std::string& name, const Terms& operands, const Attributes& attributes);
  /// One of the `Lowerings`.
  Terms lower(const std::string& name, const std::vector<std::optional<Term>>& inputs,
              const Settings& settings, std::size_t outputs);

  /// The value of an integer scalar, which a run fails for unless it is in [low, high].
  Extent read(Term scalar, std::int64_t low, std::int64_t high);
  void require_equal(const Extent& left, const Extent& right, const std::string& otherwise);
  void require_at_most(const Extent& left, const Extent& right, const std::string& otherwise);

  Terms branch(Term condition, const std::function<Terms()>& if_true, const std::function<Terms()>& if_false);
  /// `initial` starts with the condition, and so do the body's arguments and results.
  Terms loop(const Terms& initial, const Body& body);
  /// What each of the variables receives if the one result of `body(variables)` receives `adjoint`.
  Terms pull_back(const Terms& variables, const Body& body, Term adjoint);

  Program finish(const std::vector<std::string>& names, const Terms& outputs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot::inline v1
