#include "runtime/signature.hpp"

#include <array>

#include "runtime/abi.hpp"
#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

struct Element {
  std::string_view name;
  std::int64_t bytes;
};

/// The name and size of each dtype, indexed by DType, whose numbers start at 1.
constexpr auto elements = std::to_array<Element>({
    {"unknown", 0},        {"bool", 1},
    {"int8", 1},           {"int16", 2},
    {"int32", 4},          {"int64", 8},
    {"uint8", 1},          {"uint16", 2},
    {"uint32", 4},         {"uint64", 8},
    {"float16", 2},        {"bfloat16", 2},
    {"float32", 4},        {"float64", 8},
    {"float8_e4m3fn", 1},  {"float8_e4m3fnuz", 1},
    {"float8_e5m2", 1},    {"float8_e5m2fnuz", 1},
    {"float8_e8m0fnu", 1}, {"float6_e2m3fn", 1},
    {"float6_e3m2fn", 1},  {"float4_e2m1fn", 1},
    {"int4", 1},           {"uint4", 1},
    {"int2", 1},           {"uint2", 1},
});

const Element& element_of(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  return elements[index < elements.size() ? index : 0];
}

[[noreturn]] void refuse_shape(const Port& port, const Input& input, const std::string& reason) {
  refuse_value(port, concat("has shape ", describe(input.shape), reason));
}

bool fits(const Port& port, std::span<const std::int64_t> shape) {
  return std::ranges::equal(port.dims, shape, [](const Extent& dim, std::int64_t given) {
    const auto* constant = std::get_if<std::int64_t>(&dim);
    return constant == nullptr || *constant == given;
  });
}

/// Returns the first input that has a symbol among its dims.
const Port& input_that_binds(const Signature& signature, SymbolIndex symbol) {
  return *std::ranges::find_if(
      signature.inputs, [&](const Port& port) { return std::ranges::count(port.dims, Extent{symbol}) > 0; });
}

bool are_variables_well_formed(const Signature& signature) {
  std::size_t first_free_input = 0;
  for (const auto& [input, output, shape, bytes] : signature.variables) {
    if (input < first_free_input || input >= signature.inputs.size() || output >= signature.outputs.size() ||
        std::ranges::count(signature.variables, output, &Variable::output) > 1)
      return false;
    const Port& port = signature.inputs[input];
    const Port& next = signature.outputs[output];
    if (next.dtype != port.dtype || next.dims.size() != port.dims.size() ||
        (!shape.empty() && !fits(port, shape)) || size_in_bytes(port.dtype, shape) != std::ssize(bytes))
      return false;
    first_free_input = input + 1;
  }
  return signature.variables.empty() || signature.data_types.empty();
}

}  // namespace

void check_count(const Signature& signature, std::size_t inputs) {
  if (inputs != signature.inputs.size()) {
    const auto names =
        comma_separated(signature.inputs, [](const Port& port) { return concat("\"", port.name, "\""); });
    throw ArgumentError(concat("got ", inputs, inputs == 1 ? " input" : " inputs", "; the model takes ",
                               signature.inputs.size(), names.empty() ? "" : ": ", names));
  }
}

void check_input(const Signature& signature, const Port& port, const Input& input, Place place) {
  if (!input.place.is_host() && input.place != place) {
    refuse_value(port, concat("is on ", describe(input.place), ", and the model runs on ", describe(place)));
  }
  const auto expected = [&] { return concat("; the model takes ", describe(signature, port)); };
  if (input.dtype != port.dtype)
    refuse_value(port, concat("has dtype ", element_of(input.dtype).name, expected()));
  if (!fits(port, input.shape)) refuse_shape(port, input, expected());
  if (std::ranges::any_of(input.shape, [](std::int64_t dim) { return dim < 0 || dim > abi::largest_dim; })) {
    refuse_shape(port, input, concat("; a dim must be from 0 to ", abi::largest_dim));
  }

  const auto bytes = size_in_bytes(input.dtype, input.shape);
  if (!bytes) refuse_shape(port, input, ", whose size overflows");
  if (*bytes == 0) return;
  if (input.data == nullptr) refuse_value(port, "has no data");
  const auto alignment = static_cast<std::uintptr_t>(element_of(input.dtype).bytes);
  if ((reinterpret_cast<std::uintptr_t>(input.data) & (alignment - 1)) != 0) {
    refuse_value(port, concat("is not aligned to its elements of ", alignment, " bytes"));
  }
}

