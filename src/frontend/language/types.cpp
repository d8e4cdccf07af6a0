#include "frontend/language/types.hpp"

#include <utility>

namespace ingot::language {
namespace {

using Kind = TypeNode::Kind;

/// Unifies two dims, or returns nothing if they conflict.
std::optional<Extent> merged(const Extent& left, const Extent& right, Dims dims) {
  if (left.dim == right.dim) return Extent{left.dim, left.is_fixed || right.is_fixed};
  if (left.is_fixed && right.is_fixed) return std::nullopt;
  const bool may_differ = dims == Dims::join && !left.is_fixed && !right.is_fixed;
  if (!may_differ && prove_equal(left.dim, right.dim) == Proof::no) return std::nullopt;
  return left.is_fixed ? left : right.is_fixed ? right : Extent{unknown_dim()};
}

bool is_numeric(const TypeNode& type) { return type.kind == Kind::number || type.kind == Kind::tensor; }

/// Returns whether the literals of `number` can take the type `type`.
bool adapts(const TypeNode& number, const TypeNode& type) {
  if (!is_numeric(type) || !type.extents.empty() || type.dtype == DType::boolean) return false;
  return is_float(type.dtype) || !is_float(number.dtype);
}

}  // namespace

Type solved(Type type) {
  Type root = type;
  while (root->link != nullptr) root = root->link;
  while (type != root) type = std::exchange(type->link, root);
  return root;
}

Type Solver::make(TypeNode node) {
  node.round = round_;
  return &nodes_.emplace_back(std::move(node));
}

void Solver::start_round() {
  ++round_;
  has_progressed_ = false;
}

void Solver::unify(Type wanted, Type given, Dims dims) {
  if (!merge(wanted, given, dims)) fail("expected {}, but found {}", spell(wanted), spell(given));
}

bool Solver::occurs(Type variable, Type type) {
  const auto level = budget_.descend();
  type = solved(type);
  return type == variable ||
         std::ranges::any_of(type->parts, [&](Type inner) { return occurs(variable, inner); });
}

bool Solver::merge_extents(TypeNode& kept, const TypeNode& other, Dims dims) {
  if (kept.dtype != other.dtype || kept.extents.size() != other.extents.size()) return false;
  std::vector<Extent> extents;
  for (const Extent& own : kept.extents) {
    const auto extent = merged(own, other.extents[extents.size()], dims);
    if (!extent) return false;
    if (extent->dim != own.dim || extent->is_fixed != own.is_fixed) touch(&kept);
    extents.push_back(*extent);
  }
  kept.extents = std::move(extents);
  return true;
}

bool Solver::merge(Type left, Type right, Dims dims) {
  const auto level = budget_.descend();
  left = solved(left);
  right = solved(right);
  if (left == right) return true;
  // `right` is linked to `left`, so make it the less definite one. Of two alike, make it the younger, since
  // relinking a type from this round does not count as progress.
  if (std::tuple(left->kind, is_float(left->dtype), -left->round) <
      std::tuple(right->kind, is_float(right->dtype), -right->round))
    std::swap(left, right);

  if (right->kind == Kind::variable) {
    if (occurs(right, left)) fail("{} would have to contain itself", spell(left));
  } else if (right->kind == Kind::number) {
    if (!adapts(*right, *left)) return false;
  } else if (left->kind == Kind::tensor) {
    if (!merge_extents(*left, *right, dims)) return false;
  } else {
    return left->kind == right->kind && left->data == right->data && left->labels == right->labels &&
           std::ranges::equal(left->parts, right->parts, [&](Type a, Type b) { return merge(a, b, dims); });
  }
  touch(right);
  right->link = left;
  return true;
}

Type Solver::loosened(Type type) {
  const auto level = budget_.descend();
  type = solved(type);
  if (type->kind == Kind::variable) return make();
  if (type->kind != Kind::tensor && type->kind != Kind::tuple) return type;
  TypeNode copy = *type;
  for (Extent& extent : copy.extents) extent.is_fixed = false;
  for (Type& item : copy.parts) item = loosened(item);
  return make(std::move(copy));
}

bool Solver::is_definite(Type type) {
  const auto level = budget_.descend();
  type = solved(type);
  return type->kind > Kind::number &&
         std::ranges::all_of(type->parts, [&](Type inner) { return is_definite(inner); });
}

std::string Solver::spell(Type type) {
  const auto level = budget_.descend();
  type = solved(type);
  std::vector<std::string> parts = mapped(type->parts, [&](Type inner) { return spell(inner); });
  switch (type->kind) {
    case Kind::variable: return "_";
    case Kind::number:
    case Kind::tensor: return to_string(ValueType{type->dtype, shape_of(type->extents)});
    case Kind::tuple:
      for (std::size_t i = 0; i < parts.size(); ++i) {
        if (!type->labels[i].empty()) parts[i] = spell_name(type->labels[i]) + ": " + parts[i];
      }
      return fmt::format("({}{})", join(parts), type->labels == Labels{""} ? "," : "");
    case Kind::function:
      return fmt::format("fn({}) -> {}", join(part(parts, 0, parts.size() - 1)), parts.back());
    case Kind::reference: return fmt::format("Ref<{}>", parts.front());
    case Kind::data:
      return parts.empty() ? type->data->name : fmt::format("{}<{}>", type->data->name, join(parts));
  }
  broken("a type is of no kind");
}

}  // namespace ingot::language
