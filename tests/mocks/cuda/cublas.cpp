// cuBLASLt's matrix product, from its descriptors alone. Like the library, it suggests an algorithm that
// rounds its partial sums, unless that is ruled out.
#include <array>
#include <atomic>
#include <cstring>

#include "numbers.hpp"
#include "streams.hpp"

using namespace emulator;

namespace {

constexpr int invalid = 7;
constexpr int unsupported = 15;

/// Column-major.
struct Layout {
  Element element;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading;
  std::int32_t batch = 1;
  std::int64_t batch_stride = 0;

  std::int64_t at(std::int64_t matrix, std::int64_t row, std::int64_t column) const {
    return (matrix * batch_stride) + (column * leading) + row;
  }
  Numbers in(const void* memory) const {
    return {const_cast<void*>(memory), element, at(batch - 1, rows - 1, columns - 1) + 1};
  }
  /// Returns the rows and the columns as an operation sees them.
  std::pair<std::int64_t, std::int64_t> shape(bool transposed) const {
    return transposed ? std::pair(columns, rows) : std::pair(rows, columns);
  }
};

struct Operation {
  bool in_tf32;
  std::array<std::int32_t, 2> transposes{};
};

struct Preference {
  std::uint64_t workspace_bytes = 0;
  std::uint32_t reductions = 7;
  std::array<std::uint32_t, 4> alignments{256, 256, 256, 256};
};

struct alignas(8) Algorithm {
  std::array<std::uint32_t, 4> alignments;
  std::uint32_t workspace_bytes;
  int slowness;
  bool rounds_sums;
  std::array<char, 39> rest;
};

struct Suggestion {
  Algorithm algorithm;
  std::size_t workspace_bytes;
  int state;
  std::array<int, 5> rest;
};
static_assert(sizeof(Suggestion) == 96);

int assign(auto& field, const void* value, std::size_t bytes) {
  if (bytes != sizeof field) return invalid;
  std::memcpy(&field, value, bytes);
  return success;
}

int destroy(const auto* descriptor) {
  delete descriptor;
  return success;
}

bool is_product(const Operation& operation, const Layout& a, const Layout& b, const Layout& d) {
  const auto [rows, depth] = a.shape(operation.transposes[0] != 0);
  return b.shape(operation.transposes[1] != 0) == std::pair(depth, d.columns) && rows == d.rows &&
         a.batch == d.batch && b.batch == d.batch && a.element == b.element &&
         (d.element == a.element || d.element == Element::f32) &&
         (!operation.in_tf32 || a.element == Element::f32);
}

struct Product {
  Operation operation;
  Algorithm algorithm;
  std::array<Layout, 3> layouts;
  std::array<Numbers, 3> numbers;
  Numbers workspace;

  float factor(std::size_t which, std::int64_t matrix, std::int64_t row, std::int64_t column) const {
    if (operation.transposes[which] != 0) std::swap(row, column);
    const float value = numbers[which][layouts[which].at(matrix, row, column)];
    return operation.in_tf32 ? cut_to_tf32(value) : value;
  }