void expect_tensors(const Signature& signature) {
  if (signature.data_types.empty()) return;
  for (const auto& [port_kind, ports] :
       {std::pair("input", &signature.inputs), {"output", &signature.outputs}}) {
    for (const Port& port : *ports) {
      if (port.data_type.empty()) continue;
      throw ArgumentError(
          concat(port_kind, " \"", port.name, "\" is of the data type ", port.data_type,
                 ", and only tensors pass this way; call the model from Python, with Model::call "
                 "in C++ or with ingot_run_values in C"));
    }
  }
}

bool bind_dims(const Signature& signature, std::span<const Input> inputs, std::span<std::int64_t> values,
               Place place, std::string_view advice) {
  check_count(signature, inputs.size());
  bool all_agree = true;
  constexpr std::int64_t unbound = -1;
  std::ranges::fill(values, unbound);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Port& port = signature.inputs[index];
    const Input& input = inputs[index];
    if (!port.data_type.empty()) continue;
    check_input(signature, port, input, place);
    for (std::size_t axis = 0; axis < port.dims.size(); ++axis) {
      const auto* symbol = std::get_if<SymbolIndex>(&port.dims[axis]);
      if (symbol == nullptr) continue;
      std::int64_t& value = values[symbol->value];
      all_agree = all_agree && (value == unbound || value == input.shape[axis]);
      if (!all_agree && !signature.has_general_version) {
        const bool is_variable = std::ranges::count(signature.variables, index, &Variable::input) > 0;
        refuse_shape(
            port, input,
            concat("; the model takes ", describe(signature, port), ", and input \"",
                   input_that_binds(signature, *symbol).name, "\" has set ", signature.symbols[symbol->value],
                   " to ", value,
                   is_variable ? "; it is a variable, so reset the state before that dim changes" : advice));
      }
      value = input.shape[axis];
    }
  }
  return all_agree;
}

bool dims_agree(const Signature& signature, std::span<const Input> inputs, Place place) {
  std::vector<std::int64_t> values(signature.symbols.size());
  return bind_dims(signature, inputs, values, place);
}

std::vector<std::int64_t> initial_shape(const Signature& signature, std::size_t input, std::size_t output,
                                        std::span<const Input> others) {
  // Takes the largest matching extent, since the others may be broadcast to it.
  const auto largest_among = [&](const auto& matches) {
    std::optional<std::int64_t> largest;
    for (std::size_t index = 0; index < others.size(); ++index) {
      const std::vector<Extent>& dims = signature.inputs[index].dims;
      for (std::size_t axis = 0; axis < std::min(dims.size(), others[index].shape.size()); ++axis) {
        if (matches(dims[axis])) largest = std::max(largest.value_or(0), others[index].shape[axis]);
      }
    }
    return largest;
  };
  const std::vector<Extent>& next = signature.outputs[output].dims;
  std::vector<std::int64_t> shape;
  for (const Extent& dim : signature.inputs[input].dims) {
    const auto has_same_name = [&](const Extent& other) {
      return describe(signature, other) == describe(signature, dim);
    };
    const auto* constant = std::get_if<std::int64_t>(&dim);
    auto extent =
        constant != nullptr ? *constant : largest_among([&](const Extent& other) { return other == dim; });
    if (!extent && shape.size() < next.size() && has_same_name(next[shape.size()]))
      extent = largest_among(has_same_name);
    shape.push_back(extent.value_or(0));
  }
  return shape;
}

Signature without_ranks(Signature signature) {
  for (const std::size_t output : signature.ranked_outputs) {
    for (Extent& dim : signature.outputs[output].dims) dim.emplace<std::string>("?");
    signature.outputs.pop_back();
  }
  signature.ranked_outputs.clear();
  return signature;
}

