#include "frontend/decoder/weight_reader.hpp"

#include "ir/ops/blocks/decode_blocks.hpp"

namespace ingot::decoder {
namespace {

/// In a name, this stands for the number of each tensor of a stack.
constexpr char part_mark = '#';

std::string numbered(std::string name, std::int64_t number) {
  const std::size_t mark = name.find(part_mark);
  return mark != std::string::npos ? name.replace(mark, 1, std::to_string(number)) : name;
}

}  // namespace

bool WeightReader::is_stored(const std::string& name) const {
  const std::string first = numbered(name, 0);
  return checkpoint_.tensors.contains(first) || checkpoint_.other_tensors.contains(first);
}

checkpoint::Weight WeightReader::find(const std::string& name, const std::optional<Integers>& shape) {
  checkpoint::Weight weight{.is_stacked = name.find(part_mark) != std::string::npos};
  if (weight.is_stacked && (!shape || shape->empty() || shape->front() < 1))
    fail("the stack {} needs a shape, whose first dim counts its tensors", quote(name));
  const auto wanted = weight.is_stacked ? part(*shape, 1, shape->size()) : shape;
  for (std::int64_t number = 0; number < (weight.is_stacked ? shape->front() : 1); ++number) {
    const checkpoint::StoredTensor& tensor =
        weight.parts.emplace_back(checkpoint_.tensor(numbered(name, number)));
    if (wanted && tensor.shape != *wanted)
      fail("the tensor {} has the shape {}, but the model's settings call for {}", quote(tensor.name),
           to_string(tensor.shape), to_string(*wanted));
    ledger_.read.insert(tensor.name);
  }
  return weight;
}

const ops::BlockFormat* WeightReader::format_for(const checkpoint::StoredTensor& matrix,
                                                 std::int64_t least_bits) const {
  if (quantize_to_ == nullptr || !matrix.is_float()) return matrix.format;
  for (const ops::BlockFormat* format : {quantize_to_, ops::block_format_named("q8_0")}) {
    if (format->values.bits() >= least_bits && matrix.shape.back() % format->elements == 0) return format;
  }
  return matrix.format;
}

language::Value WeightReader::read(language::Arguments& arguments) {
  const Names names = take_names(arguments);
  const auto shape = arguments.take_optional("shape");
  const auto least_bits = arguments.take_optional("least_bits");
  const auto name = std::ranges::find_if(names, std::bind_front(&WeightReader::is_stored, this));
  if (name == names.end()) {
    fail("the model has no tensor {}",
         spell_alternatives(mapped(names, [](const std::string& other) { return numbered(other, 0); })));
  }

  checkpoint::Weight weight = find(*name, shape ? std::optional(arguments.constants(*shape)) : std::nullopt);
  const Integers stored = weight.parts.front().shape;
  if (stored.size() >= 2)
    weight.format = format_for(weight.parts.front(), least_bits ? arguments.constant(*least_bits) : 0);
  const checkpoint::Weight& first = weights_.try_emplace(*name, weight).first->second;
  if (first.format != weight.format)
    fail("the tensor {} is read with two values of least_bits", quote(*name));

  const graph::Term input = arguments.elaborator.input(*name, weight.type());
  if (weight.format == nullptr) return language::value_of(input);
  return language::value_of(ops::decode_blocks(input, *weight.format, stored.end()[-2], stored.back()));
}

language::Builtins WeightReader::functions() {
  const auto has = [this](language::Arguments& arguments) {
    return arguments.elaborator.boolean(has_key(checkpoint_.tensors, take_names(arguments)));
  };
  const auto ignore = [this](language::Arguments& arguments) {
    ledger_.ignore(take_names(arguments));
    return arguments.elaborator.tuple({});
  };
  return {{"weight", {std::bind_front(&WeightReader::read, this)}},
          {"has_weight", {has}},
          {"ignore_weights", {ignore}}};
}

void WeightReader::refuse_unread() const {
  const auto name_of = [](const auto& entry) { return entry.first; };
  const Names unread = ledger_.left_over(
      joined(mapped(checkpoint_.tensors, name_of), mapped(checkpoint_.other_tensors, name_of)));
  if (unread.empty()) return;
  fail("the architecture {} has no use for the {} {}, so this is some other model",
       quote(checkpoint_.architecture), unread.size() == 1 ? "tensor" : "tensors",
       spell_first_few(mapped(unread, quote)));
}

}  // namespace ingot::decoder
