// The pass at fault is found by interpreting the function after each pass. Values cannot be matched across a
// pass, which may transpose, scale or remove them. So the node at fault is found by bisection: cut the
// function after a node, return all that is live there, and see whether that shorter function still goes
// wrong. Kernels are found in the same way, by cutting the fused function.
#include "driver/check.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "driver/call_signature.hpp"
#include "driver/pass_manager.hpp"
#include "driver/running.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/control.hpp"
#include "ir/ops/generators.hpp"
#include "transform/passes.hpp"

namespace ingot::driver {
namespace {

using graph::Function;
using graph::Node;
using graph::Value;
using Tensors = std::vector<Tensor>;
using Symptom = std::optional<std::string>;

template <class Number>
std::optional<std::string> compare_elements(const std::vector<Number>& actual,
                                            const std::vector<Number>& expected, const Integers& shape,
                                            FunctionRef<bool(Number, Number)> agree) {
  std::vector<std::int64_t> wrong;
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    if (!agree(actual[i], expected[i])) wrong.push_back(i);
  }
  if (wrong.empty()) return std::nullopt;
  return fmt::format("differs in {} of {} elements; at {} it is {}, and the interpreter gives {}",
                     wrong.size(), expected.size(), unflatten(wrong[0], to_shape(shape)), actual[wrong[0]],
                     expected[wrong[0]]);
}

Tensors run_compiled(runtime::Image image, const Tensors& inputs) {
  return run_on_tensors(runtime::Module(std::move(image)), mapped(inputs, std::mem_fn(&Tensor::dense)));
}

/// Truncates a function after `count` nodes. Its results become the tensors that are live at that point.
Function cut(Function function, std::size_t count) {
  graph::Block& body = *function.body;
  std::unordered_map<const Node*, std::size_t> positions;
  for (const Node& node : body.nodes()) positions.emplace(&node, positions.size());
  const auto is_later = [&](const graph::Use& use) {
    const auto position = positions.find(use.node);
    // A use within a region has no position.
    return position == positions.end() || position->second >= count;
  };

  std::vector<Value*> live;
  for (const Node& node : body.nodes()) {
    if (positions[&node] >= count || node.as<ops::Constant>() != nullptr) continue;
    for (Value* result : node.results()) {
      if (result->type().is_tensor() && std::ranges::any_of(result->uses(), is_later)) live.push_back(result);
    }
  }
  function.variables.clear();
  set_outputs(function, live);
  passes::eliminate_dead_code(function);
  return function;
}

/// Returns the position of a node such that the function goes wrong if it is cut after that node, but not if
/// it is cut before. `make` returns a fresh copy of the function.
std::size_t bisect(FunctionRef<Function()> make, FunctionRef<bool(Function)> goes_wrong) {
  std::size_t good = 0;
  std::size_t wrong = make().body->nodes().size() - 1;
  while (wrong - good > 1) {
    const std::size_t middle = (good + wrong) / 2;
    (goes_wrong(cut(make(), middle)) ? wrong : good) = middle;
  }
  return good;
}

/// The arguments of `check`, and the steps of its search.
struct Checker {
  FunctionRef<Function()> source;
  const Options& options;
  const Pipeline& pipeline;
  const Tensors& inputs;
  std::optional<double> tolerance;
  std::vector<GraphPass> all_passes = passes_of(pipeline.phases);

  std::optional<Difference> check() const {
    runtime::Image image = compile(source(), options, pipeline);
    runtime::check_runnable(image);
    const auto kernels = nlohmann::json::parse(image.contents().summary).at("kernels");

    options.report("interpreting");
    Function function = source();
    const CallSignature call(function);
    const Tensors expected = interpreter::run(function, inputs);
    const Symptom symptom =
        differs(function, expected, [&] { return run_compiled(std::move(image), inputs); });
    if (!symptom) return std::nullopt;

    for (std::size_t pass = 0; pass < all_passes.size(); ++pass) {
      options.report("checking passes", static_cast<std::int64_t>(pass), std::ssize(all_passes));
      run_passes({&all_passes[pass], 1}, function, options);
      if (differs(function, expected,
                  [&] { return interpreter::run(function, call.arguments(function, inputs)); })) {
        return blame_pass(*symptom, pass);
      }
    }
    return blame_kernel(*symptom, function, call.arguments(function, inputs), kernels);
  }

