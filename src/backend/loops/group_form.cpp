#include "backend/loops/group_form.hpp"

#include <numeric>

#include "ir/graph/attribute_text.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::loops {
namespace {

using graph::Node;
using graph::Value;

bool is_scalar_literal(const Node& node) {
  const auto* constant = node.as<ops::Constant>();
  return constant != nullptr && constant->value.dtype() == DType::f32 && constant->value.elements() == 1 &&
         std::ranges::all_of(node.result()->uses(), [](const graph::Use& use) {
           return use.node->as<ops::Elementwise>() != nullptr;
         });
}

/// Whether a node slices an argument at constant positions. Those only shift its addresses, whereas the
/// positions in a value that the group computes may decide which schedule fits.
bool has_literal_starts(const Node& node) {
  const auto* slice = node.as<ops::Slice>();
  return slice != nullptr && node.operand(0)->producer() == nullptr && to_integers(slice->starts);
}

bool has_regions(const graph::Block& body) {
  return std::ranges::any_of(body.nodes(), [](const Node& node) { return !node.regions().empty(); });
}

/// Appends text in which symbols and values are numbered in order of first mention, as in de Bruijn's levels.
class FormWriter {
 public:
  FormWriter(std::string& text, std::vector<Dim>& symbols) : text_(text), symbols_(symbols) {}

  void write(const Shape& dims) {
    text_ += '[';
    for (const Dim& dim : dims) write(dim);
    text_ += ']';
  }

  /// The literals are appended to `literals` instead of to the text, unless that is null.
  void write(const graph::Block& block, Integers* literals) {
    text_ += '{';
    for (const Value* argument : block.arguments()) declare(argument);
    for (const Node& node : block.nodes()) {
      text_ += '\n';
      write_operator(node, literals);
      for (const Value* operand : node.operands()) text_ += fmt::format(" %{}", numbers_.at(operand));
      for (const auto& region : node.regions()) write(*region, nullptr);
      for (const Value* result : node.results()) declare(result);
    }
    text_ += '}';
  }

 private:
  void write(const Dim& dim) {
    text_ += std::to_string(dim.constant_term());
    for (const Monomial& term : dim.terms()) {
      text_ += fmt::format("{:+}", term.coefficient);
      for (const auto& atom : term.factors) write(atom);
    }
    text_ += ',';
  }

  void write(const std::shared_ptr<const Atom>& atom) {
    if (atom->kind != Atom::Kind::symbol) {
      text_ += fmt::format("*op{}", static_cast<int>(atom->kind));
      return write(Shape{atom->left, atom->right});
    }
    const std::size_t number = std::ranges::find(symbols_, atom->name, &Dim::name) - symbols_.begin();
    text_ += fmt::format("*s{}~{}", number, atom->typical.value_or(-1));
    if (number < symbols_.size()) return;
    symbols_.emplace_back(atom);
    write(Shape{atom->left, atom->right});
  }

  void declare(const Value* value) {
    numbers_.emplace(value, numbers_.size());
    text_ += " " + to_string(value->dtype());
    write(value->shape());
  }

  void write_operator(const Node& node, Integers* literals) {
    text_ += node.op()->name();
    if (literals != nullptr && is_scalar_literal(node)) {
      std::uint32_t bits = 0;
      std::memcpy(&bits, node.as<ops::Constant>()->value.data(), sizeof bits);
      literals->push_back(bits);
    } else if (literals != nullptr && has_literal_starts(node)) {
      const auto& slice = *node.as<ops::Slice>();
      for (const Dim& start : slice.starts) literals->push_back(start.value());
      write(slice.steps);
    } else {
      const graph::Op without_dims = graph::map_dims(*node.op(), [](const Dim& /*dim*/) { return Dim(); });
      text_ += "(" + join(graph::spell_attributes(*without_dims, {})) + ")";
      write(graph::dims_of(*node.op()));
    }
  }

  std::string& text_;
  std::vector<Dim>& symbols_;
  std::unordered_map<const Value*, std::size_t> numbers_;
};

}  // namespace

GroupForm::GroupForm(const graph::Block& body) {
  FormWriter(text, symbols).write(body, has_regions(body) ? nullptr : &literals);
}

std::string GroupForm::describe(const std::vector<ops::StridedView>& layouts) {
  // Only the alignment of an offset matters to a kernel, and only up to a cache line.
  constexpr std::int64_t most_alignment = 64;
  std::string description;
  FormWriter writer(description, symbols);
  for (const auto& [strides, offset] : layouts)
    writer.write(joined(strides, {std::gcd(common_factor(offset), most_alignment)}));
  return description;
}

std::unique_ptr<graph::Block> with_literals(const graph::Block& body, std::span<const Dim> literals) {
  auto copy = std::make_unique<graph::Block>();
  std::unordered_map<const Value*, Value*> copies;
  for (const Value* argument : body.arguments()) copies[argument] = copy->add_argument(argument->type());
  auto next = literals.begin();
  for (const Node& node : body.nodes()) {
    graph::Op op = node.op();
    auto operands = mapped(node.operands(), [&](const Value* operand) { return copies.at(operand); });
    if (has_literal_starts(node)) {
      auto slice = std::make_shared<ops::Slice>(*node.as<ops::Slice>());
      for (Dim& start : slice->starts) start = *next++;
      op = std::move(slice);
    } else if (const Dim bits = is_scalar_literal(node) ? *next++ : 0; !bits.is_constant()) {
      const Integers& shape = node.as<ops::Constant>()->value.shape();
      const graph::Op word = std::make_shared<ops::Dims>(DType::u32, shape, Shape{bits});
      operands = copy->insert(copy->nodes().begin(), word, {}, {{DType::u32, to_shape(shape)}}).results();
      op = std::make_shared<ops::Bitcast>(DType::u32, DType::f32);
    }
    Node& cloned = copy->insert(copy->nodes().end(), op, operands, graph::types_of(node.results()));
    cloned.origins = node.origins;
    if (!node.results().empty()) copies[node.result()] = cloned.result();
  }
  return copy;
}

}  // namespace ingot::loops
