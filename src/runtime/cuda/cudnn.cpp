// Convolutions by cuDNN. Its backend interface, unlike the older one, gives f32 sums of narrower operands,
// pads each side by its own amount, and says how each engine rounds.
#include "runtime/cuda/cudnn_api.hpp"
#include "runtime/cuda/library.hpp"
#include "runtime/errors.hpp"

namespace ingot::runtime::cuda {
namespace cudnn {
namespace {

using enum Attribute;

/// The unique ids of the input, the filters and the sums.
constexpr std::array<std::int64_t, 3> tensor_numbers{1, 2, 3};
constexpr std::int64_t virtual_number = 4;
/// The limit is large because some engines copy all three tensors to another layout.
constexpr std::size_t most_workspace_bytes = std::size_t{256} << 20U;

void check(Status status, std::string_view action) {
  if (status != 0) throw Error(concat("cuDNN failed with status ", status, " in ", action));
}

/// An attribute, and the value or the array of values to set it to.
struct Setting {
  template <class Value>
  Setting(Attribute attribute, Type type, const Value& value, std::int64_t count = 1)
      : attribute(attribute), type(type), values(&value), count(count) {}
  template <std::size_t size>
  Setting(Attribute attribute, const std::array<std::int64_t, size>& integers)
      : Setting(attribute, Type::integer, integers, size) {}

  Attribute attribute;
  Type type;
  const void* values;
  std::int64_t count;
};

Owned empty_descriptor(Kind kind) {
  Handle descriptor = nullptr;
  check(api()->create_descriptor(kind, &descriptor), "describing a convolution");
  return {descriptor, {api()->destroy_descriptor}};
}

Owned describe(Kind kind, std::initializer_list<Setting> settings) {
  Owned descriptor = empty_descriptor(kind);
  for (const auto& [attribute, type, values, count] : settings)
    check(api()->set(descriptor.get(), attribute, type, count, values), "describing a convolution");
  check(api()->finish(descriptor.get()), "planning a convolution");
  return descriptor;
}

/// Reads an attribute into `room`, and returns the part that was filled. To read descriptors, `room` must
/// hold blank ones.
template <class Value>
std::span<Value> get(Handle descriptor, Attribute attribute, Type type, std::span<Value> room) {
  std::int64_t count = 0;
  check(api()->get(descriptor, attribute, type, std::ssize(room), &count, room.data()),
        "planning a convolution");
  return room.first(std::min<std::size_t>(count, room.size()));
}

Element element_of(std::int64_t dtype) {
  switch (static_cast<DType>(dtype)) {
    case DType::f16: return Element::f16;
    case DType::bf16: return Element::bf16;
    default: return Element::f32;
  }
}

/// The descriptors of one convolution. They refer to each other, and its plans refer to them.
class Description {
 public:
  Description(Handle library, const abi::Problem& problem, std::int64_t alignment) : alignment_(alignment) {
    const std::vector<Handle> operations = operations_of(problem);
    Handle graph = add_descriptor(
        Kind::graph, {{graph_operations, Type::descriptor, operations[0], std::ssize(operations)},
                      {graph_library, Type::library, library}});
    Handle heuristic =
        add_descriptor(Kind::heuristic, {{heuristic_graph, Type::descriptor, graph},
                                         {heuristic_mode, Type::heuristic_mode, quick_heuristic}});
    // Fetch every result, since the engines that keep full f32 precision come after dozens that do not.
    std::int64_t count = 0;
    check(api()->get(heuristic, heuristic_results, Type::descriptor, 0, &count, nullptr),
          "planning a convolution");
    if (count == 0) return;
    while (std::ssize(configurations_) < count)
      configurations_.push_back(descriptors_.emplace_back(empty_descriptor(Kind::configuration)).get());
    configurations_.resize(
        get(heuristic, heuristic_results, Type::descriptor, std::span(configurations_)).size());
  }

  /// Returns the engines that may apply, with their settings, the most promising first.
  const std::vector<Handle>& configurations() const { return configurations_; }

  std::vector<Note> notes_on(Handle configuration) {
    Handle engine = descriptors_.emplace_back(empty_descriptor(Kind::engine)).get();
    get(configuration, configuration_engine, Type::descriptor, std::span(&engine, 1));
    constexpr std::size_t most_notes = 32;
    std::vector<Note> notes(most_notes);
    notes.resize(get(engine, engine_notes, Type::note, std::span(notes)).size());
    return notes;
  }

 private:
  Handle add_descriptor(Kind kind, std::initializer_list<Setting> settings) {
    return descriptors_.emplace_back(describe(kind, settings)).get();
  }

  /// Describes a channels-last tensor. cuDNN lists dims in NCHW order, whatever their order in memory.
  Handle tensor(std::int64_t number, std::int64_t dtype, std::int64_t count,
                const abi::Convolution::Pair& plane, std::int64_t channels) {
    const auto [height, width] = plane;
    const std::array<std::int64_t, 4> strides{height * width * channels, 1, width * channels, channels};
    return add_descriptor(Kind::tensor, {{tensor_element, Type::element, element_of(dtype)},
                                         {tensor_shape, std::array{count, channels, height, width}},
                                         {tensor_strides, strides},
                                         {tensor_number, Type::integer, number},
                                         {tensor_alignment, Type::integer, alignment_},
                                         {tensor_is_virtual, Type::boolean, number == virtual_number}});
  }