  /// Describes how the results of `compute` differ from `expected`. An error counts as a difference.
  Symptom differs(const Function& function, const Tensors& expected, FunctionRef<Tensors()> compute) const {
    try {
      const Tensors actual = compute();
      for (std::size_t i = 0; i < expected.size(); ++i) {
        if (const Symptom how = compare(actual.at(i), expected[i], tolerance)) {
          return fmt::format("output {} {}", quote(function.output_names[i]), *how);
        }
      }
      return std::nullopt;
    } catch (const Error& error) {
      return fmt::format("the compiled model fails: {}", error.what());
    }
  }

  Difference blame_pass(const std::string& symptom, std::size_t pass) const {
    options.report("finding the node");
    const std::size_t position = bisect(source, [&](Function function) {
      const CallSignature call(function);
      const auto transformed = [&] {
        run_passes(std::span(all_passes).first(pass + 1), function, options);
        return interpreter::run(function, call.arguments(function, inputs));
      };
      return differs(function, interpreter::run(function, inputs), transformed).has_value();
    });
    const Function function = source();
    const Node& node = *std::next(function.body->nodes().begin(), static_cast<std::ptrdiff_t>(position));
    return {.symptom = symptom,
            .pass = all_passes[pass].base_name(),
            .operators = std::string(node.op()->name()),
            .origins = node.origins};
  }

  Difference blame_kernel(const std::string& symptom, const Function& fused, const Tensors& arguments,
                          const nlohmann::json& kernels) const {
    Pipeline back_end = pipeline;
    std::erase_if(back_end.phases, [](const Phase& phase) { return phase.name != PhaseName::outline; });
    // Only the required passes run again, since a cut may turn a view into a result, which needs a kernel.
    std::erase_if(back_end.phases.front().passes,
                  [](const GraphPass& pass) { return pass.need == Need::optional; });
    Options quiet = options;
    quiet.verify = false;
    quiet.progress = nullptr;
    const auto fuse = [&] {
      Function function = source();
      run_passes(all_passes, function, options);
      return function;
    };
    options.report("finding the kernel");
    const std::size_t position = bisect(fuse, [&](Function function) {
      const Tensors expected = interpreter::run(function, arguments);
      const Function names{.output_names = function.output_names};
      return differs(names, expected,
                     [&] { return run_compiled(compile(std::move(function), quiet, back_end), arguments); })
          .has_value();
    });

    const auto first = fused.body->nodes().begin();
    const auto node = std::next(first, static_cast<std::ptrdiff_t>(position));
    const auto is_kernel = [](const Node& other) { return other.as<ops::Fused>() != nullptr; };
    if (!is_kernel(*node)) {
      return {.symptom = symptom, .operators = std::string(node->op()->name()), .origins = node->origins};
    }
    return {.symptom = symptom,
            .kernel = kernels.at(std::count_if(first, node, is_kernel)).at("name"),
            .operators = join(ops::operators_in(*node), " + "),
            .origins = node->origins};
  }
};

}  // namespace

double default_tolerance(DType dtype) {
  if (dtype == DType::f64) return 1e-9;
  return dtype == DType::f32 ? 1e-4 : 2e-2;
}

std::optional<std::string> compare(const Tensor& actual, const Tensor& expected,
                                   std::optional<double> tolerance) {
  if (actual.type() != expected.type()) {
    return fmt::format("is {}, and the interpreter gives {}", actual.type(), expected.type());
  }
  if (!is_float(expected.dtype())) {
    return compare_elements<std::int64_t>(actual.integers(), expected.integers(), expected.shape(),
                                          std::equal_to());
  }
  const std::vector<double> reference = expected.reals();
  double greatest = 0;
  for (const double value : reference) {
    if (std::isfinite(value)) greatest = std::max(greatest, std::abs(value));
  }
  const double margin = greatest * tolerance.value_or(default_tolerance(expected.dtype()));
  return compare_elements<double>(
      actual.reals(), reference, expected.shape(), [&](double left, double right) {
        return left == right || std::abs(left - right) <= margin || (std::isnan(left) && std::isnan(right));
      });
}

std::optional<Difference> check(FunctionRef<graph::Function()> source, const Options& options,
                                const Pipeline& pipeline, const std::vector<Tensor>& inputs,
                                std::optional<double> tolerance) {
  return Checker{source, options, pipeline, inputs, tolerance}.check();
}

}  // namespace ingot::driver
