#include "driver/targets/cpu_target.hpp"

#include "backend/cpu/algorithm.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "driver/targets/native_code.hpp"
#include "driver/targets/throughput.hpp"
#include "ir/ops/contraction/winograd.hpp"
#include "transform/passes.hpp"
#include "transform/quantize/activation_rounding.hpp"

namespace ingot::driver {

CpuTarget::CpuTarget(const Options& options)
    : processor_(cpu::target_named(options.target)),
      threads_(options.summary_threads),
      may_use_winograd_(!options.disable.contains("winograd")) {
  if (options.float_precision() == Precision::tf32)
    fail("precision tf32 needs cuda:sm_80 or later, and the target is {}", name());
  if (options.float_precision() == Precision::f16)
    fail("precision f16 needs a GPU target, and the target is {}", name());
  processor_.allows_bf16 = options.float_precision() == Precision::bf16;
  if (processor_.allows_bf16 && !cpu::has_dot(processor_, DType::bf16, DType::bf16)) {
    fail("precision bf16 needs a processor with {}, which the target {} lacks",
         processor_.architecture == cpu::Architecture::aarch64 ? "bf16" : "avx512bf16", name());
  }
  processor_.chooser = options.chooser_for(CpuTarget::tuning_name());
}

// The name includes the processor's model, because `cpu` means a different one on each machine that shares
// the records.
std::string CpuTarget::tuning_name() const {
  return records_name(name() == "cpu" ? "cpu:" + processor_.tuning : name(),
                      processor_.allows_bf16 ? Precision::bf16 : Precision::f32);
}

std::string CpuTarget::fingerprint() const {
  // A structured binding must name every field, so a new one cannot be left out of the fingerprint by
  // accident. The architecture and the dot-product instructions follow from the features, and the chooser
  // from the records.
  const auto& [name, architecture, features, tuning, vector_bytes, registers, has_fma, has_masks, by_lane,
               dots, level2_bytes, chooser, allows_bf16] = processor_;
  return fmt::format("{} [{}] {} {} {} {} {} {} {} {}", name, join(features), tuning, vector_bytes, registers,
                     has_fma, has_masks, by_lane, level2_bytes, allows_bf16);
}

PhaseSettings CpuTarget::phase_settings() const {
  const auto with_processor = [&](void (*pass)(graph::Function&, const cpu::Target&)) {
    return [pass, processor = processor_](graph::Function& function) { pass(function, processor); };
  };
  // Widening comes first, so that the other passes take products of narrow floats for products in f32.
  // Rounding to bf16 follows Winograd's algorithm, and takes the convolutions that remain. Packing is last,
  // so that it sees their final dtypes.
  std::vector<GraphPass> selection{{"widen", with_processor(cpu::widen_products)},
                                   {"winograd", with_processor(cpu::choose_winograd)}};
  if (processor_.allows_bf16)
    selection.push_back({"bf16", with_processor(cpu::multiply_in_bf16), Need::required});
  selection.push_back({"pack", with_processor(cpu::pack_contractions)});

  return {.keeps_whole = cpu::keeps_whole,
          .computes_on_integers = true,
          .rounds_operands = processor_.allows_bf16,
          .transposes_in_blocks = processor_.lanes(DType::f32) > 1,
          .extensions = {
              // Quantized weights must be packed before lowering expands their `dequantize`.
              {PhaseName::recognize,
               {{"decode-weights", cpu::pack_quantized_weights},
                {"block-products", std::bind_front(passes::form_block_products, true)}}},
              {PhaseName::select_algorithms, selection},
              // Predication copies nodes, so it follows packing, or each copy would pack its own weights.
              {PhaseName::clean_up, {{"predicate", passes::predicate}}},
              {PhaseName::fuse, {{"chain", with_processor(cpu::chain_kernels)}}},
          }};
}

loops::Kernel CpuTarget::schedule(const loops::Group& group) const {
  return cpu::schedule(group, processor_);
}

void CpuTarget::configure(instr::KernelVariant& variant, const loops::Group& /*group*/,
                          const loops::Kernel& kernel, KernelSink /*add_helper*/) const {
  // A single task always runs as the first worker, so it needs only that one's scratch memory.
  variant.workers = kernel.tasks == 1 ? 1 : instr::workers();
}

double CpuTarget::seconds(const graph::Node& node) const {
  constexpr double hertz = 2.5e9;
  const auto threads = static_cast<double>(threads_);
  const double lanes_per_second = hertz * processor_.lanes(DType::f32) * threads;
  // Narrow operands must be converted and packed, which costs a quarter of the speed of their dots.
  const double speedup =
      std::max(0.75 * loops::real(loops::dot_depth(node)), 1.0) / winograd_factors(node).operations;
  const Throughput throughput{.contraction_operations_per_second = lanes_per_second * 3 * speedup,
                              .other_operations_per_second = lanes_per_second / 2,
                              .bytes_per_second = 20e9 * threads,
                              .launch_seconds = 1e-6};
  return throughput.seconds(node);
}

// A transfer wakes a thread, whose core then fetches what another core wrote.
double CpuTarget::transfer_seconds(std::int64_t bytes) const {
  return 20e-6 + (static_cast<double>(bytes) / 20e9);
}

std::int64_t CpuTarget::weight_bytes(const graph::Node& node, std::int64_t bytes) const {
  return static_cast<std::int64_t>(static_cast<double>(bytes) * winograd_factors(node).weight_bytes);
}

// Integers save about a fortieth of a cycle for each multiplication, but it takes about a third of a cycle to
// quantize an input element or to rescale an output element. Without VNNI, integers save less than Winograd's
// algorithm does. On a microcontroller, the memory that they save matters more than speed.
bool CpuTarget::gains_from_integers(const graph::Node& contraction, std::int64_t bytes) const {
  constexpr std::int64_t least_products_per_element = 16;
  constexpr std::int64_t fewest_weights = 1024;
  const Shape& shape = contraction.operand(1)->shape();
  const auto* conv = contraction.as<ops::Conv>();
  // A depthwise convolution is bound by memory, so it gains from smaller elements alone.
  if (processor_.is_microcontroller() || (conv != nullptr && conv->is_depthwise(shape))) return true;
  const std::int64_t weights = product(shape).value();
  const std::int64_t channels = shape.end()[-2].value() * contraction.as<ops::Contraction>()->column_groups();
  return weights / std::max(channels, shape.back().value()) >= least_products_per_element &&
         (conv != nullptr || weights >= fewest_weights) &&
         cpu::is_faster_in_integers(processor_, contraction, bytes);
}

CpuTarget::WinogradFactors CpuTarget::winograd_factors(const graph::Node& node) const {
  const auto* conv = node.as<ops::Conv>();
  if (conv == nullptr || node.result()->dtype() != DType::f32 || !may_use_winograd_ ||
      !cpu::has_winograd_tiles(node))
    return {};
  const Shape& weights = node.operand(1)->shape();
  if (conv->is_depthwise(weights) || product(weights) == 0 || node.result()->type().elements() == 0)
    return {};
  const cpu::Algorithm algorithm = cpu::choose_algorithm(processor_, node, true);
  if (algorithm.tile.empty()) return {};

  const auto count = [](const Shape& shape) { return loops::real(product(shape).value()); };
  const double planes_per_tap = count(to_shape(ops::points_for(weights, algorithm.tile))) /
                                count(part(weights, 0, algorithm.tile.size()));
  constexpr double share_of_transforms = 0.25;
  return {
      .operations = std::min(1.0, (planes_per_tap / count(to_shape(algorithm.tile))) + share_of_transforms),
      .weight_bytes = algorithm.stores_planes ? planes_per_tap : 1};
}

ModuleCode CpuTarget::generate(const Routines& routines, const Options& options) const {
  if (processor_.pointer_bytes() != sizeof(std::int64_t))
    fail(
        "the target {} has no runtime to load a module; make a stand-alone library, with compile --emit "
        "static",
        name());
  return link_module(routines.all(), processor_, options);
}

std::string CpuTarget::list(const Routines& routines, Stage stage, const Options& options) const {
  if (stage == Stage::source)
    fail("only a GPU target has source; for a CPU, see the stages kernel, llvm and asm");
  return list_native_code(routines.all(), processor_, stage, options);
}

}  // namespace ingot::driver
