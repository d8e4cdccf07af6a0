#include "frontend/onnx/value.hpp"

namespace ingot::onnx {
namespace {

std::string describe(const Form& form) {
  return fmt::format("{} {}", form.is_optional ? "an optional" : "a",
                     form.is_sequence ? "sequence" : "tensor");
}

void expect(const Value& value, const Form& wanted) {
  const Form form = form_of(value);
  if (!value.is_given()) fail("it takes {} where one is left out", describe(wanted));
  if (form.is_sequence != wanted.is_sequence || (form.is_optional && !wanted.is_optional))
    fail("it takes {} where it has {}", describe(wanted), describe(form));
}

/// Returns a tensor's rank at run time, as an i64 scalar.
Term rank_at_run_time(graph::Builder& builder, const Value& value) {
  const Polymorphic* polymorphic = value.polymorphic();
  if (polymorphic == nullptr) return integer_of(builder, value.padded().rank());
  Term rank;
  for (const auto& [number, known] : polymorphic->cases) {
    const Term own = integer_of(builder, std::ssize(known.shape));
    rank = rank ? ops::select(polymorphic->selector->is(number), own, rank) : own;
  }
  return rank;
}

/// Returns a polymorphic value with a case for each of `ranks`, whose number is that rank.
Value with_run_time_rank(Term padded, Term rank, const Ranks& ranks) {
  Polymorphic polymorphic{padded,
                          std::make_shared<const Selector>(Selector{rank, {ranks.begin(), ranks.end()}})};
  for (const std::int64_t own : ranks)
    polymorphic.cases.emplace(own, Case{part(padded.shape(), padded.rank() - own, padded.rank())});
  return polymorphic;
}

}  // namespace

Term at_rank(Term x, std::int64_t rank) {
  return rank >= x.rank() ? ops::with_rank(x, rank)
                          : ops::reshape(x, part(x.shape(), x.rank() - rank, x.rank()));
}

Term Selector::is(std::size_t number) const {
  if (index.dtype() == DType::boolean) return number == 0 ? index : ops::bit_not(index);
  return ops::equal(index, integer_of(index.builder(), static_cast<std::int64_t>(number)));
}

Term Value::tensor() const {
  expect(*this, {});
  return std::get<Term>(contents);
}

const Sequence& Value::sequence() const {
  expect(*this, {.is_sequence = true});
  return std::get<Sequence>(contents);
}

Value unwrap(ops::FreshSymbols& symbols, Value value) {
  if (value.is_present)
    ops::guard(symbols, value.is_present, "an optional value is needed, but it is absent");
  value.is_present = {};
  return value;
}

std::vector<std::string> Form::part_names(std::string_view name) const {
  Names suffixes = is_sequence ? Names{".elements", ".shapes"} : Names{""};
  if (is_sequence && !is_external) suffixes.emplace_back(".offsets");
  if (ranks.size() > 1) suffixes.push_back(graph::rank_suffix);
  if (is_optional) suffixes.insert(suffixes.begin(), ".present");
  return mapped(suffixes, [&](std::string_view suffix) { return fmt::format("{}{}", name, suffix); });
}

Form form_of(const Value& value) {
  Form form{.is_optional = static_cast<bool>(value.is_present)};
  if (const auto* sequence = std::get_if<Sequence>(&value.contents)) {
    form.is_sequence = true;
    form.rank = sequence->rank();
  } else if (const Polymorphic* polymorphic = value.polymorphic()) {
    for (const auto& [number, known] : polymorphic->cases) form.ranks.insert(std::ssize(known.shape));
  } else if (value.is_given()) {
    form.ranks = {value.padded().rank()};
  }
  return form;
}

Form form_of(const TypeProto& type) {
  const bool has_rank = type.shape && type.shape->size() <= highest_rank;
  return {type.is_optional, type.is_sequence,
          has_rank ? std::optional(std::ssize(*type.shape)) : std::nullopt};
}

Terms take_apart(graph::Builder& builder, const Values& values, const Forms& forms) {
  Terms parts;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Value& value = values[i];
    expect(value, forms.at(i));
    if (forms[i].is_optional)
      parts.push_back(value.is_present ? value.is_present : ops::scalar_of(builder, 1, DType::boolean));
    if (const auto* sequence = std::get_if<Sequence>(&value.contents)) {
      const auto [elements, shapes, offsets] =
          sequence->packed(builder, forms[i].is_external ? 0 : forms[i].rank.value_or(0));
      parts.insert(parts.end(), {elements, shapes});
      if (!forms[i].is_external) parts.push_back(offsets);
    } else {
      const Ranks& ranks = forms[i].ranks;
      parts.push_back(ranks.empty() ? value.padded() : at_rank(value.padded(), *ranks.rbegin()));
      if (ranks.size() > 1) parts.push_back(rank_at_run_time(builder, value));
    }
  }
  return parts;
}

Values assemble(const Forms& forms, const Terms& parts) {
  std::size_t used = 0;
  const auto next = [&] { return parts.at(used++); };
  return mapped(forms, [&](const Form& form) {
    const Term is_present = form.is_optional ? next() : Term();
    Value value =
        form.is_sequence
            ? Value(Sequence(Sequence::Packed{next(), next(), form.is_external ? Term() : next()}, form.rank))
            : Value(next());
    if (form.ranks.size() > 1) value = with_run_time_rank(value.tensor(), next(), form.ranks);
    value.is_present = is_present;
    return value;
  });
}

}  // namespace ingot::onnx
