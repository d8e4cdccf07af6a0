#include "driver/kernel_scheduler.hpp"

#include <numeric>

#include "backend/cpu/host/host.hpp"
#include "backend/loops/variants.hpp"
#include "driver/index_checks.hpp"
#include "ir/ops/control.hpp"
#include "support/stopping.hpp"

namespace ingot::driver {
namespace {

/// Up to this many groups of one form keep kernels of their own, in which their literals are constants.
constexpr std::size_t most_specialized = 12;

/// Returns each literal as a constant if all the lists agree on it, and otherwise as a multiple of a new
/// symbol. The multiple and the symbol's range keep what is known about alignment and bounds.
std::vector<Dim> parameterize(const std::set<Integers>& lists) {
  std::vector<Dim> literals;
  for (std::size_t i = 0; i < lists.begin()->size(); ++i) {
    const Integers values = mapped(lists, [&](const Integers& list) { return list[i]; });
    const auto [low, high] = std::ranges::minmax(values);
    const std::int64_t step =
        std::reduce(values.begin(), values.end(), low, [](auto a, auto b) { return std::gcd(a, b); });
    literals.push_back(
        low == high ? low : Dim::symbol(fmt::format("#literal{}", i), Range{low / step, high / step}) * step);
  }
  return literals;
}

void substitute_in(instr::Launch& launch, const std::map<std::string, Dim>& values) {
  const auto update = [&](Dim& dim) {
    dim = substitute(dim, [&](const Atom& symbol) {
      const auto found = values.find(symbol.name);
      return found != values.end() ? std::optional(found->second) : std::nullopt;
    });
  };
  std::ranges::for_each(launch.symbols, update);
  update(launch.work);
  update(launch.scratch_bytes);
  for (instr::KernelVariant& variant : launch.variants) {
    update(variant.condition);
    update(variant.tasks);
    update(variant.workers);
    std::ranges::for_each(variant.contraction, update);
  }
}

}  // namespace

KernelScheduler::KernelScheduler(const graph::Function& function, const Pipeline& pipeline,
                                 const Options& options, std::vector<cpu::Routine>& kernels)
    : function_(function),
      pipeline_(pipeline),
      verifies_(options.verify),
      is_tuned_(options.chooser_for(pipeline.target->tuning_name()) != nullptr),
      kernels_(kernels) {
  for (const graph::Node* node : all_nodes(*function.body)) {
    if (node->as<ops::Fused>() == nullptr) continue;
    check_stop();
    const loops::GroupForm& form = forms_.try_emplace(node, *node->regions().front()).first->second;
    families_[form.text].literals.insert(form.literals);
  }
  for (auto& [text, family] : families_) {
    if (family.literals.size() > most_specialized) family.parameterized = parameterize(family.literals);
  }
}

instr::Launch KernelScheduler::schedule(const graph::Node& fused, std::vector<ops::StridedView> layouts) {
  check_stop();
  loops::GroupForm form = forms_.at(&fused);
  Family& family = families_.at(form.text);
  const bool is_merged = !family.parameterized.empty();
  std::string key = form.describe(layouts);
  if (!is_merged) key += to_string(form.literals);
  if (is_tuned_) key += to_string(form.symbols);
  const auto [entry, is_new] = family.scheduled.try_emplace(key);
  Scheduled& scheduled = entry->second;
  if (is_new || !pipeline_.reuses_schedules) {
    const graph::Block& body = *fused.regions().front();
    const auto merged = is_merged ? loops::with_literals(body, family.parameterized) : nullptr;
    scheduled = schedule_anew(is_merged ? *merged : body, std::move(layouts));
    scheduled.symbols = form.symbols;
  }

  std::map<std::string, Dim> values;
  for (std::size_t i = 0; i < form.symbols.size(); ++i) {
    if (scheduled.symbols[i] != form.symbols[i]) values.emplace(scheduled.symbols[i].name(), form.symbols[i]);
  }
  for (std::size_t i = 0; i < family.parameterized.size(); ++i) {
    for (const Monomial& term : family.parameterized[i].terms())
      values.emplace(term.factors.front()->name, form.literals[i] / term.coefficient);
  }
  instr::Launch launch = scheduled.launch;
  if (!values.empty()) substitute_in(launch, values);
  attribute(launch, fused, scheduled.checks);
  return launch;
}

KernelScheduler::Scheduled KernelScheduler::schedule_anew(const graph::Block& body,
                                                          std::vector<ops::StridedView> layouts) {
  Scheduled scheduled{.launch = {.arguments = body.arguments().size()}};
  loops::for_each_variant(
      loops::Group(body, std::move(layouts), pipeline_.target->processor()),
      [&](const loops::Group& variant, const Dim& condition) { add_variant(scheduled, variant, condition); });
  return scheduled;
}

void KernelScheduler::add_variant(Scheduled& scheduled, const loops::Group& group, const Dim& condition) {
  instr::Launch& launch = scheduled.launch;
  const loops::Kernel kernel = pipeline_.schedule(group);
  instr::KernelVariant variant{.condition = condition,
                               .kernel = intern(kernel.function),
                               .tasks = kernel.tasks,
                               .threads_per_task = kernel.function.threads,
                               .hindrance = std::string(kernel.hindrance)};
  for (const std::string& failure : kernel.function.failures) variant.failures.push_back({failure});
  for (const auto& [status, use] : kernel.index_checks) {
    // Statuses count from 1, since 0 means success.
    scheduled.checks.push_back(
        {.variant = launch.variants.size(),
         .failure = static_cast<std::size_t>(status) - 1,
         .from_end = std::distance(use.node->position(), use.node->block().nodes().end()),
         .operand = use.operand,
         .wraps = use.wraps});
  }
  pipeline_.target->configure(variant, group, kernel,
                              [&](const kernel::Function& helper) { return intern(helper); });

  // The variants share their operands, so memory is planned for the most demanding.
  if (launch.variants.empty()) {
    launch.symbols = kernel.symbols;
    launch.work = kernel.work;
    launch.scratch_bytes = kernel.scratch_bytes;
    launch.overwritable = kernel.overwritable;
  } else {
    invariant(kernel.symbols == launch.symbols, "the variants of a kernel take different symbols");
    launch.scratch_bytes = max(launch.scratch_bytes, kernel.scratch_bytes);
    std::erase_if(launch.overwritable,
                  [&](std::size_t argument) { return !contains(kernel.overwritable, argument); });
  }
  launch.variants.push_back(std::move(variant));
}

std::size_t KernelScheduler::intern(const kernel::Function& kernel) {
  const auto [entry, is_new] = kernels_by_text_.try_emplace(to_string(kernel), kernels_.size());
  if (is_new) {
    if (verifies_) verify(kernel);
    kernels_.push_back({cpu::kernel_name(entry->second), cpu::Routine::Role::kernel, kernel});
  }
  return entry->second;
}

void KernelScheduler::attribute(instr::Launch& launch, const graph::Node& fused,
                                const std::vector<BoundsCheck>& checks) const {
  launch.fused = &fused;
  launch.description = join(ops::operators_in(fused), " + ") + graph::describe(fused.origins);
  for (instr::KernelVariant& variant : launch.variants) {
    for (instr::Failure& failure : variant.failures) failure.message.insert(0, launch.description + ": ");
  }
  for (const BoundsCheck& check : checks) {
    const graph::Node& node = *std::prev(fused.regions().front()->nodes().end(), check.from_end);
    launch.variants[check.variant].failures[check.failure] = {
        .message = describe_check({&node, check.operand, check.wraps}, function_, &fused)
                       .encode(function_.input_names),
        .is_bad_index = true};
  }
}

}  // namespace ingot::driver