  /// Returns the operation graph. A convolution alone stores its operands' dtype. Wider sums need a second
  /// operation, an identity that copies them from a virtual tensor (one that is never in memory).
  std::vector<Handle> operations_of(const abi::Problem& problem) {
    const abi::Convolution& sizes = problem.convolution;
    const auto sums_numbered = [&](std::int64_t number) {
      return tensor(number, problem.sums_dtype, sizes.images, sizes.output, sizes.outputs);
    };
    const bool widens = problem.sums_dtype != problem.dtype;
    Handle sums = sums_numbered(widens ? virtual_number : tensor_numbers[2]);
    Handle input = tensor(tensor_numbers[0], problem.dtype, sizes.images, sizes.input, sizes.channels);
    // cuDNN infers the number of groups from the channel counts of the input and the filters.
    Handle filters =
        tensor(tensor_numbers[1], problem.dtype, sizes.outputs, sizes.window, sizes.channels / sizes.groups);
    Handle window =
        add_descriptor(Kind::convolution, {{convolution_arithmetic, Type::element, Element::f32},
                                           {convolution_mode, Type::convolution_mode, correlation},
                                           {convolution_axes, Type::integer, std::int64_t{2}},
                                           {convolution_before, sizes.before},
                                           {convolution_after, sizes.after},
                                           {convolution_dilations, sizes.dilations},
                                           {convolution_strides, sizes.strides}});
    Handle convolution = add_descriptor(Kind::operation, {{operation_input, Type::descriptor, input},
                                                          {operation_filters, Type::descriptor, filters},
                                                          {operation_result, Type::descriptor, sums},
                                                          {operation_convolution, Type::descriptor, window},
                                                          {operation_scale, Type::real, 1.0F},
                                                          {operation_addend_scale, Type::real, 0.0F}});
    if (!widens) return {convolution};
    Handle function = add_descriptor(Kind::function, {{function_mode, Type::function_mode, identity},
                                                      {function_arithmetic, Type::element, Element::f32}});
    return {convolution,
            add_descriptor(Kind::map, {{map_function, Type::descriptor, function},
                                       {map_input, Type::descriptor, sums},
                                       {map_result, Type::descriptor, sums_numbered(tensor_numbers[2])}})};
  }

  std::int64_t alignment_;
  std::vector<Owned> descriptors_;
  std::vector<Handle> configurations_;
};

bool is_acceptable(Note note, const abi::Problem& problem) {
  switch (note) {
    case Note::tensor_cores: return element_of(problem.dtype) != Element::f32 || problem.allows_tf32 != 0;
    case Note::narrows_inputs:
    case Note::narrows_sums:
    case Note::fourier:
    case Note::nondeterministic:
    case Note::winograd: return false;
    default: return true;
  }
}

class ConvolutionPlan final : public LibraryPlan {
 public:
  ConvolutionPlan(Handle library, std::shared_ptr<const Description> description, Handle configuration)
      : library_(library),
        description_(std::move(description)),
        plan_(describe(Kind::plan, {{plan_configuration, Type::descriptor, configuration},
                                    {plan_library, Type::library, library}})) {}

  std::size_t workspace_bytes() const {
    std::int64_t bytes = 0;
    get(plan_.get(), plan_workspace_bytes, Type::integer, std::span(&bytes, 1));
    return bytes;
  }

  void run(Handle /*stream*/, Words addresses) override {
    // Addresses 0 to 2 are the tensors, in the order of `tensor_numbers`, and address 3 is the workspace.
    const Owned arguments =
        describe(Kind::arguments, {{arguments_addresses, Type::address, addresses[0], tensor_numbers.size()},
                                   {arguments_numbers, tensor_numbers},
                                   {arguments_workspace, Type::address, addresses[3]}});
    check(api()->execute(library_, plan_.get(), arguments.get()), "a convolution");
  }

 private:
  Handle library_;
  std::shared_ptr<const Description> description_;
  Owned plan_;
};

class Cudnn final : public Library {
 public:
  explicit Cudnn(Handle stream) { check(api()->set_stream(library_.get(), stream), "starting"); }

  std::vector<Candidate> plan(const abi::Problem& problem, std::int64_t alignment,
                              std::size_t count) override {
    const auto description = std::make_shared<Description>(library_.get(), problem, alignment);
    const auto accepts = [&](Note note) { return is_acceptable(note, problem); };
    std::vector<Candidate> candidates;
    for (Handle configuration : description->configurations()) {
      if (candidates.size() == count) break;
      try {
        if (!std::ranges::all_of(description->notes_on(configuration), accepts)) continue;
        auto plan = std::make_unique<ConvolutionPlan>(library_.get(), description, configuration);
        if (const std::size_t bytes = plan->workspace_bytes(); bytes <= most_workspace_bytes)
          candidates.push_back({std::move(plan), bytes});
      } catch (const Error&) {
        continue;  // The heuristic suggests engines that then refuse.
      }
    }
    return candidates;
  }

 private:
  Owned library_ = create<check>(api()->destroy, "starting", api()->create);
};

}  // namespace
}  // namespace cudnn

std::unique_ptr<Library> open_cudnn(Handle stream) {
  if (cudnn::api() == nullptr) throw Error("this machine has no libcudnn.so.9, or no cuBLASLt for it");
  return std::make_unique<cudnn::Cudnn>(stream);
}

}  // namespace ingot::runtime::cuda
