// An alternative implementation of a fused group that contains a large matmul or convolution: cuBLAS or cuDNN
// computes the product, and helper kernels repack the weights and run the epilogue. The runtime's autotuner
// chooses between this and the group's own kernel.
//
// The code matches a group against the problems that cuBLAS and cuDNN solve. Each operand's index expression
// is traced back to a kernel argument, and must be affine there, so that an offset and strides describe it.
#include "backend/gpu/schedules.hpp"
#include "backend/gpu/vectors.hpp"
#include "backend/loops/product.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "runtime/contraction.hpp"

namespace ingot::gpu {
namespace {

using graph::Node;
using graph::Value;
/// The i64 fields of a struct in runtime/contraction.hpp, in order.
using Words = std::vector<Dim>;

template <class Struct>
Words zeros() {
  return Words(sizeof(Struct) / sizeof(std::int64_t), 0);
}

Words concatenated(std::initializer_list<Words> parts) {
  Words words;
  for (const Words& each : parts) words = joined(std::move(words), each);
  return words;
}

/// A strided view of a kernel argument.
struct View {
  std::int64_t argument;
  DType dtype;
  Dim offset;
  std::vector<Dim> strides;
};

/// Returns the view that `value[index]` reads as the symbols `axes` vary. Returns nothing unless the value
/// comes from an argument through movements and casts to f32 alone, with a fixed stride along each axis.
std::optional<View> view_of(const loops::Group& group, const Value* value, Index index, const Index& axes) {
  for (const Node* node = value->producer(); node != nullptr; node = value->producer()) {
    if (const auto* movement = node->as<ops::Movement>()) {
      const auto source = sole_source(*movement, index, node->operand_types());
      if (!source) return std::nullopt;
      index = *source;
    } else if (node->as<ops::Cast>() == nullptr || value->dtype() != DType::f32) {
      return std::nullopt;
    }
    value = node->operand(0);
  }
  const auto arguments = group.body().arguments();
  const std::int64_t argument = std::ranges::find(arguments, value) - arguments.begin();
  View view{argument, value->dtype(), offset_of(index, group.strides(argument))};
  for (const Dim& axis : axes) {
    const auto stride = axis.is_constant() ? 0 : stride_along(view.offset, axis);
    if (!stride || std::ranges::any_of(axes, [&](const Dim& other) {
          return !other.is_constant() && mentions(*stride, other);
        }))
      return std::nullopt;
    view.strides.push_back(*stride);
    view.offset = view.offset - *stride * axis;
  }
  return view;
}

bool is_dense(const Shape& shape, const std::vector<Dim>& strides) {
  const Index index = symbolic_index(shape);
  return offset_of(index, strides) == flatten(index, shape);
}

struct Problem {
  abi::Problem::Kind kind;
  std::array<View, 2> operands;
  /// The fields of an `abi::Matmul`, followed by those of an `abi::Convolution`.
  Words sizes;
};

/// Matches any contraction that indexes like a matmul, including a 1x1 convolution.
std::optional<Problem> as_matmul(const loops::Group& group, const Node& node) {
  const loops::Product gemm(node);
  if (gemm.groups != 1) return std::nullopt;
  const Shape sizes{product(gemm.batch), product(gemm.rows), gemm.columns, product(gemm.depth)};
  // The axes are 0 for the batch, 1 for rows (M), 2 for columns (N) and 3 for the reduction (K).
  const Index axes = symbolic_index(sizes);
  const Index index =
      concatenated({unflatten(axes[0], gemm.batch), unflatten(axes[1], gemm.rows), {axes[2]}});
  const ops::Summand summand =
      node.as<ops::Contraction>()->summand(index, unflatten(axes[3], gemm.depth), node.operand_types());
  const auto left = view_of(group, node.operand(0), summand.factors[0], {axes[0], axes[1], axes[3]});
  const auto right = view_of(group, node.operand(1), summand.factors[1], {axes[0], axes[3], axes[2]});
  const auto is_matrix = [](const std::optional<View>& view, const Dim& rows, const Dim& columns) {
    if (!view) return false;
    const Dim& row_stride = view->strides[1];
    const Dim& column_stride = view->strides[2];
    // A convolution's windows can overlap, but BLAS needs a leading dimension of at least a row or column.
    return ((column_stride == 1 || columns == 1) &&
            (rows == 1 || prove_at_most(columns, row_stride) != Proof::no)) ||
           ((row_stride == 1 || rows == 1) &&
            (columns == 1 || prove_at_most(rows, column_stride) != Proof::no));
  };
  if (!summand.conditions.empty() || !is_matrix(left, sizes[1], sizes[3]) ||
      !is_matrix(right, sizes[3], sizes[2]))
    return std::nullopt;
  return Problem{abi::Problem::Kind::matmul,
                 {*left, *right},
                 concatenated({sizes, left->strides, right->strides, zeros<abi::Convolution>()})};
}

std::optional<Problem> as_convolution(const loops::Group& group, const Node& node) {
  const auto* conv = node.as<ops::Conv>();
  const Shape& input = node.operand(0)->shape();
  const Shape& weights = node.operand(1)->shape();
  if (conv == nullptr || input.size() > 4 || conv->is_depthwise(weights)) return std::nullopt;
  const auto left = view_of(group, node.operand(0), symbolic_index(input), symbolic_index(input));
  const auto right = view_of(group, node.operand(1), symbolic_index(weights), symbolic_index(weights));
  if (!left || !right || !is_dense(input, left->strides)) return std::nullopt;

  // A 1-D convolution is treated as a 2-D one of height 1.
  const std::size_t axes = input.size() - 2;
  const auto height_and_width = [&](const Words& dims, std::size_t first, std::int64_t default_height) {
    return joined(Words(2 - axes, default_height), part(dims, first, first + axes));
  };
  const ops::Window& window = conv->window;
  return Problem{abi::Problem::Kind::convolution,
                 {*left, *right},
                 concatenated({zeros<abi::Matmul>(),
                               {input.front(), input.back(), conv->groups, weights.back()},
                               height_and_width(input, 1, 1),
                               height_and_width(weights, 0, 1),
                               height_and_width(node.result()->shape(), 1, 1),
                               height_and_width(to_shape(window.strides), 0, 1),
                               height_and_width(to_shape(window.dilations), 0, 1),
                               height_and_width(window.before, 0, 0),
                               height_and_width(window.after, 0, 0)})};
}

/// Builds the helper kernel that copies a convolution's weights with their last axis moved first.
loops::Kernel schedule_packer(const loops::Group& group, const Value* weights, DType dtype) {
  loops::Elements elements(group);
  const std::size_t rank = weights->shape().size();
  const Shape packed = joined({weights->shape().back()}, part(weights->shape(), 0, rank - 1));
  const kernel::Val memory = elements.scratch(dtype, product(packed));
  Vectors(packed, dtype).in_parallel(elements.code(), [&](const Index& index) {
    elements.code().store(memory, flatten(index, packed),
                          elements.at(weights, joined(part(index, 1, rank), {index.front()})));
  });
  return std::move(elements).finish();
}

/// Builds the helper kernel that runs the group's epilogue on the sums that the library left in scratch
/// memory.
loops::Kernel schedule_epilogue(const loops::Group& group, const Value* sums) {
  loops::Elements elements(group);
  const kernel::Val memory = elements.scratch(DType::f32, sums->type().elements());
  Vectors(sums->shape(), DType::f32).in_parallel(elements.code(), [&](const Index& index) {
    elements.pin(sums, elements.code().load(memory, flatten(index, sums->shape())));
    elements.store(index);
  });
  return std::move(elements).finish();
}

/// Whether a library can write the result directly: it must be the sums, dense, and in f32 or cast to
/// `dtype`.
bool is_just_sums(const loops::Group& group, const Value* sums, DType dtype) {
  const Value* result = group.result();
  const Node* last = result->producer();
  return (result == sums || (last->as<ops::Cast>() != nullptr && last->operand(0) == sums)) &&
         (result->dtype() == DType::f32 || result->dtype() == dtype) &&
         is_dense(result->shape(), group.result_strides());
}

}  // namespace

std::vector<Dim> describe_contraction(const loops::Group& group, const loops::Kernel& kernel,
                                      const Target& target,
                                      FunctionRef<std::size_t(const kernel::Function&)> add) {
  if (target.language != Target::Language::cuda || group.anchors().size() != 1) return {};
  const Node& node = *group.anchors().front();
  const Value* sums = node.result();
  const auto* contraction = node.as<ops::Contraction>();
  if (contraction == nullptr || contraction->widens || arithmetic_dtype(sums->dtype()) != DType::f32 ||
      group.root()->shape() != sums->shape() || !kernel.function.failures.empty())
    return {};
  const Dim multiplications = sums->type().elements() * product(contraction->domain(node.operand_types()));
  if (multiplications == 0) return {};

  std::optional<Problem> problem = as_matmul(group, node);
  if (!problem) problem = as_convolution(group, node);
  if (!problem || surely_at_most(multiplications, abi::fewest_multiplications(problem->kind) - 1)) return {};
  const auto& [left, right] = problem->operands;
  const DType dtype = left.dtype;
  if (right.dtype != dtype || !contains(std::array{DType::f32, DType::f16, DType::bf16}, dtype)) return {};

  const auto describe = [&](loops::Kernel helper) -> Words {
    invariant(helper.symbols == kernel.symbols && helper.function.threads == 1,
              "a helper kernel must take its main kernel's symbols, and have one thread for each task");
    const Dim bytes = std::exchange(helper.scratch_bytes, 0);
    return {static_cast<std::int64_t>(add(helper.function)), helper.tasks, count_workers(helper), bytes};
  };
  const bool has_packer = problem->kind == abi::Problem::Kind::convolution;
  const bool has_epilogue = !is_just_sums(group, sums, dtype);
  const TensorType& result = group.result()->type();
  const Index last = mapped(result.shape, [](const Dim& extent) { return extent - 1; });
  const auto number = [](auto enumerator) { return Dim(static_cast<std::int64_t>(enumerator)); };
  return concatenated(
      {{number(problem->kind), number(dtype), number(has_epilogue ? DType::f32 : result.dtype),
        number(dtype == DType::f32 && target.precision == Precision::tf32), multiplications},
       problem->sizes,
       {left.argument, left.offset * size_of(dtype), right.argument, right.offset * size_of(dtype)},
       {(offset_of(last, group.result_strides()) + 1) * size_of(result.dtype)},
       has_packer ? describe(schedule_packer(group, node.operand(1), dtype)) : zeros<abi::HelperKernel>(),
       has_epilogue ? describe(schedule_epilogue(group, sums)) : zeros<abi::HelperKernel>()});
}

}  // namespace ingot::gpu
