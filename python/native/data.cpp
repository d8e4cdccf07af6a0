#include "data.hpp"

#include <nanobind/stl/string_view.h>

#include "runtime/fold.hpp"

namespace ingot::python {
namespace {

using runtime::Layer;
using Constructors = std::vector<DataConstructor>;

/// How Python represents the values of a type. Any value can also be given as a `Data`.
enum class Form : std::uint8_t { plain, list, option, tuple };

const DataConstructor* find(const Constructors& constructors, std::string_view name) {
  const auto found = std::ranges::find(constructors, name, &DataConstructor::name);
  return found != constructors.end() ? &*found : nullptr;
}

Form form_of(const DataTypes& types, const Port& port) {
  if (port.data_type.empty()) return Form::plain;
  const Constructors& all = types.at(port.data_type);
  if (all.size() == 1 && all[0].name == "Tuple") return Form::tuple;
  const auto fields_of = [&](std::string_view full, std::string_view empty) -> std::span<const Port> {
    const DataConstructor* with = find(all, full);
    const DataConstructor* without = find(all, empty);
    if (all.size() != 2 || with == nullptr || without == nullptr || !without->fields.empty()) return {};
    return with->fields;
  };
  if (const auto cell = fields_of("Cons", "Nil"); cell.size() == 2 && cell[1].data_type == port.data_type)
    return Form::list;
  const auto item = fields_of("Some", "None");
  if (item.size() != 1) return Form::plain;
  if (item[0].data_type.empty()) return Form::option;
  // A bare item must not look like the option that holds it.
  const Constructors& inner = types.at(item[0].data_type);
  return find(inner, "Some") == nullptr && find(inner, "None") == nullptr ? Form::option : Form::plain;
}

nb::object data_class() { return nb::module_::import_("ingot._data").attr("Data"); }

class FromPython {
 public:
  /// A Python value, or the tail of a list from the item `skipped` on.
  struct Node {
    nb::object object;
    std::size_t skipped = 0;
  };
  using Result = Data;

  FromPython(const DataTypes& types, std::vector<nb::object>& keepers) : types_(types), keepers_(keepers) {}

  Data tensor(const Node& node, const Port& port) {
    if (is_data(node.object) || node.object.is_none()) refuse_type(node.object, port);
    return from_python(node.object, port, keepers_.emplace_back());
  }

  Layer<Node> open(const Node& node, const Port& port) {
    const nb::object& object = node.object;
    const void* identity = node.skipped == 0 ? keepers_.emplace_back(object).ptr() : nullptr;
    const Form form = form_of(types_, port);
    if (is_data(object)) {
      const std::string_view name = constructor_of(object, port);
      const nb::object fields = object.attr("fields");
      if (!is_sequence(fields)) runtime::refuse_value(port, "has fields that are not a tuple");
      if (form != Form::option || name == "Some" || name == "None") return {identity, name, items_of(fields)};
    }
    if (object.is_none() && find(types_.at(port.data_type), "None") != nullptr) return {nullptr, "None", {}};
    if (form == Form::option) return {nullptr, "Some", {node}};
    if (form == Form::plain || !is_sequence(object)) refuse_type(object, port);
    if (form == Form::tuple) return {identity, "Tuple", items_of(object)};
    if (node.skipped >= nb::len(object)) return {nullptr, "Nil", {}};
    return {identity, "Cons", {{object[node.skipped]}, {object, node.skipped + 1}}};
  }

  static Data build(const DataConstructor& constructor, std::size_t /*number*/, std::span<Data> fields) {
    return Data(constructor.name, {fields.begin(), fields.end()});
  }

 private:
  bool is_data(nb::handle object) const { return object.type().is(data_class_); }
  static bool is_sequence(nb::handle object) {
    return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
  }

  [[noreturn]] static void refuse_type(nb::handle object, const Port& port) {
    refuse(port, std::string("is of type ") + nb::inst_name(object).c_str());
  }

  static std::vector<Node> items_of(nb::handle sequence) {
    std::vector<Node> items;
    for (const nb::handle item : sequence) items.push_back({nb::borrow(item)});
    return items;
  }

  std::string_view constructor_of(nb::handle data, const Port& port) {
    std::string_view name;
    if (!nb::try_cast(keepers_.emplace_back(data.attr("constructor")), name))
      runtime::refuse_value(port, "has a constructor that is not a string");
    return name;
  }

  const DataTypes& types_;
  std::vector<nb::object>& keepers_;
  nb::object data_class_ = data_class();
};

/// Until it becomes a field or the result, a list is a chain of pairs, so that tails can be shared.
class ToPython {
 public:
  using Node = const Data*;
  struct Result {
    nb::object object;
    bool is_chain = false;
  };

  explicit ToPython(const DataTypes& types) {
    for (const auto& [name, constructors] : types) {
      for (const DataConstructor& constructor : constructors)
        forms_[&constructor] = form_of(types, {.data_type = name});
    }
  }

  static Result tensor(Node data, const Port& /*port*/) { return {to_numpy(data->array())}; }

  static Layer<Node> open(Node data, const Port& /*port*/) {
    Layer<Node> layer{&data->fields(), data->constructor(), {}};
    for (const Data& field : data->fields()) layer.fields.push_back(&field);
    return layer;
  }

  Result build(const DataConstructor& constructor, std::size_t /*number*/, std::span<Result> fields) const {
    const Form form = forms_.at(&constructor);
    if (form == Form::list)
      return {fields.empty() ? nb::none() : nb::object(nb::make_tuple(finish(fields[0]), fields[1].object)),
              true};
    if (form == Form::option) return {fields.empty() ? nb::none() : finish(fields[0])};
    nb::list items;
    for (const Result& field : fields) items.append(finish(field));
    if (form == Form::tuple) return {nb::tuple(items)};
    return {data_class_(to_str(constructor.name), *items)};
  }

  static nb::object finish(const Result& result) {
    if (!result.is_chain) return result.object;
    nb::list items;
    for (nb::object pair = result.object; !pair.is_none(); pair = pair[1]) items.append(pair[0]);
    return items;
  }

 private:
  std::map<const DataConstructor*, Form> forms_;
  nb::object data_class_ = data_class();
};

}  // namespace

Data to_data(nb::handle object, const Model& model, const Port& port, std::vector<nb::object>& keepers) {
  return runtime::fold(model.data_types(), port, {nb::borrow(object)},
                       FromPython(model.data_types(), keepers));
}

nb::object from_data(const Data& data, const Model& model, const Port& port) {
  return ToPython::finish(runtime::fold(model.data_types(), port, &data, ToPython(model.data_types())));
}

}  // namespace ingot::python
