// TOSA's operators that compute no element: constants, shapes, movement, variables and control flow. A shape
// is a small vector of i64, which the builder folds to dims.
#include "frontend/lowerings/indexing/movement.hpp"
#include "frontend/tosa/node.hpp"
#include "ir/ops/irregular/accumulation.hpp"

namespace ingot::tosa {
namespace {

/// A quantized constant may be stored with the other signedness, so integers are cast to the declared dtype.
Term constant(Node& node) {
  const Term stored = ops::constant(node.builder(), node.tensor(node.has("value") ? "value" : "values"));
  const DType dtype = node.result_dtype();
  return is_integer(dtype) && is_integer(stored.dtype()) ? ops::cast(stored, dtype) : stored;
}

Term slice(Node& node) {
  const Term x = node[0];
  const Shape starts = node.dims(1, "start", x.rank());
  Shape sizes = node.dims(2, "size", x.rank());
  for (const std::int64_t axis : count_from(0, x.rank())) {
    if (sizes[axis] == -1) sizes[axis] = x.dim(axis) - starts[axis];
  }
  return ops::slice(x, starts, Index(x.rank(), 1), sizes);
}

Term pad(Node& node) {
  const Term x = node[0];
  const Shape pairs = node.dims(1, "padding", 2 * x.rank());
  // Side 0 is the padding before each axis, and side 1 is the padding after it.
  const auto side = [&](std::int64_t which) {
    return mapped(count_from(0, x.rank()), [&](std::int64_t axis) { return pairs[(2 * axis) + which]; });
  };
  return ops::pad(x, side(0), side(1), node.zero_point(2, "input_zp", x.dtype()));
}

Term transpose(Node& node) {
  const auto permutation = to_integers(node.dims(1, "perms"));
  if (!permutation) fail("its permutation is not a constant");
  return ops::transpose(node[0], *permutation);
}

/// Returns the rows of [batch, rows, channels] that a gather or scatter names, as [batch, indices, 1].
Term row_numbers(Node& node) {
  of_rank(node[0], 3);
  return unsqueeze(of_rank(node[1], 2), 2);
}

Term slice_shape(Node& node) {
  const Dim start = node.dims(1, "start", 1)[0];
  return ops::slice(of_rank(node[0], 1), 0, start, node.dims(2, "size", 1)[0]);
}

auto on_shapes(Dim (*function)(const Dim&, const Dim&), bool divides = false) {
  return [=](Node& node) {
    Shape left = node.dims(0, "first shape");
    const Shape right = node.dims(1, "second shape", left.size());
    for (std::size_t i = 0; i < left.size(); ++i) {
      if (divides) node.builder().require_at_most(1, right[i], "its divisor is not positive");
      left[i] = function(left[i], right[i]);
    }
    return vector_of(node.builder(), left);
  };
}

Term condition(Term x) {
  if (x.dtype() != DType::boolean) fail("its condition is {}", x.type());
  return as_scalar(x);
}

/// Marks the attributes as read and builds nothing, since the importer has already made each variable an
/// input.
Terms skip_declaration(Node& node) {
  for (const std::string_view name : {"name", "sym_name", "var_shape", "type", "initial_value"})
    node.has(name);
  return {};
}

Term& variable(Node& node) {
  const auto found = node.variables.find(node.text("name"));
  if (found == node.variables.end()) fail("nothing declares the variable {}", quote(node.text("name")));
  return found->second;
}

Terms write_variable(Node& node) {
  Term& held = variable(node);
  if (node[0].dtype() != held.dtype()) fail("it writes {} to a variable of {}", node[0].type(), held.type());
  held = ops::reshape(node[0], held.shape());
  return {};
}

/// Variables pass in and out of regions after the other values.
Terms with_variables(const Node& node, Terms values) {
  for (const auto& [name, value] : node.variables) values.push_back(value);
  return values;
}

/// Undoes `with_variables`: assigns the last of `values` to the variables, and returns the rest.
Terms pop_variables(Node& node, Terms values) {
  const std::size_t count = values.size() - node.variables.size();
  for (std::size_t next = count; auto& [name, value] : node.variables) value = values[next++];
  return part(values, 0, count);
}

Terms rest_of(const Terms& terms) { return part(terms, 1, terms.size()); }

/// A region without arguments captures values from the enclosing scope instead of taking the operands.
Terms cond_if(Node& node) {
  const Variables before = node.variables;
  const auto arm = [&](std::size_t region) {
    node.variables = before;
    const Terms arguments = node.argument_count(region) == 0 ? Terms() : rest_of(node.operands());
    return with_variables(node, node.apply(region, arguments));
  };
  return pop_variables(
      node, ops::branch(node.symbols, condition(node[0]), [&] { return arm(0); }, [&] { return arm(1); }));
}

/// Ingot's loop carries its condition, so that is built before the loop and at the end of its body.
Terms while_loop(Node& node) {
  const auto carried = [&](const Terms& state) {
    const Terms tested = node.apply(0, state);
    if (tested.size() != 1) fail("its condition gives {} values", tested.size());
    return with_variables(node, joined({condition(tested[0])}, state));
  };
  const auto state_of = [&](const Terms& all) { return rest_of(pop_variables(node, all)); };
  return state_of(ops::loop(
      node.symbols, dim_range.high, carried(node.operands()),
      [&](const Dim& /*iteration*/, const Terms& all) { return carried(node.apply(1, state_of(all))); }));
}

}  // namespace

Operators structure_operators() {
  constexpr bool divides = true;
  return {
      {"add_shape", on_shapes(operator+), Version::newer},
      {"concat", [](Node& node) { return ops::concat(node.operands(), node.axis()); }},
      {"concat_shape", [](Node& node) { return ops::concat(node.operands(), 0); }, Version::newer},
      {"cond_if", cond_if},
      {"const", constant},
      {"const_shape", constant},
      {"dim", [](Node& node) { return vector_of(node.builder(), {node[0].dim(node.axis())}); },
       Version::newer},
      {"div_ceil_shape", on_shapes(ceil_divide, divides), Version::newer},
      {"div_floor_shape", on_shapes(operator/, divides), Version::newer},
      {"gather",
       [](Node& node) { return ops::gather_points(node[0], row_numbers(node), 1, /*wraps=*/false); }},
      {"identity", [](Node& node) { return node[0]; }},
      {"max_shape", on_shapes(max), Version::newer},
      {"min_shape", on_shapes(min), Version::newer},
      {"mod_shape", on_shapes(operator%, divides), Version::newer},
      {"mul_shape", on_shapes(operator*), Version::newer},
      {"pad", pad},
      {"reshape", [](Node& node) { return reshape_inferring(node[0], node.dims(1, "new_shape")); }},
      {"reverse", [](Node& node) { return ops::reversed(node[0], node.axis()); }},
      {"scatter",
       [](Node& node) {
         return ops::scatter(node[0], row_numbers(node), node[2], 1, nullptr, /*wraps=*/false);
       }},
      {"slice", slice},
      {"slice_shape", slice_shape, Version::newer},
      {"sub_shape", on_shapes(operator-), Version::newer},
      {"tile", [](Node& node) { return tile(node[0], node.dims(1, "multiples", node[0].rank())); }},
      {"transpose", transpose},
      {"variable", skip_declaration},
      {"variable_read", variable},
      {"variable_write", write_variable},
      {"while_loop", while_loop},
  };
}

}  // namespace ingot::tosa
