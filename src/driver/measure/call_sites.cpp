#include "driver/measure/call_sites.hpp"

#include <map>
#include <ranges>
#include <set>

#include "backend/cpu/host/host.hpp"
#include "backend/loops/cost_terms.hpp"
#include "ir/instr/lifetimes.hpp"
#include "ir/ops/contraction/winograd.hpp"
#include "ir/ops/control.hpp"
#include "ir/ops/operation_count.hpp"

namespace ingot::measure {
namespace {

using instr::Buffer;
using instr::Instruction;

/// Returns the bytes of live temporary buffers, as a step function of time.
std::map<instr::Time, Dim> count_live_bytes(const instr::Program& program,
                                            const instr::Lifetimes& lifetimes) {
  std::map<instr::Time, Dim> live{{-1, 0}};
  for (std::size_t i = 0; i < program.buffers.size(); ++i) {
    const Buffer& buffer = program.buffers[i];
    const instr::Lifetime& lifetime = lifetimes.buffers[i];
    const bool is_temporary = buffer.kind == Buffer::Kind::arena || buffer.kind == Buffer::Kind::heap;
    if (!is_temporary || lifetime.accesses.empty()) continue;
    live[lifetime.begin()] += buffer.type.bytes();
    live[lifetime.end + 1] += -buffer.type.bytes();
  }
  Dim total;
  for (auto& [time, change] : live) change = total += change;
  return live;
}

/// Returns the origins of all the nodes in a kernel. The `fused` node itself keeps only the first few.
graph::Origins origins_in(const graph::Node& fused) {
  graph::Origins origins;
  for (const graph::Node& node : fused.regions().front()->nodes()) {
    for (const std::string& name : node.origins) {
      if (!contains(origins, name)) origins.push_back(name);
    }
  }
  return origins;
}

std::vector<std::string> main_operators_in(const graph::Node& fused) {
  std::vector<std::string> names;
  for (const graph::Node& node : fused.regions().front()->nodes()) {
    const bool only_moves = node.as<ops::Movement>() != nullptr || node.as<graph::Yield>() != nullptr;
    if (!only_moves && !node.operands().empty()) names.emplace_back(node.op()->name());
  }
  if (names.empty()) names = ops::operators_in(fused);
  if (names.empty()) names = {"constant"};
  return names;
}

std::string leading_operator_in(const graph::Node& fused) {
  std::string leader = main_operators_in(fused).front();
  std::pair<bool, std::int64_t> most{false, 0};
  for (const graph::Node& node : fused.regions().front()->nodes()) {
    // A reduction leads the elementwise work around it, which may have as many operations.
    const std::pair weight{node.as<ops::Reduction>() != nullptr, estimate(ops::operations_of(node))};
    if (weight > most) leader = node.op()->name();
    most = std::max(most, weight);
  }
  return leader;
}

/// Counts of operations, in the units of `ops::operations_of`.
struct Operations {
  /// The operations that the model's operators define, whatever the algorithm.
  Dim defined;
  /// The f32 operations that would take as long as the chosen algorithms do. Winograd's convolution and dot
  /// instructions need fewer than are defined.
  Dim performed;
};

/// Counts the operations of the products in Winograd's transformed domain, which are most of its work.
Dim plane_operations_of(const graph::Node& node, const ops::WinogradConv& winograd) {
  const Shape& weights = node.operand(1)->shape();
  return 2 * product(winograd.patches(node.result()->shape())) * product(to_shape(winograd.points(weights))) *
         winograd.channels(weights) * weights.back();
}

Operations count_operations(const graph::Node& fused) {
  Operations total;
  for (const graph::Node& node : fused.regions().front()->nodes()) {
    const Dim defined = ops::operations_of(node);
    const auto* winograd = node.as<ops::WinogradConv>();
    const Dim performed = winograd != nullptr ? plane_operations_of(node, *winograd) : defined;
    total.defined += defined;
    total.performed += performed / loops::dot_depth(node);
  }
  return total;
}

/// Returns the bytes of each operand of a `fused` node that its result can depend on. A movement reads no
/// more elements than it returns, so a lookup is not charged for its whole table.
std::vector<Dim> count_bytes_read(const graph::Node& fused) {
  const graph::Block& body = *fused.regions().front();
  std::unordered_map<const graph::Value*, Dim> elements_read;
  for (const graph::Node& node : std::views::reverse(body.nodes())) {
    // Only three operands of a Winograd convolution count. It reads the untransformed weights only for the
    // rare patch that it sums directly.
    const std::size_t read = node.as<ops::WinogradConv>() != nullptr ? 3 : node.operands().size();
    for (const graph::Value* operand : part(node.operands(), 0, read)) {
      const Dim all = operand->type().elements();
      const bool moves = node.as<ops::Movement>() != nullptr;
      elements_read[operand] = moves ? min(all, elements_read[operand] + elements_read[node.result()]) : all;
    }
  }
  return mapped(body.arguments(), [&](const graph::Value* argument) {
    return elements_read[argument] * size_of(argument->dtype());
  });
}

class Marker {
 public:
  explicit Marker(instr::Program& program)
      : program_(program), lifetimes_(program), live_bytes_(count_live_bytes(program, lifetimes_)) {}

