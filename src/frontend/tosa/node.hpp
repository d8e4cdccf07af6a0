// What the table of TOSA's operators is made of.
#pragma once

#include <functional>
#include <set>

#include "frontend/lowerings/formulas.hpp"
#include "frontend/lowerings/lowerings.hpp"
#include "frontend/tosa/tree.hpp"

namespace ingot::tosa {

using graph::Term;
using graph::Terms;

/// What each variable holds at the place that is being built.
using Variables = std::map<std::string, Term, std::less<>>;

/// An operation, with its operands as terms. Before TOSA 1.0, many operands were attributes and one attribute
/// was an operand, so some of these functions take both a number and a name.
class Node {
 public:
  using Inliner = FunctionRef<Terms(const Region&, const Terms&)>;

  Node(const Operation& operation, Terms operands, Lowerings& lowerings, Variables& variables,
       Inliner inliner)
      : lowerings(lowerings),
        variables(variables),
        operation_(operation),
        operands_(std::move(operands)),
        inliner_(inliner) {}

  graph::Builder& builder() const { return lowerings.builder(); }

  const Terms& operands() const { return operands_; }
  Term operator[](std::size_t number) const;
  /// An operand, or else the attribute that it used to be.
  Term operand_or(std::size_t number, std::string_view name);
  /// The elements of the same, which are read at run time if need be.
  Shape dims(std::size_t number, std::string_view name, std::optional<std::size_t> count = {});
  /// A scalar operand, or else a number of that name, alone or in `quantization_info`, or else 0.
  Term zero_point(std::size_t number, std::string_view name, DType dtype);

  bool has(std::string_view name) { return find(name) != nullptr; }
  /// Empty if there is none.
  std::string_view text(std::string_view name);
  const Tensor& tensor(std::string_view name);
  Integers integers(std::string_view name, std::size_t count);
  bool flag(std::string_view name) { return has(name) && integers(name, 1)[0] != 0; }
  /// The attribute `axis`, which is one of the first operand's.
  std::int64_t axis();
  /// The case of an enumeration. The first is the default.
  std::string_view choice(std::string_view name, const std::vector<std::string_view>& cases);

  /// As the file declares it for the first result.
  DType result_dtype() const;
  /// Builds one of its regions.
  Terms apply(std::size_t region, const Terms& arguments) const;
  std::size_t argument_count(std::size_t region) const { return region_at(region).arguments.size(); }

  /// An attribute that nothing has asked for may change the operator's meaning.
  void refuse_unread() const;

  Lowerings& lowerings;
  Variables& variables;

 private:
  const Attribute* find(std::string_view name);
  const Region& region_at(std::size_t number) const;

  const Operation& operation_;
  Terms operands_;
  Inliner inliner_;
  /// These only allow less precision, or repeat the result's type.
  std::set<std::string_view> read_{"acc_type", "local_bound", "out_shape"};
};

DType dtype_of(const Type& type);

/// What a translation returns.
struct Results {
  Results(Term term) : terms{term} {}
  Results(Terms terms) : terms(std::move(terms)) {}

  Terms terms;
};

enum class Version : std::uint8_t { current, older, newer };

struct Operator {
  /// Without "tosa.".
  std::string_view name;
  std::function<Results(Node&)> translate;
  /// Relative to TOSA 1.0.
  Version version = Version::current;
};

using Operators = std::vector<Operator>;

Operators elementwise_operators();
Operators structure_operators();
Operators tensor_operators();

/// Whether the node's `nan_mode` says to ignore NaN, and its first operand can have any.
bool ignores_nan(Node& node);
inline Term is_number(Term x) { return ops::equal(x, x); }

}  // namespace ingot::tosa
