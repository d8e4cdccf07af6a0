// Matrix products by cuBLASLt. Its matrices are column-major, so it is asked for the transpose of the
// product: its first operand is the transpose of our right one, and its second that of our left.
#include <bit>
#include <limits>

#include "runtime/cuda/cublas_api.hpp"
#include "runtime/cuda/library.hpp"
#include "runtime/errors.hpp"

namespace ingot::runtime::cuda {
namespace cublas {
namespace {

/// The workspace size that NVIDIA recommends for its largest devices.
constexpr std::uint64_t most_workspace_bytes = std::uint64_t{32} << 20U;
constexpr std::string_view describing = "describing a product";

void check(Status status, std::string_view action) {
  if (status != 0) throw Error(concat("cuBLASLt failed with status ", status, " in ", action));
}

/// Sets an attribute. `value` must have exactly the type that cuBLASLt documents for it.
void set(Api::Set function, const Owned& descriptor, int attribute, auto value) {
  check(function(descriptor.get(), attribute, &value, sizeof value), describing);
}

Element element_of(std::int64_t dtype) {
  switch (static_cast<DType>(dtype)) {
    case DType::f16: return f16;
    case DType::bf16: return bf16;
    default: return f32;
  }
}

struct Matrix {
  Owned layout;
  Transposition transposition;
};

/// Describes the transposes of a batch of our matrices to cuBLASLt.
Matrix transpose_of(Element element, std::int64_t batch, std::int64_t rows, std::int64_t columns,
                    const std::array<std::int64_t, 3>& strides) {
  const auto [between_matrices, between_rows, between_columns] = strides;
  const bool is_row_major = (columns == 1 || between_columns == 1) && (rows == 1 || between_rows >= columns);
  const bool is_column_major = (rows == 1 || between_rows == 1) && (columns == 1 || between_columns >= rows);
  if (!is_row_major && !is_column_major) throw Error("cuBLASLt needs row- or column-major matrices");
  if (batch > std::numeric_limits<std::int32_t>::max()) throw Error("cuBLASLt needs a batch size below 2^31");

  const auto layout = [&](std::int64_t length, std::int64_t lines, std::int64_t stride) {
    return create<check>(api()->destroy_layout, describing, api()->create_layout, element, length, lines,
                         std::max(stride, length));
  };
  Matrix matrix = is_row_major ? Matrix{layout(columns, rows, between_rows), plain}
                               : Matrix{layout(rows, columns, between_columns), transposed};
  if (batch > 1) {
    set(api()->set_layout, matrix.layout, batch_count, static_cast<std::int32_t>(batch));
    set(api()->set_layout, matrix.layout, batch_stride, between_matrices);
  }
  return matrix;
}

struct Product {
  Product(const abi::Problem& problem, const abi::Matmul& sizes)
      : first(transpose_of(element_of(problem.dtype), sizes.batch, sizes.depth, sizes.columns, sizes.right)),
        second(transpose_of(element_of(problem.dtype), sizes.batch, sizes.rows, sizes.depth, sizes.left)),
        result(transpose_of(element_of(problem.sums_dtype), sizes.batch, sizes.rows, sizes.columns,
                            {sizes.rows * sizes.columns, sizes.columns, 1})),
        operation(create<check>(api()->destroy_operation, describing, api()->create_operation,
                                problem.allows_tf32 != 0 ? in_tf32 : in_f32, f32)) {
    set(api()->set_operation, operation, first_transposition, first.transposition);
    set(api()->set_operation, operation, second_transposition, second.transposition);
  }

  Matrix first;
  Matrix second;
  Matrix result;
  Owned operation;
};

class ProductPlan final : public LibraryPlan {
 public:
  ProductPlan(Handle library, std::shared_ptr<const Product> product, const Suggestion& suggestion)
      : library_(library), product_(std::move(product)), suggestion_(suggestion) {}

  void run(Handle stream, Words addresses) override {
    // The addresses are the left operand (0), the right operand (1), the sums (2) and the workspace (3).
    const auto pointer = [&](std::size_t number) { return std::bit_cast<void*>(addresses[number]); };
    const float one = 1;
    const float zero = 0;
    const auto& [first, second, result, operation] = *product_;
    check(api()->multiply(library_, operation.get(), &one, pointer(1), first.layout.get(), pointer(0),
                          second.layout.get(), &zero, pointer(2), result.layout.get(), pointer(2),
                          result.layout.get(), &suggestion_.algorithm, pointer(3),
                          suggestion_.workspace_bytes, stream),
          "a product");
  }

 private:
  Handle library_;
  std::shared_ptr<const Product> product_;
  Suggestion suggestion_;
};

/// Returns the alignment that every matrix of the batch has, given that of the first.
std::uint32_t alignment_of_all(const abi::Problem& problem, std::int64_t alignment) {
  const abi::Matmul& sizes = problem.matmul;
  const auto bytes = [](std::int64_t dtype) { return element_of(dtype) == f32 ? 4 : 2; };
  if (sizes.batch > 1)
    alignment |= ((sizes.left[0] | sizes.right[0]) * bytes(problem.dtype)) |
                 (sizes.rows * sizes.columns * bytes(problem.sums_dtype));
  return static_cast<std::uint32_t>(alignment & -alignment);
}

class Cublas final : public Library {
 public:
  std::vector<Candidate> plan(const abi::Problem& problem, std::int64_t alignment,
                              std::size_t count) override {
    const auto product = std::make_shared<const Product>(problem, problem.matmul);
    const Owned preference = create<check>(api()->destroy_preference, describing, api()->create_preference);
    set(api()->set_preference, preference, workspace_limit, most_workspace_bytes);
    set(api()->set_preference, preference, reductions, reduces_in_f32);
    for (const int attribute : {first_alignment, second_alignment, addend_alignment, result_alignment})
      set(api()->set_preference, preference, attribute, alignment_of_all(problem, alignment));

    // Some suggestions are unusable, so asking for only `count` could give fewer than there are.
    std::vector<Suggestion> suggestions(most_candidates);
    int found = 0;
    const auto& [first, second, result, operation] = *product;
    check(api()->suggest(library_.get(), operation.get(), first.layout.get(), second.layout.get(),
                         result.layout.get(), result.layout.get(), preference.get(),
                         static_cast<int>(suggestions.size()), suggestions.data(), &found),
          "choosing an algorithm");
    std::vector<Candidate> candidates;
    for (const Suggestion& each : std::span(suggestions).first(found)) {
      if (each.status == 0 && candidates.size() < count)
        candidates.push_back(
            {std::make_unique<ProductPlan>(library_.get(), product, each), each.workspace_bytes});
    }
    return candidates;
  }

 private:
  Owned library_ = create<check>(api()->destroy, "starting", api()->create);
};

}  // namespace
}  // namespace cublas

std::unique_ptr<Library> open_cublas(Handle /*stream*/) {
  if (cublas::api() == nullptr) throw Error("this machine has no libcublasLt.so.12 or .13");
  return std::make_unique<cublas::Cublas>();
}

}  // namespace ingot::runtime::cuda