  Status operator()() const {
    tally("products");
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const std::int64_t alignment = algorithm.alignments[i];
      if (!numbers[i].is_usable(alignment) ||
          layouts[i].batch_stride * size_of(layouts[i].element) % alignment != 0)
        return launch_failed;
    }
    if (!prepare(numbers[0], numbers[1], numbers[2], workspace)) return launch_failed;
    const Layout& result = layouts[2];
    const std::int64_t depth = layouts[0].shape(operation.transposes[0] != 0).second;
    for (std::int64_t i = 0; i < result.batch * result.columns * result.rows; ++i) {
      const std::int64_t row = i % result.rows;
      const std::int64_t column = i / result.rows % result.columns;
      const std::int64_t matrix = i / result.rows / result.columns;
      float sum = 0;
      for (std::int64_t k = 0; k < depth; ++k)
        sum += factor(0, matrix, row, k) * factor(1, matrix, k, column);
      numbers[2].set(result.at(matrix, row, column), algorithm.rounds_sums ? rounded_to_bf16(sum) : sum);
    }
    return success;
  }
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

int cublasLtCreate(void** library) {
  return in_context(
      [&]() -> int { return check_outside_capture() == success ? give(library, &machine()) : 1; });
}
int cublasLtDestroy(void*) { return in_context(check_outside_capture); }

int cublasLtMatrixLayoutCreate(Layout** layout, int type, std::int64_t rows, std::int64_t columns,
                               std::int64_t leading) {
  const std::map<int, Element> elements{{0, Element::f32}, {2, Element::f16}, {14, Element::bf16}};
  if (!elements.contains(type) || rows < 1 || columns < 1 || leading < rows) return invalid;
  return give(layout, new Layout{elements.at(type), rows, columns, leading});
}
int cublasLtMatrixLayoutSetAttribute(Layout* layout, int attribute, const void* value, std::size_t bytes) {
  if (attribute == 5) return assign(layout->batch, value, bytes);
  return attribute == 6 ? assign(layout->batch_stride, value, bytes) : invalid;
}
int cublasLtMatrixLayoutDestroy(const Layout* layout) { return destroy(layout); }

int cublasLtMatmulDescCreate(Operation** operation, int arithmetic, int scales) {
  return (arithmetic == 68 || arithmetic == 77) && scales == 0
             ? give(operation, new Operation{arithmetic == 77})
             : invalid;
}
int cublasLtMatmulDescSetAttribute(Operation* operation, int attribute, const void* value,
                                   std::size_t bytes) {
  return attribute == 3 || attribute == 4 ? assign(operation->transposes[attribute - 3], value, bytes)
                                          : invalid;
}
int cublasLtMatmulDescDestroy(const Operation* operation) { return destroy(operation); }

int cublasLtMatmulPreferenceCreate(Preference** preference) { return give(preference, new Preference); }
int cublasLtMatmulPreferenceSetAttribute(Preference* preference, int attribute, const void* value,
                                         std::size_t bytes) {
  if (attribute == 1) return assign(preference->workspace_bytes, value, bytes);
  if (attribute == 3) return assign(preference->reductions, value, bytes);
  return attribute >= 5 && attribute <= 8 ? assign(preference->alignments[attribute - 5], value, bytes)
                                          : invalid;
}
int cublasLtMatmulPreferenceDestroy(const Preference* preference) { return destroy(preference); }

int cublasLtMatmulAlgoGetHeuristic(void*, const Operation* operation, const Layout* a, const Layout* b,
                                   const Layout*, const Layout* d, const Preference* preference, int room,
                                   Suggestion* suggestions, int* count) {
  return in_context([&]() -> int {
    if (room < 1 || !is_product(*operation, *a, *b, *d)) return invalid;
    if (has_quirk("refusing-libraries")) return unsupported;
    static std::atomic<bool> has_answered = false;
    if (has_quirk("forgetful-libraries") && has_answered.exchange(true)) room = 1;
    *count = 0;
    // The quickest of those that are exact is not the first.
    for (Algorithm algorithm :
         {Algorithm{.rounds_sums = true}, Algorithm{.workspace_bytes = 512, .slowness = 12},
          Algorithm{.workspace_bytes = 4096}, Algorithm{.slowness = 1}}) {
      algorithm.alignments = preference->alignments;
      if (*count < room && algorithm.workspace_bytes <= preference->workspace_bytes &&
          (!algorithm.rounds_sums || (preference->reductions & ~2U) != 0))
        suggestions[(*count)++] = {algorithm, algorithm.workspace_bytes, success};
    }
    return success;
  });
}

int cublasLtMatmul(void*, const Operation* operation, const float* scale, const void* a,
                   const Layout* a_layout, const void* b, const Layout* b_layout, const float* addend_scale,
                   const void*, const Layout*, void* d, const Layout* d_layout, const Algorithm* algorithm,
                   void* workspace, std::size_t workspace_bytes, void* stream) {
  return in_context([&]() -> int {
    if (!is_product(*operation, *a_layout, *b_layout, *d_layout) ||
        workspace_bytes < algorithm->workspace_bytes)
      return invalid;
    if (*scale != 1 || *addend_scale != 0) return unsupported;
    const Product product{*operation,
                          *algorithm,
                          {*a_layout, *b_layout, *d_layout},
                          {a_layout->in(a), b_layout->in(b), d_layout->in(d)},
                          {workspace, Element::f32, algorithm->workspace_bytes / 4}};
    return enqueue(stream, library_work(algorithm->slowness, product));
  });
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
