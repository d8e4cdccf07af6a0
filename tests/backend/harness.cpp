#include "harness.hpp"

#include <gmock/gmock.h>
#include <sys/mman.h>

#include <cmath>
#include <set>

#include "driver/pipeline.hpp"
#include "driver/targets/cpu_target.hpp"
#include "driver/targets/gpu_target.hpp"
#include "driver/targets/native_code.hpp"
#include "ir/graph/printer.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/generators.hpp"
#include "transform/passes.hpp"

namespace ingot::testing {
namespace {

/// Allocates memory between two guard pages. It ends as near to the second as its alignment allows.
std::shared_ptr<std::byte> guarded(std::size_t bytes, std::size_t alignment) {
  constexpr std::size_t page = 4096;
  const std::size_t size = ((bytes / page) + 3) * page;
  auto* base = static_cast<std::byte*>(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(base + page, size - (2 * page), PROT_READ | PROT_WRITE);
  std::memset(base + page, 0xff, size - (2 * page));
  return {base + ((size - page - bytes) / alignment * alignment), [=](std::byte*) { munmap(base, size); }};
}

/// A device's compiler is slow, so it gets one trial in this many.
constexpr int device_share = 12;
/// Other architectures get one in this many, since they share most of their schedules with SSE.
constexpr int foreign_share = 4;

const char* tested_device() { return std::getenv("INGOT_TEST_DEVICE"); }

std::vector<const char*> tested_targets() {
  if (tested_device() != nullptr) return {tested_device()};
  return {"x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64", "cortex-m4"};
}

/// Any CPU target, made to run on this machine. The passes and the schedules see the real target, and only
/// LLVM is told otherwise: it expands the vectors and the dot products that this machine lacks.
class EmulatedCpu final : public driver::CpuTarget {
 public:
  explicit EmulatedCpu(const cpu::Target& target) : CpuTarget(target), runnable_(target) {
    if (target.architecture != cpu::Architecture::x86_64) runnable_ = cpu::target_named("x86-64-v3");
    std::erase_if(runnable_.features, [](const std::string& feature) {
      return !contains(runtime::host_cpu().features, feature);
    });
  }

  driver::ModuleCode generate(const driver::Routines& routines,
                              const driver::Options& options) const override {
    return driver::link_module(joined(routines.kernels, routines.entry), runnable_, options);
  }

 private:
  cpu::Target runnable_;
};

/// Returns the optional features that give a target more dot-product instructions.
std::vector<std::string> extensions_of(const std::string& target) {
  if (target == "aarch64") return {"+dotprod", "+dotprod+bf16", "+dotprod+i8mm+bf16"};
  if (target == "x86-64-v4") return {"+avx512vnni+avx512bf16"};
  return {target == "x86-64-v3" ? "+avxvnni" : ""};
}

graph::Program one_function() {
  graph::Program program;
  program.functions.emplace_back();
  return program;
}

}  // namespace

Trial::Trial(cpu::Target target, std::uint64_t seed)
    : target_(std::move(target)),
      device_(gpu::target_named(target_.name)),
      random_(seed),
      program_(one_function()),
      builder_(*program_.main().body) {
  if (device_)
    device_->chooser = [this](const loops::Choice& choice) { return random_() % choice.candidates.size(); };
}

void Trial::allow_rounding() {
  using enum Precision;
  if (device_)
    device_->precision = one_of<Precision>({f32, f16, f16, bf16, device_->has_tensor_cores() ? tf32 : f32});
  if (!device_) vary_dots();
  target_.allows_bf16 = cpu::has_dot(target_, DType::bf16, DType::bf16);
}

void Trial::vary_dots() {
  if (device_ || between(0, 2) == 0) return;
  const cpu::Target extended = cpu::target_named(target_.name + one_of(extensions_of(target_.name)));
  target_.dots = extended.dots;
  target_.features = extended.features;
}

std::int64_t Trial::between(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(random_() % (high - low + 1));
}

std::int64_t Trial::awkward(std::int64_t most) {
  Integers extents{1,  1,  2,  3,  4,  5,  7,  8,  9,  13, 15,  16,  17,  23,  24,
                   31, 32, 33, 47, 48, 49, 63, 64, 65, 97, 127, 129, 257, 521, 1031};
  std::erase_if(extents, [&](std::int64_t extent) { return extent > most; });
  return one_of(extents);
}

Dim Trial::symbolic(std::int64_t extent) {
  const std::string name = fmt::format("n{}", dims_.size());
  dims_[name] = extent;
  return Dim::symbol(name);
}

Dim Trial::maybe_symbolic(std::int64_t extent) { return between(0, 3) == 0 ? symbolic(extent) : extent; }

Tensor Trial::random_tensor(DType dtype, const Integers& shape, std::int64_t low, std::int64_t high) {
  const Integers places = count_from(0, product(to_shape(shape)).value());
  if (is_float(dtype)) {
    return Tensor::of_reals(dtype, shape,
                            mapped(places, [&](std::int64_t) { return between(-9999, 9999) / 1e4; }));
  }
  return Tensor::of_integers(dtype, shape, mapped(places, [&](std::int64_t) { return between(low, high); }));
}

Term Trial::input(const Shape& shape, DType dtype, std::int64_t low, std::int64_t high) {
  const Integers extents =
      mapped(shape, [&](const Dim& dim) { return dim.is_symbol() ? dims_.at(dim.name()) : dim.value(); });
  inputs_.push_back(random_tensor(dtype, extents, low, high));
  return builder_.term(program_.main().add_input(fmt::format("x{}", inputs_.size()), {dtype, shape}));
}

Term Trial::input(Tensor value) {
  const Term term = input(value.type().shape, value.dtype());
  inputs_.back() = std::move(value);
  return term;
}

Term Trial::weight(const Integers& shape, DType dtype, std::int64_t low, std::int64_t high) {
  return ops::constant(builder_, random_tensor(dtype, shape, low, high));
}

void Trial::finish(const Terms& results) {
  builder_.yield(results);
  for (std::size_t i = 0; i < results.size(); ++i)
    program_.main().output_names.push_back(fmt::format("y{}", i));
}

runtime::Image Trial::compiled(const graph::Function& other) const {
  std::shared_ptr<const driver::Target> target = std::make_shared<EmulatedCpu>(target_);
  if (device_) target = std::make_shared<driver::GpuTarget>(*device_);
  return driver::compile(passes::specialize(other, {}), {{.verify = true}}, driver::Pipeline(target, {}));
}

std::vector<Tensor> Trial::run(const runtime::Module& module, const std::vector<Tensor>& arguments) {
  std::vector<std::shared_ptr<std::byte>> copies;
  const auto inputs = mapped(arguments, [&](const Tensor& tensor) {
    tensor.copy_to(copies.emplace_back(guarded(tensor.bytes(), size_of(tensor.dtype()))).get());
    return runtime::Input{tensor.dtype(), tensor.shape(), copies.back().get()};
  });
  std::vector<Tensor> outputs(module.signature().outputs.size());
  module.run(inputs, [&](std::size_t index, std::span<const std::int64_t> shape, std::size_t bytes) {
    const std::shared_ptr<std::byte> memory = guarded(bytes, 64);
    outputs[index] = Tensor(module.signature().outputs[index].dtype, {shape.begin(), shape.end()}, memory);
    return memory.get();
  });
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    EXPECT_TRUE(Tensor(arguments[i].dtype(), arguments[i].shape(), copies[i]) == arguments[i])
        << "an input was written";
  }
  for (const Tensor& output : outputs) {
    for (std::int64_t i = output.bytes(); i % 64 != 0; ++i)
      EXPECT_EQ(output.data()[i], std::byte{0xff}) << "an overrun";
  }
  return outputs;
}

DType Trial::product_dtype() const {
  if (!device_) return target_.allows_bf16 ? DType::bf16 : DType::f32;
  return device_->precision == Precision::tf32 ? DType::f16 : device_->storage();  // f16 has TF32's digits
}

void Trial::expect_containment(const runtime::Module& module, const std::vector<Reference>& wanted) {
  Integers candidates = count_from(0, std::ssize(inputs_));
  std::erase_if(candidates,
                [&](std::int64_t i) { return !is_float(inputs_[i].dtype()) || inputs_[i].elements() == 0; });
  if (candidates.empty()) return;
  const std::int64_t victim = one_of(candidates);
  const std::int64_t place = between(0, inputs_[victim].elements() - 1);
  const auto planted = [&](double poison) {
    std::vector<double> elements = inputs_[victim].reals();
    elements[place] = poison;
    std::vector<Tensor> inputs = inputs_;
    inputs[victim] = Tensor::of_reals(inputs_[victim].dtype(), inputs_[victim].shape(), elements);
    return inputs;
  };
  const auto poison = one_of<double>({std::nan(""), std::numeric_limits<double>::infinity(), 1e9});
  SCOPED_TRACE(fmt::format("with {} in element {} of x{}", poison, place, victim + 1));

  // No one value shows every dependence, since a cast or a comparison may swallow a NaN.
  std::vector<std::set<std::size_t>> dependent(wanted.size());
  for (const double probe : {poison, poison == 1e9 ? std::nan("") : 1e9}) {
    const std::vector<Tensor> disturbed = interpreter::run(program_.main(), planted(probe));
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (disturbed[i].type() != wanted[i].value().type()) return;
      const std::vector<double> before = wanted[i].value().reals();
      const std::vector<double> after = disturbed[i].reals();
      for (std::size_t j = 0; j < before.size(); ++j) {
        if (!are_same(before[j], after[j])) dependent[i].insert(j);
      }
    }
  }
  const std::vector<Tensor> got = run(module, planted(poison));
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (is_float(got[i].dtype())) EXPECT_TRUE(wanted[i].accepts(got[i], dependent[i])) << "in y" << i;
  }
}

