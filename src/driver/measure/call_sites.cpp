#include "driver/measure/call_sites.hpp"

#include <map>
#include <set>

#include "backend/cpu/host/host.hpp"
#include "driver/measure/work.hpp"
#include "ir/instr/lifetimes.hpp"
#include "ir/ops/control.hpp"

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
  using Numbers = std::set<std::size_t>;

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
      sites_.push_back(
          {{.name = "copy", .operators = {"copy"}, .main_operators = {"copy"}, .result = type}, loop});
      return {number, {0, 0, 0, 2 * copy->bytes, live}};
    }

    const auto& launch = *instruction.as<instr::Launch>();
    const graph::Node& fused = *launch.fused;
    numbers_[&fused] = sites_.size();
    sites_.push_back(
        {{.name = cpu::kernel_name(launch.typical_kernel()),
          .operators = ops::operators_in(fused),
          .main_operators = main_operators_in(fused),
          .origins = origins_in(fused),
          .operands = mapped(fused.operand_types(), [](const auto& type) { return to_string(type); }),
          .result = to_string(fused.result()->type())},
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
      Numbers read;
      for (const graph::Value* operand : node.operands()) read.merge(Numbers(producers_[operand]));
      if (const auto site = numbers_.find(&node); site != numbers_.end()) {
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
        producers_[results[i]].merge(Numbers(producers_[region->results()[i]]));
    }
  }

  instr::Program& program_;
  instr::Lifetimes lifetimes_;
  std::map<instr::Time, Dim> live_bytes_;
  std::vector<CallSite> sites_;
  std::size_t loops_ = 0;
  std::unordered_map<const graph::Node*, std::size_t> numbers_;
  std::unordered_map<const graph::Value*, Numbers> producers_;
};

}  // namespace

std::vector<CallSite> mark_call_sites(instr::Program& program, const graph::Function& function) {
  return Marker(program).mark(function);
}

}  // namespace ingot::measure
