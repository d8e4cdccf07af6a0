#include "frontend/tflite/variables.hpp"

#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::tflite {
namespace {

std::pair<std::string_view, std::string_view> key_of_handle(const Operation& handle) {
  const auto options = handle.options.as<schema::VarHandleOptions>();
  return {options.container(), options.shared_name()};
}

}  // namespace

Tensor initial_element(const TensorInfo& variable) {
  return Tensor::of_integers(variable.dtype, {}, {variable.dtype == DType::i8 ? variable.zero_point() : 0});
}

VariableSurvey::VariableSurvey(const Model& model) : model_(model) { visit(model.entry); }

const VariableSurvey::Writes& VariableSurvey::visit(std::int64_t index) {
  const auto [found, is_new] = writes_.try_emplace(index);
  Writes& writes = found->second;
  if (!is_new) return writes;

  const Subgraph& subgraph = model_.subgraphs[index];
  std::map<std::int64_t, std::size_t> handles;
  for (const Operation& operation : subgraph.operations) {
    for (const std::int64_t input : operation.inputs) {
      if (input == no_tensor || !subgraph.tensors[input].is_variable || contains(subgraph.inputs, input))
        continue;
      const TensorInfo& tensor = subgraph.tensors[input];
      if (tensors_.try_emplace(&tensor, entries_.size()).second) entries_.push_back({tensor.name, &tensor});
      writes.variables.insert(tensors_.at(&tensor));
    }
    if (operation.code == BuiltinOperator::VAR_HANDLE) {
      const auto [resource, is_first] = resources_.try_emplace(key_of_handle(operation), entries_.size());
      if (is_first) entries_.push_back({resource->first.second});
      for (const std::int64_t output : operation.outputs) handles[output] = resource->second;
    }
    if (operation.code == BuiltinOperator::ASSIGN_VARIABLE && operation.inputs.size() >= 2 &&
        operation.inputs[1] != no_tensor) {
      if (const auto handle = handles.find(operation.inputs[0]); handle != handles.end()) {
        writes.variables.insert(handle->second);
        entries_[handle->second].assigned.push_back(&subgraph.tensors[operation.inputs[1]]);
      } else {
        writes.has_unknown_handle = true;
      }
    }
    for (const std::int64_t callee : operation.callees) {
      const Writes& inner = visit(callee);
      if (operation.code == BuiltinOperator::CALL_ONCE) {
        if (!contains(initializers_, callee)) initializers_.push_back(callee);
        continue;
      }
      std::ranges::copy_if(inner.variables, std::inserter(writes.variables, writes.variables.end()),
                           [&](std::size_t number) { return entries_[number].tensor == nullptr; });
      writes.has_unknown_handle = writes.has_unknown_handle || inner.has_unknown_handle;
    }
  }
  return writes;
}

std::size_t VariableSurvey::number_of(const Operation& handle) const {
  return resources_.at(key_of_handle(handle));
}

std::optional<std::size_t> VariableSurvey::number_of(const TensorInfo& tensor) const {
  const auto found = tensors_.find(&tensor);
  return found != tensors_.end() ? std::optional(found->second) : std::nullopt;
}

std::set<std::size_t> VariableSurvey::written_by(const Integers& subgraphs) const {
  std::set<std::size_t> numbers;
  for (const std::int64_t subgraph : subgraphs) {
    const Writes& writes = writes_.at(subgraph);
    numbers.insert(writes.variables.begin(), writes.variables.end());
    if (!writes.has_unknown_handle) continue;
    for (const auto& [key, number] : resources_) numbers.insert(number);
  }
  return numbers;
}

Variables::Variables(const VariableSurvey& survey, graph::Builder& builder, Declare declare)
    : survey_(survey),
      builder_(builder),
      outermost_(builder.block()),
      declare_(std::move(declare)),
      values_(survey.entries().size()) {}

void Variables::start(std::size_t number, Term value, bool is_initialized) {
  values_[number] = value;
  if (!is_initialized) unassigned_.insert(number);
}

Term Variables::read(std::size_t number, const std::optional<Dim>& rows) {
  const VariableSurvey::Entry& entry = survey_.entries()[number];
  Term& value = values_[number];
  if (entry.tensor != nullptr && !value) {
    Shape shape = to_shape(entry.tensor->shape);
    if (rows && !shape.empty()) shape.front() = *rows;
    value = declare_(number, shape);
  }
  // A read in a loop or a branch is allowed, since it may run only after an assignment.
  if (!value || (unassigned_.contains(number) && !is_in_region()))
    fail("the variable {} has no initializer, and is read before it is assigned", quote(entry.name));
  return value;
}

void Variables::write(std::size_t number, Term value) {
  if (!values_[number] && is_in_region()) {
    fail("the variable {} has no initializer, so it cannot first be assigned in this loop or branch",
         quote(survey_.entries()[number].name));
  }
  unassigned_.erase(number);
  values_[number] = value;
}

void Variables::restart_tensors(const Integers& subgraphs) {
  for (const std::size_t number : survey_.written_by(subgraphs)) {
    const TensorInfo* tensor = survey_.entries()[number].tensor;
    if (tensor == nullptr) continue;
    values_[number] =
        ops::broadcast(ops::constant(builder_, initial_element(*tensor)), to_shape(tensor->shape));
  }
}

std::vector<std::size_t> Variables::carried_by(const Integers& subgraphs) const {
  std::vector<std::size_t> numbers;
  std::ranges::copy_if(survey_.written_by(subgraphs), std::back_inserter(numbers),
                       [&](std::size_t number) { return static_cast<bool>(values_[number]); });
  return numbers;
}

Terms Variables::pack(const Integers& subgraphs, Terms values) const {
  for (const std::size_t number : carried_by(subgraphs)) values.push_back(values_[number]);
  return values;
}

Terms Variables::unpack(const Integers& subgraphs, Terms values) {
  const std::vector<std::size_t> numbers = carried_by(subgraphs);
  const std::size_t others = values.size() - numbers.size();
  for (std::size_t i = 0; i < numbers.size(); ++i) values_[numbers[i]] = values[others + i];
  return part(values, 0, others);
}

}  // namespace ingot::tflite
