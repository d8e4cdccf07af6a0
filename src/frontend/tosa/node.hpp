// The table of TOSA's operators, and `Node`, an operation as the function that translates it sees it.
#pragma once

#include <functional>
#include <set>

#include "frontend/lowerings/control.hpp"
#include "frontend/mlir/tree.hpp"

namespace ingot::tosa {

using namespace lowerings;
using mlir_reader::Attribute, mlir_reader::Operation, mlir_reader::Region, mlir_reader::Type,
    mlir_reader::Value;

/// The value of each variable at the builder's insertion point.
using Variables = std::map<std::string, Term, std::less<>>;

/// Returns a string attribute, or "" if there is none.
std::string_view text_of(const Operation& operation, std::string_view name);

/// An operation, with its operands as terms. Before TOSA 1.0, many operands were attributes and one attribute
/// was an operand, so some of these functions take both a number and a name.
class Node {
 public:
  using Inliner = FunctionRef<Terms(const Region&, const Terms&)>;

  Node(const Operation& operation, Terms operands, graph::Builder& builder, FreshSymbols& symbols,
       Variables& variables, Inliner inliner)
      : symbols(symbols),
        variables(variables),
        builder_(builder),
        operation_(operation),
        operands_(std::move(operands)),
        inliner_(inliner) {}

  graph::Builder& builder() const { return builder_; }

  const Terms& operands() const { return operands_; }
  Term operator[](std::size_t number) const;
  /// Returns an operand, or else the attribute that it used to be.
  Term operand_or(std::size_t number, std::string_view name);
  /// Returns the elements of `operand_or` as dims, which are read at run time if need be.
  Shape dims(std::size_t number, std::string_view name, std::optional<std::size_t> count = {});
  /// Returns a scalar operand, or else an attribute of that name, alone or in `quantization_info`, or else 0.
  Term zero_point(std::size_t number, std::string_view name, DType dtype);

  bool has(std::string_view name) { return find(name) != nullptr; }
  /// Like `text_of`, but marks the attribute as read.
  std::string_view text(std::string_view name) { return has(name) ? text_of(operation_, name) : ""; }
  const Tensor& tensor(std::string_view name);
  Integers integers(std::string_view name, std::size_t count);
  bool flag(std::string_view name) { return has(name) && integers(name, 1)[0] != 0; }
  /// Reads the attribute `axis`, as an axis of the first operand.
  std::int64_t axis();
  /// Reads an enumeration. The first case is the default.
  std::string_view choice(std::string_view name, const std::vector<std::string_view>& cases);

  /// Returns the dtype that the file declares for the first result.
  DType result_dtype() const;
  /// Builds one of the operation's regions inline.
  Terms apply(std::size_t region, const Terms& arguments) const;
  std::size_t argument_count(std::size_t region) const { return region_at(region).arguments.size(); }

  /// Throws if an attribute was never read, since it might change the operator's meaning.
  void refuse_unread() const;

  FreshSymbols& symbols;
  Variables& variables;

 private:
  const Attribute* find(std::string_view name);
  const Region& region_at(std::size_t number) const;

  graph::Builder& builder_;
  const Operation& operation_;
  Terms operands_;
  Inliner inliner_;
  /// The attributes that were read. The initial ones only allow less precision, or repeat the result's type.
  std::set<std::string_view> read_{"acc_type", "local_bound", "out_shape"};
};

/// Returns a type as that of a tensor, with its dtype set, or throws. A `!tosa.shape<N>` is a vector of i64.
Type as_tensor(Type type);

enum class Version : std::uint8_t { current, older, newer };

struct Operator {
  /// The name, without "tosa.".
  std::string_view name;
  std::function<Outputs(Node&)> translate;
  /// Whether TOSA 1.0 has the operator, or only an older or a newer release.
  Version version = Version::current;
};

using Operators = std::vector<Operator>;

Operators elementwise_operators();
Operators structure_operators();
Operators tensor_operators();

/// Returns the operators by their names in a file.
const std::map<std::string, Operator>& all_operators();

/// Whether the node's `nan_mode` says to ignore NaN, and its first operand can have any.
bool ignores_nan(Node& node);
inline Term is_number(Term x) { return ops::equal(x, x); }

}  // namespace ingot::tosa
