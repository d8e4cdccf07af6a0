// The `hoist-dims` pass: constant propagation of the symbols that only abbreviate a formula of the inputs'
// dims. Graph IR defines such a symbol with a `read_dim`, as if it depended on data. Once its definition is
// hoisted to the start of the run, the buffers that it sizes can move from the heap to the arena:
//
//   launch dims(out %a)  // max(m, n)         define s = max(m, n)
//   read s, in %a                        =>   launch dims(out %a)
//   allocate bind %b     // f32[s]            launch exp(in %x, out %b)
//   launch exp(in %x, out %b)
#include <set>

#include "ir/instr/passes.hpp"
#include "ir/ops/generators.hpp"

namespace ingot::instr {
namespace {

/// Returns the formula that a launch stores, if its kernel does nothing else.
std::optional<Dim> stored_formula(const Launch& launch) {
  const std::list<graph::Node>& nodes = launch.fused->regions().front()->nodes();
  const auto* dims = nodes.size() == 2 ? nodes.front().as<ops::Dims>() : nullptr;
  const bool is_scalar = dims != nullptr && dims->dtype == DType::i64 && dims->shape.empty();
  return is_scalar ? std::optional(dims->values.front()) : std::nullopt;
}

class DimHoister {
 public:
  explicit DimHoister(Program& program)
      : program_(program), early_symbols_(program.symbols.begin(), program.symbols.end()) {
    early_symbols_.insert(workers());
  }

  void run() {
    Block kept;
    for (Instruction& instruction : program_.body) {
      if (!hoist(instruction)) kept.push_back(std::move(instruction));
    }
    program_.body = std::move(kept);
    if (program_.layout.empty()) return;
    for (Buffer& buffer : program_.buffers) {
      if (buffer.kind == Buffer::Kind::heap &&
          std::ranges::all_of(buffer.type.shape, [&](const Dim& dim) { return is_early(dim); }))
        buffer.kind = Buffer::Kind::arena;
    }
    remove_arena_allocations(program_.body);
  }

 private:
  bool is_early(const Dim& dim) const {
    return std::ranges::all_of(symbols_of(dim),
                               [&](const Dim& symbol) { return early_symbols_.contains(symbol); });
  }

  /// Returns whether the instruction is a `Read` that has become a definition in the program's layout.
  bool hoist(const Instruction& instruction) {
    if (const auto* launch = instruction.as<Launch>()) {
      const Operand& result = instruction.operands[launch->arguments];
      if (const auto formula = stored_formula(*launch)) formulas_[result.buffer] = *formula;
    }
    const auto* read = instruction.as<Read>();
    const auto stored = read != nullptr ? formulas_.find(instruction.operands[0].buffer) : formulas_.end();
    if (stored == formulas_.end()) return false;
    const Dim& formula = stored->second;
    const Atom& bounds = *read->symbol.atom();
    if (!is_early(formula) || !surely_at_most(bounds.left, formula) || !surely_at_most(formula, bounds.right))
      return false;
    program_.layout.push_back({Define{{read->symbol}, {formula}}, {}, {}});
    early_symbols_.insert(read->symbol);
    return true;
  }

  void remove_arena_allocations(Block& block) const {
    std::erase_if(block, [&](const Instruction& instruction) {
      return instruction.as<Allocate>() != nullptr &&
             program_[instruction.operands[0].buffer].kind == Buffer::Kind::arena;
    });
    for (Instruction& instruction : block) {
      for (Block& inner : instruction.blocks) remove_arena_allocations(inner);
    }
  }

  Program& program_;
  /// The symbols whose values are known when a run starts.
  std::set<Dim, DimOrder> early_symbols_;
  std::unordered_map<BufferId, Dim> formulas_;
};

}  // namespace

void hoist_dims(Program& program) { DimHoister(program).run(); }

}  // namespace ingot::instr