std::span<const std::int64_t> shape_at_rank(std::span<const std::int64_t> padded, std::int64_t rank) {
  const std::int64_t dropped = std::ssize(padded) - rank;
  if (rank < 0 || dropped < 0 || std::ranges::count(padded.first(dropped), 1) != dropped)
    throw Error(concat("an output of shape ", describe(padded), " cannot have rank ", rank));
  return padded.last(rank);
}

bool is_well_formed(const Signature& signature) {
  const auto is_valid_dim = [&](const Extent& dim) {
    if (const auto* constant = std::get_if<std::int64_t>(&dim)) return *constant >= 0;
    const auto* symbol = std::get_if<SymbolIndex>(&dim);
    return symbol == nullptr || symbol->value < signature.symbols.size();
  };
  const auto is_valid = [&](const Port& port) {
    if (!port.data_type.empty()) return signature.data_types.contains(port.data_type) && port.dims.empty();
    return element_of(port.dtype).bytes > 0 && std::ranges::all_of(port.dims, is_valid_dim);
  };
  bool are_ports_valid = true;
  each_port(signature, [&](const Port& port) { are_ports_valid = are_ports_valid && is_valid(port); });
  if (!are_ports_valid) return false;

  for (const auto& [input, output, axis, added] : signature.growths) {
    if (input >= signature.inputs.size() || output >= signature.outputs.size() ||
        axis >= signature.inputs[input].dims.size() || !is_valid_dim(added) ||
        std::holds_alternative<std::string>(added)) {
      return false;
    }
  }

  for (const std::size_t output : signature.ranked_outputs) {
    if (output >= signature.outputs.size() ||
        output + signature.ranked_outputs.size() >= signature.outputs.size())
      return false;
  }
  if (!are_variables_well_formed(signature)) return false;

  std::vector<bool> bound(signature.symbols.size());
  for (const Port& port : signature.inputs) {
    for (const Extent& dim : port.dims) {
      if (std::holds_alternative<std::string>(dim)) return false;
      if (const auto* symbol = std::get_if<SymbolIndex>(&dim)) bound[symbol->value] = true;
    }
  }
  return std::find(bound.begin(), bound.end(), false) == bound.end();
}

std::optional<std::int64_t> size_in_bytes(DType dtype, std::span<const std::int64_t> shape) {
  std::int64_t bytes = element_of(dtype).bytes;
  bool overflows = false;
  bool empty = false;
  for (const std::int64_t dim : shape) {
    if (dim < 0) return std::nullopt;
    overflows |= __builtin_mul_overflow(bytes, dim, &bytes);
    empty |= dim == 0;
  }
  if (overflows && !empty) return std::nullopt;
  return bytes;
}

std::span<const std::byte> bytes_of(const Input& input) {
  return {static_cast<const std::byte*>(input.data),
          static_cast<std::size_t>(size_in_bytes(input.dtype, input.shape).value())};
}

std::string describe(DType dtype) { return std::string(element_of(dtype).name); }

std::string describe(const Signature& signature, const Extent& dim) {
  if (const auto* constant = std::get_if<std::int64_t>(&dim)) return std::to_string(*constant);
  if (const auto* symbol = std::get_if<SymbolIndex>(&dim)) return signature.symbols[symbol->value];
  return std::get<std::string>(dim);
}

std::string describe(const Signature& signature, const Port& port) {
  if (!port.data_type.empty()) return port.data_type;
  const auto dims = comma_separated(port.dims, [&](const Extent& dim) { return describe(signature, dim); });
  return concat(element_of(port.dtype).name, "[", dims, "]");
}

std::string describe(std::span<const std::int64_t> shape) { return concat("[", comma_separated(shape), "]"); }

std::string describe(Place place) {
  if (place.is_host()) return "the host";
  return concat(place.kind == Place::Kind::cuda ? "CUDA" : "OpenCL", " device ", place.number);
}

}  // namespace ingot::runtime
