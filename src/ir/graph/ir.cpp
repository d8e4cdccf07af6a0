#include "ir/graph/ir.hpp"

namespace ingot::graph {

void Value::replace_uses_with(Value* other) {
  invariant(other->type() == type_, "a value is replaced by one of another type");
  while (other != this && !uses_.empty()) uses_.back().node->set_operand(uses_.back().operand, other);
}

void merge(Origins& origins, const Origins& more) {
  constexpr std::size_t most = 16;
  for (const std::string& name : more) {
    if (origins.size() < most && !contains(origins, name)) origins.push_back(name);
  }
}

Node::Node(Op op, const std::vector<Value*>& operands, const std::vector<TensorType>& results,
           Regions regions)
    : op_(std::move(op)), operands_(operands), use_slots_(operands.size()), regions_(std::move(regions)) {
  for (std::size_t index = 0; index < operands_.size(); ++index) link(index);
  for (const TensorType& type : results) results_.push_back(std::make_unique<Value>(type, this));
}

Node::~Node() {
  for (std::size_t index = 0; index < operands_.size(); ++index) unlink(index);
}

void Node::link(std::size_t index) {
  use_slots_[index] = operands_[index]->uses_.size();
  operands_[index]->uses_.push_back({this, index});
}

void Node::unlink(std::size_t index) {
  std::vector<Use>& uses = operands_[index]->uses_;
  const Use moved = uses.back();
  uses[use_slots_[index]] = moved;
  moved.node->use_slots_[moved.operand] = use_slots_[index];
  uses.pop_back();
}

void Node::set_operand(std::size_t index, Value* value) {
  unlink(index);
  operands_[index] = value;
  link(index);
}

std::vector<TensorType> Node::operand_types() const { return types_of(operands_); }

std::vector<Value*> Node::results() const {
  return mapped(results_, [](const auto& result) { return result.get(); });
}

Value* Node::result() const {
  invariant(results_.size() == 1, "a node does not have exactly one result");
  return results_.front().get();
}

bool Node::is_used() const {
  return std::ranges::any_of(results_, [](const auto& result) { return !result->uses().empty(); });
}

Block::~Block() {
  // Nodes are destroyed in reverse order, so that users go before the values that they use.
  while (!nodes_.empty()) nodes_.pop_back();
}

Value* Block::add_argument(TensorType type) {
  return arguments_.emplace_back(std::make_unique<Value>(std::move(type), nullptr)).get();
}

std::vector<Value*> Block::arguments() const {
  return mapped(arguments_, [](const auto& argument) { return argument.get(); });
}

Node& Block::insert(std::list<Node>::iterator before, Op op, const std::vector<Value*>& operands,
                    const std::vector<TensorType>& results, Regions regions) {
  const auto position = nodes_.emplace(before, std::move(op), operands, results, std::move(regions));
  position->block_ = this;
  position->position_ = position;
  return *position;
}

void Block::adopt(std::list<Node>::iterator before, Node& node) {
  nodes_.splice(before, node.block_->nodes_, node.position_);
  node.block_ = this;
}

void Block::erase(Node& node) {
  invariant(node.block_ == this && !node.is_used(), "a node is erased while it is used");
  nodes_.erase(node.position_);
}

void Block::require(const Requirement& requirement) {
  if (required_dims_[requirement.kind].insert(requirement.dim).second) requirements_.push_back(requirement);
}

void Block::truncate(std::size_t nodes, std::size_t requirements) {
  while (nodes_.size() > nodes) erase(nodes_.back());
  for (; requirements_.size() > requirements; requirements_.pop_back())
    required_dims_[requirements_.back().kind].erase(requirements_.back().dim);
}

Value* Function::add_input(std::string input_name, TensorType type) {
  // The index is out of date if `input_names` was assigned directly.
  if (input_name_index.size() != input_names.size())
    input_name_index = {input_names.begin(), input_names.end()};
  if (input_name_index.contains(input_name)) fail("two inputs are named {}", quote(input_name));
  if (type.rank() > highest_rank) fail("input {} has more than {} axes", quote(input_name), highest_rank);
  for (const Dim& dim : type.shape) {
    const bool is_valid = dim.is_symbol()
                              ? dim.range() == dim_range && !dim.name().starts_with('#')
                              : dim.is_constant() && dim.value() >= 0 && dim.value() <= dim_range.high;
    if (!is_valid)
      fail("input {} has type {}; a dim must be a plain symbol or in [0, 2^40)", quote(input_name), type);
  }
  input_name_index.insert(input_name);
  input_names.push_back(std::move(input_name));
  return body->add_argument(std::move(type));
}

std::vector<Dim> Function::input_symbols() const {
  std::vector<Dim> symbols;
  std::unordered_set<std::string_view> seen;
  for (const Value* input : body->arguments()) {
    for (const Dim& dim : input->shape()) {
      for (const Dim& symbol : symbols_of(dim)) {
        if (seen.insert(symbol.name()).second) symbols.push_back(symbol);
      }
    }
  }
  return symbols;
}

const Function* Program::general() const {
  const auto found = std::ranges::find(functions.begin() + 1, functions.end(), general_name, &Function::name);
  return found != functions.end() ? &*found : nullptr;
}

Program map_versions(const Program& program, FunctionRef<Function(const Function&)> transform) {
  Program result;
  result.functions.push_back(transform(program.main()));
  if (const Function* general = program.general())
    result.functions.emplace_back(transform(*general)).name = general_name;
  return result;
}

std::optional<std::size_t> ranked_by(const Function& function, std::size_t position) {
  const std::vector<std::string>& names = function.output_names;
  const std::vector<Value*>& results = function.body->results();
  std::string_view name = names[position];
  if (!name.ends_with(rank_suffix) || results[position]->type() != TensorType{DType::i64, {}}) return {};
  name.remove_suffix(rank_suffix.size());
  const std::size_t found = std::ranges::find(names, name) - names.begin();
  const bool has_rank =
      found < names.size() && results[found]->type().is_tensor() && !name.ends_with(rank_suffix);
  return has_rank ? std::optional(found) : std::nullopt;
}

std::vector<Dim> Function::all_symbols() const {
  std::vector<Dim> symbols = input_symbols();
  for (const Node* node : all_nodes(*body))
    symbols = joined(std::move(symbols), joined(node->op()->defined_symbols(), node->op()->region_symbols()));
  return symbols;
}

bool has_effects(const Node& node) {
  if (node.op()->has_effects()) return true;
  return node.op()->runs_regions() && std::ranges::any_of(node.regions(), [](const auto& region) {
           return std::ranges::any_of(region->nodes(), has_effects);
         });
}

std::vector<ValueType> types_of(const std::vector<Value*>& values) {
  return mapped(values, [](const Value* value) { return value->type(); });
}

void collect_symbols(const Node& node, std::vector<Dim>& symbols) {
  for (const Value* operand : node.operands()) {
    for (const Dim& dim : operand->shape()) collect_symbols(dim, symbols);
  }
  for (const Dim& dim : dims_of(*node.op())) collect_symbols(dim, symbols);
}

void for_each_block(Block& block, FunctionRef<void(Block&)> visit) {
  visit(block);
  for (const Node& node : block.nodes()) {
    for (const auto& region : node.regions()) for_each_block(*region, visit);
  }
}

std::vector<Node*> all_nodes(Block& block) {
  std::vector<Node*> nodes;
  for_each_block(block, [&](Block& each) {
    for (Node& node : each.nodes()) nodes.push_back(&node);
  });
  return nodes;
}

std::vector<Node*> nested_nodes(const Node& node) {
  std::vector<Node*> nodes;
  for (const auto& region : node.regions()) nodes = joined(std::move(nodes), all_nodes(*region));
  return nodes;
}

std::unordered_map<const Node*, std::vector<Requirement>> place_requirements(const Block& block) {
  std::unordered_map<std::string, std::size_t> defined_at;
  std::vector<const Node*> definers{nullptr};
  for (const Node& node : block.nodes()) {
    for (const Dim& symbol : node.op()->defined_symbols()) {
      defined_at[symbol.name()] = definers.size();
      definers.push_back(&node);
    }
  }
  std::unordered_map<const Node*, std::vector<Requirement>> by_definer;
  for (const Requirement& requirement : block.requirements()) {
    std::size_t last = 0;
    for (const Dim& symbol : symbols_of(requirement.dim)) last = std::max(last, defined_at[symbol.name()]);
    by_definer[definers[last]].push_back(requirement);
  }
  return by_definer;
}

std::string describe(const Origins& origins) {
  return origins.empty() ? "" : fmt::format(" (from {})", join(mapped(origins, quote)));
}

std::string describe(const Node& node) { return std::string(node.op()->name()) + describe(node.origins); }

}  // namespace ingot::graph
