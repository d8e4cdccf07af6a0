// A carried output is simply kept, and is the next input. Where the model only appends to that input, it is
// kept in memory with room to spare, and the model writes nothing but the new part. Either memory is
// where the model runs.
#include <cstring>
#include <mutex>

#include "api/engine.hpp"
#include "api/internals.hpp"

namespace ingot {
namespace {

using runtime::Growth;

/// The value of an input, and the memory that it is in.
struct Held {
  Array::Shape shape;
  /// Longer along the axis of a growth, if there is room to append.
  Array memory;

  explicit Held(const Array& array) : shape(array.shape()), memory(array) {}
  bool has_room() const { return memory.shape() != shape; }
};

struct Link {
  std::size_t output;
  std::size_t input;
  /// Null unless the model can append to the input in place.
  const Growth* growth = nullptr;
};

bool can_feed(const Port& output, const Port& input) {
  const auto may_be_equal = [](const auto& left, const auto& right) {
    return left == right || std::holds_alternative<std::string>(left) ||
           std::holds_alternative<std::string>(right);
  };
  return output.dtype == input.dtype && std::ranges::equal(output.shape, input.shape, may_be_equal);
}

std::vector<Link> link(const Model& model, const std::map<std::string, std::string>& carry) {
  runtime::expect_tensors(Internals::unwrap(model).signature());
  std::vector<Link> links;
  for (const auto& [from, to] : carry) {
    Link link{api::find_output(model.outputs(), from), api::find_input(model.inputs(), to)};
    const Port& output = model.outputs()[link.output];
    const Port& input = model.inputs()[link.input];
    if (!can_feed(output, input)) {
      fail("output {} is {}, and cannot be carried to input {}, which is {}", quote(from), type_of(output),
           quote(to), type_of(input));
    }
    if (std::ranges::count(links, link.input, &Link::input) > 0)
      fail("two outputs are carried to input {}", quote(to));
    for (const Growth& growth : Internals::unwrap(model).signature().growths) {
      if (growth.input == link.input && growth.output == link.output) link.growth = &growth;
    }
    links.push_back(link);
  }
  return links;
}

}  // namespace

inline namespace v1 {

class Stateful::State {
 public:
  State(const Model& model, std::vector<Link> links)
      : model_(model), signature_(Internals::unwrap(model).signature()), links_(std::move(links)) {}

  /// Works on its own list of what is held, and the model writes only past the lengths in that, so nothing
  /// changes until the last line.
  NamedArrays run(const NamedArrays& given) {
    const std::scoped_lock lock(turn_);
    Inputs inputs = kept_;
    std::vector<Place> places(signature_.outputs.size());
    for (const auto& [name, array] : given) {
      const std::size_t index = api::find_input(model_.inputs(), name);
      inputs.insert_or_assign(index, Held(api::converted(model_.inputs()[index], array)));
      if (!array.place().is_host()) std::ranges::fill(places, array.place());
    }
    add_missing(inputs);
    Integers dims(signature_.symbols.size());
    runtime::bind_dims(signature_, as_arguments(inputs), dims, model_.place());
    for (const Link& link : links_) {
      places[link.output] = model_.place();
      if (link.growth != nullptr) make_room(inputs.at(link.input), *link.growth, dims);
    }

    const std::vector<Array> results = Internals::unwrap(model_).run(as_arguments(inputs), places);
    NamedArrays outputs;
    for (std::size_t i = 0; i < results.size(); ++i) outputs.emplace(signature_.outputs[i].name, results[i]);
    Inputs next;
    for (const auto& [output, input, growth] : links_) {
      Held held = growth != nullptr ? inputs.at(input) : Held(results[output]);
      if (growth != nullptr) held.shape[growth->axis] += value_of(growth->added, dims);
      next.emplace(input, std::move(held));
      outputs.erase(signature_.outputs[output].name);
    }
    kept_ = std::move(next);
    return outputs;
  }

  NamedArrays state() const {
    const std::scoped_lock lock(turn_);
    NamedArrays copies;
    for (const auto& [output, input, growth] : links_) {
      const auto held = kept_.find(input);
      if (held == kept_.end()) continue;
      copies[signature_.inputs[input].name] = copy_of(held->second, growth);
    }
    return copies;
  }

  void reset() {
    const std::scoped_lock lock(turn_);
    kept_.clear();
  }

 private:
  /// By position.
  using Inputs = std::map<std::size_t, Held>;

  static std::int64_t value_of(const runtime::Extent& dim, const Integers& dims) {
    const auto* symbol = std::get_if<runtime::SymbolIndex>(&dim);
    return symbol != nullptr ? dims[symbol->value] : std::get<std::int64_t>(dim);
  }

  static Array copy_of(const Held& held, const Growth* growth) {
    const Array memory = held.memory.to({});
    if (growth == nullptr) return Array::copy(memory.dtype(), memory.shape(), memory.bytes());
    return api::with_extent(memory, growth->axis, held.shape[growth->axis], held.shape[growth->axis]);
  }

  void add_missing(Inputs& inputs) const {
    std::vector<runtime::Input> given(signature_.inputs.size());
    for (const auto& [index, held] : inputs) given[index].shape = held.shape;
    for (std::size_t index = 0; index < signature_.inputs.size(); ++index) {
      if (inputs.contains(index)) continue;
      const auto link = std::ranges::find(links_, index, &Link::input);
      if (link == links_.end()) api::refuse_missing(model_.inputs()[index]);
      const runtime::Port& port = signature_.inputs[index];
      void* memory = nullptr;
      const Array zeros = Internals::allocate(
          port.dtype, runtime::initial_shape(signature_, index, link->output, given), memory);
      std::memset(memory, 0, zeros.bytes().size());
      inputs.emplace(index, zeros);
    }
  }

  /// Memory that has room is this object's own, since what a caller gives has none. Doubling makes the
  /// copies of a long sequence add up to a constant for each element.
  void make_room(Held& held, const Growth& growth, const Integers& dims) const {
    constexpr std::int64_t least_capacity = 16;
    const std::int64_t needed = held.shape[growth.axis] + value_of(growth.added, dims);
    if (held.has_room() && needed <= held.memory.shape()[growth.axis]) return;
    held.memory = api::with_extent(held.memory.to(model_.place()), growth.axis, held.shape[growth.axis],
                                   std::max(2 * needed, least_capacity));
  }

  std::vector<runtime::Input> as_arguments(const Inputs& inputs) const {
    std::vector<runtime::Input> arguments = mapped(inputs, [](const auto& input) {
      const Held& held = input.second;
      return runtime::Input{held.memory.dtype(), held.shape, Internals::data_of(held.memory), 0,
                            held.memory.place()};
    });
    for (const auto& [output, input, growth] : links_) {
      const Held& held = inputs.at(input);
      if (growth != nullptr && held.has_room()) arguments[input].capacity = held.memory.shape()[growth->axis];
    }
    return arguments;
  }

  Model model_;
  const runtime::Signature& signature_;
  std::vector<Link> links_;
  mutable std::mutex turn_;
  Inputs kept_;
};

Stateful Model::stateful(const std::map<std::string, std::string>& carry) const {
  return Stateful(std::make_unique<Stateful::State>(*this, link(*this, carry)));
}

Stateful::Stateful(std::unique_ptr<State> state) : state_(std::move(state)) {}
Stateful::Stateful(Stateful&& other) noexcept = default;
Stateful& Stateful::operator=(Stateful&& other) noexcept = default;
Stateful::~Stateful() = default;

NamedArrays Stateful::run(const NamedArrays& arrays) { return state_->run(arrays); }
NamedArrays Stateful::state() const { return state_->state(); }
void Stateful::reset() { state_->reset(); }

}  // namespace v1
}  // namespace ingot