void Trial::expect_agreement(const Terms& results) {
  finish(results);
  SCOPED_TRACE(
      graph::to_string(program_, {.elide_constants = true}) +
      join(mapped(dims_, [](const auto& dim) { return fmt::format("{} = {}", dim.first, dim.second); })));
  try {
    const std::vector<Reference> wanted = interpret(program_.main(), inputs_, product_dtype());
    const runtime::Module module(compiled(), between(1, 3));
    const std::vector<Tensor> got = run(module, inputs_);
    for (std::size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(wanted[i].accepts(got[i])) << "in y" << i;
    expect_containment(module, wanted);
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

void Trial::expect_failure(const Terms& results, const std::string& text) {
  finish(results);
  const auto fails = ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text));
  EXPECT_THAT([&] { interpreter::run(program_.main(), inputs_); }, fails);
  EXPECT_THAT([&] { run(runtime::Module(compiled(), 2), inputs_); }, fails);
}

void OnEachTarget::for_trials(int count, FunctionRef<void(Trial&)> body) {
  for_trials(count, (count + device_share - 1) / device_share, body);
}

void OnEachTarget::for_trials(int count, int on_device, FunctionRef<void(Trial&)> body) {
  cpu::Target target = cpu::target_named(tested_device() != nullptr ? "x86-64-v2" : GetParam());
  const std::int64_t own_cache_bytes = target.level2_bytes;
  target.name = GetParam();
  if (tested_device() != nullptr) count = on_device;
  if (tested_device() == nullptr && !target.name.starts_with("x86"))
    count = (count + foreign_share - 1) / foreign_share;
  if (const char* factor = std::getenv("INGOT_TRIALS")) count *= std::stoi(factor);
  for (int number = 0; number < count && !HasFailure(); ++number) {
    SCOPED_TRACE(fmt::format("trial {}", number));
    // A small cache makes small programs take blocks and chains, and every candidate must be right.
    std::mt19937_64 choices(number);
    target.level2_bytes = number % 2 == 0 ? 4 << 10 : own_cache_bytes;
    target.chooser = [&](const loops::Choice& choice) { return choices() % choice.candidates.size(); };
    Trial trial(target, (number * 64) + target.vector_bytes);
    body(trial);
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, OnEachTarget, ::testing::ValuesIn(tested_targets()),
                         [](const auto& target) {
                           const std::string name = target.param;
                           return name.substr(name.find_last_of("-:") + 1);
                         });

}  // namespace ingot::testing