  std::vector<CallSite> mark(const graph::Function& function) && {
    mark(program_.body, 0);
    connect(*function.body);
    return std::move(sites_);
  }

 private:
  /// Indices into `sites_`.
  using SiteNumbers = std::set<std::size_t>;

  void mark(instr::Block& block, std::size_t loop) {
    instr::Block marked;
    for (Instruction& instruction : block) {
      for (instr::Block& inner : instruction.blocks)
        mark(inner, instruction.as<instr::Loop>() != nullptr ? ++loops_ : loop);
      const bool is_site =
          instruction.as<instr::Launch>() != nullptr || instruction.as<instr::Copy>() != nullptr;
      if (is_site) marked.push_back({add_site(instruction, loop)});
      marked.push_back(std::move(instruction));
      if (is_site) marked.push_back({instr::Mark{end_of_site}});
    }
    block = std::move(marked);
  }

  instr::Mark add_site(const Instruction& instruction, std::size_t loop) {
    const std::int64_t number = std::ssize(sites_);
    const Dim& live =
        std::prev(live_bytes_.upper_bound(lifetimes_.instructions.at(&instruction).begin))->second;
    if (const auto* copy = instruction.as<instr::Copy>()) {
      const std::string type = to_string(program_[instruction.operands[0].buffer].type);
      sites_.push_back({{.name = "copy",
                         .operators = {"copy"},
                         .main_operators = {"copy"},
                         .leading_operator = "copy",
                         .result = type},
                        loop});
      return {number, {0, 0, 0, 2 * copy->bytes, live}};
    }

    const auto& launch = *instruction.as<instr::Launch>();
    const graph::Node& fused = *launch.fused;
    site_numbers_[&fused] = sites_.size();
    sites_.push_back(
        {{.name = cpu::kernel_name(launch.typical_variant().kernel),
          .operators = ops::operators_in(fused),
          .main_operators = main_operators_in(fused),
          .leading_operator = leading_operator_in(fused),
          .origins = origins_in(fused),
          .operands = mapped(fused.operand_types(), [](const auto& type) { return to_string(type); }),
          .result = to_string(fused.result()->type()),
          .hindrance = launch.typical_variant().hindrance},
         loop});
    Dim weights;
    Dim activations = fused.result()->type().bytes();
    const std::vector<Dim> read = count_bytes_read(fused);
    for (std::size_t i = 0; i < read.size(); ++i)
      (program_[instruction.operands[i].buffer].kind == Buffer::Kind::weight ? weights : activations) +=
          read[i];
    const auto [defined, performed] = count_operations(fused);
    return {number, {defined, performed, weights, activations, live}};
  }

  /// Finds each site's producers. Values are followed through views, branches and loops, but not into a
  /// loop's next iteration or into a function.
  void connect(const graph::Block& block) {
    for (const graph::Node& node : block.nodes()) {
      SiteNumbers read;
      for (const graph::Value* operand : node.operands()) read.merge(SiteNumbers(producers_[operand]));
      if (const auto site = site_numbers_.find(&node); site != site_numbers_.end()) {
        sites_[site->second].row.producers.assign(read.begin(), read.end());
        read = {site->second};
      } else if (!node.regions().empty()) {
        connect_regions(node);
        continue;
      }
      for (const graph::Value* result : node.results()) producers_[result] = read;
    }
  }

  void connect_regions(const graph::Node& node) {
    const std::vector<graph::Value*> results = node.results();
    for (const auto& region : node.regions()) {
      const std::vector<graph::Value*> arguments = region->arguments();
      for (std::size_t i = 0; i < arguments.size() && node.op()->runs_regions(); ++i)
        producers_[arguments[i]] = producers_[node.operand(node.as<ops::Loop>() != nullptr ? i : 0)];
      connect(*region);
      if (!node.op()->runs_regions()) continue;
      for (std::size_t i = 0; i < results.size(); ++i)
        producers_[results[i]].merge(SiteNumbers(producers_[region->results()[i]]));
    }
  }

  instr::Program& program_;
  instr::Lifetimes lifetimes_;
  std::map<instr::Time, Dim> live_bytes_;
  std::vector<CallSite> sites_;
  std::size_t loops_ = 0;
  std::unordered_map<const graph::Node*, std::size_t> site_numbers_;
  std::unordered_map<const graph::Value*, SiteNumbers> producers_;
};

}  // namespace

std::vector<CallSite> mark_call_sites(instr::Program& program, const graph::Function& function) {
  return Marker(program).mark(function);
}

}  // namespace ingot::measure
