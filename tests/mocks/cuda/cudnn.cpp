// cuDNN's backend interface for one convolution, from its descriptors alone. Like the library, its heuristic
// suggests engines that are inexact, and one that then refuses.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "numbers.hpp"
#include "streams.hpp"

using namespace emulator;

namespace {

constexpr int bad_parameter = 2000;
constexpr int not_supported = 3000;

enum Kind : std::uint8_t {
  function = 0,
  convolution = 1,
  engine = 2,
  configuration = 3,
  heuristic = 4,
  plan = 5,
  operation = 10,
  map = 13,
  graph = 15,
  pack = 16,
  tensor = 17
};
enum Type : std::uint8_t {
  handle = 0,
  data_type = 1,
  boolean = 2,
  integer = 3,
  real = 4,
  pointer = 6,
  mode = 7,
  heuristic_mode = 8,
  note = 11,
  function_mode = 14,
  descriptor = 15
};

/// The attributes that a descriptor must be given, and their types.
const std::map<int, Type>& schema_of(Kind kind) {
  static const std::map<Kind, std::map<int, Type>> schemas{
      {convolution,
       {{100, data_type},
        {101, mode},
        {102, integer},
        {103, integer},
        {104, integer},
        {105, integer},
        {106, integer}}},
      {function, {{0, function_mode}, {1, data_type}}},
      {map, {{750, descriptor}, {751, descriptor}, {753, descriptor}}},
      {engine, {}},
      {configuration, {}},
      {heuristic, {{200, heuristic_mode}, {201, descriptor}}},
      {plan, {{400, handle}, {401, descriptor}}},
      {operation,
       {{700, real},
        {701, real},
        {702, descriptor},
        {703, descriptor},
        {704, descriptor},
        {705, descriptor}}},
      {graph, {{800, handle}, {801, descriptor}}},
      {pack, {{1000, integer}, {1001, pointer}, {1003, pointer}}},
      {tensor,
       {{900, integer}, {901, data_type}, {902, integer}, {903, integer}, {906, integer}, {907, boolean}}}};
  return schemas.at(kind);
}

struct Engine {
  std::optional<int> note;
  bool refuses = false;
  std::int64_t workspace_bytes = 0;
};

constexpr int tensor_cores = 0;
constexpr std::array engines{Engine{.note = 2},
                             Engine{.note = 5},
                             Engine{.refuses = true},
                             Engine{.workspace_bytes = std::int64_t{1} << 40U},
                             Engine{.note = tensor_cores},
                             Engine{.note = 9, .workspace_bytes = 1024}};

using Words = std::vector<std::int64_t>;

struct Descriptor {
  Kind kind;
  bool is_final = false;
  std::map<int, Words> attributes;
  /// This is set in the descriptor of an engine or of its configuration.
  const Engine* engine = nullptr;
  const Descriptor* graph = nullptr;
  bool has_run = false;

  const Words& operator[](int attribute) const { return attributes.at(attribute); }
  const Descriptor& part(int attribute) const {
    return *std::bit_cast<const Descriptor*>((*this)[attribute][0]);
  }
};

struct Tensor {
  explicit Tensor(const Descriptor& from)
      : shape(from[902]),
        strides(from[903]),
        number(from[906][0]),
        alignment(from[900][0]),
        is_virtual(from[907][0] != 0),
        element(std::map<std::int64_t, Element>{{0, Element::f32}, {2, Element::f16}, {9, Element::bf16}}.at(
            from[901][0])) {}

  std::int64_t at(std::int64_t n, std::int64_t channel, std::int64_t y, std::int64_t x) const {
    return (n * strides[0]) + (channel * strides[1]) + (y * strides[2]) + (x * strides[3]);
  }
  bool is_channels_last() const {
    return shape.size() == 4 &&
           strides == Words{shape[1] * shape[2] * shape[3], 1, shape[1] * shape[3], shape[1]};
  }
  std::int64_t count() const { return shape[0] * strides[0]; }

  Words shape;
  Words strides;
  std::int64_t number;
  std::int64_t alignment;
  bool is_virtual;
  Element element;
};

struct Convolution {
  explicit Convolution(const Descriptor& from)
      : x(from.part(704)),
        w(from.part(703)),
        y(from.part(705)),
        window(from.part(702)),
        is_plain(from[700][0] == std::bit_cast<std::int32_t>(1.0F) && from[701][0] == 0) {}

  bool is_valid() const {
    if (!is_plain || window[100][0] != 0 || window[101][0] != 1 || window[106][0] != 2 ||
        !x.is_channels_last() || !w.is_channels_last() || !y.is_channels_last() || x.element != w.element)
      return false;
    for (const int axis : {0, 1}) {
      const std::int64_t reach = ((w.shape[axis + 2] - 1) * window[102].at(axis)) + 1;
      const std::int64_t padded = window[105].at(axis) + x.shape[axis + 2] + window[104].at(axis);
      if (y.shape[axis + 2] != ((padded - reach) / window[103].at(axis)) + 1) return false;
    }
    return x.shape[0] == y.shape[0] && w.shape[0] == y.shape[1] && x.shape[1] % w.shape[1] == 0 &&
           w.shape[0] % (x.shape[1] / w.shape[1]) == 0;
  }

  void compute(const Numbers& input, const Numbers& filters, const Numbers& result, const Engine& how) const {
    const auto read = [&](const Numbers& numbers, std::int64_t place) {
      return how.note == tensor_cores ? cut_to_tf32(numbers[place]) : numbers[place];
    };
    const Words& strides = window[103];
    const Words& dilations = window[102];
    const Words& before = window[105];
    const std::int64_t outputs_in_group = w.shape[0] / (x.shape[1] / w.shape[1]);
    for (std::int64_t i = 0; i < y.count(); ++i) {
      const auto digit = [&](int axis) { return i / y.strides[axis] % y.shape[axis]; };
      const std::int64_t image = digit(0);
      const std::int64_t output = digit(1);
      const std::int64_t first_channel = output / outputs_in_group * w.shape[1];
      float sum = 0;
      for (std::int64_t tap = 0; tap < w.shape[2] * w.shape[3]; ++tap) {
        const std::int64_t down = tap / w.shape[3];
        const std::int64_t across = tap % w.shape[3];
        const std::int64_t row = (digit(2) * strides[0]) + (down * dilations[0]) - before[0];
        const std::int64_t column = (digit(3) * strides[1]) + (across * dilations[1]) - before[1];
        if (row < 0 || row >= x.shape[2] || column < 0 || column >= x.shape[3]) continue;
        for (std::int64_t channel = 0; channel < w.shape[1]; ++channel)
          sum += read(input, x.at(image, first_channel + channel, row, column)) *
                 read(filters, w.at(output, channel, down, across));
      }
      result.set(i, how.note > tensor_cores && how.note <= 5 ? rounded_to_bf16(sum) : sum);
    }
  }

  Tensor x;
  Tensor w;
  Tensor y;
  Descriptor window;
  bool is_plain;
};

/// What a graph computes, if any engine takes it: a convolution in one dtype, or one whose f32 sums are
/// copied.
std::optional<Convolution> task_of(const Descriptor& operations) {
  Convolution task(operations.part(801));
  if (operations[801].size() > 1) {
    const auto& copy = *std::bit_cast<const Descriptor*>(operations[801][1]);
    const Tensor result(copy.part(753));
    if (copy.part(750)[0][0] != 21 || Tensor(copy.part(751)).number != task.y.number || !task.y.is_virtual ||
        task.y.element != Element::f32 || result.strides != task.y.strides || result.shape != task.y.shape)
      return std::nullopt;
    task.y = result;
  } else if (task.y.element != task.x.element) {
    return std::nullopt;
  }
  return task.x.is_virtual || task.w.is_virtual || task.y.is_virtual ? std::nullopt : std::optional(task);
}

struct Library {
  void* stream = nullptr;
};

/// Writes into a blank descriptor of the caller's.
int fill(Descriptor* blank, Kind kind, const Engine* chosen, const Descriptor* of_graph) {
  if (blank->kind != kind || blank->is_final) return bad_parameter;
  *blank = {.kind = kind, .is_final = true, .engine = chosen, .graph = of_graph};
  return success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

int cudnnCreate(Library** library) {
  return in_context([&]() -> int {
    tally("cuDNN handles");
    return check_outside_capture() == success ? give(library, new Library) : bad_parameter;
  });
}
int cudnnDestroy(const Library* library) {
  delete library;
  return in_context(check_outside_capture);
}
int cudnnSetStream(Library* library, void* stream) { return give(&library->stream, stream); }

int cudnnBackendCreateDescriptor(int kind, Descriptor** made) {
  return give(made, new Descriptor{static_cast<Kind>(kind)});
}
int cudnnBackendDestroyDescriptor(const Descriptor* made) {
  delete made;
  return success;
}

int cudnnBackendSetAttribute(Descriptor* to, int attribute, int type, std::int64_t count,
                             const char* values) {
  const auto& schema = schema_of(to->kind);
  if (to->is_final || !schema.contains(attribute) || schema.at(attribute) != type) return bad_parameter;
  const bool is_word = type == handle || type == integer || type == pointer || type == descriptor;
  const std::int64_t narrow_bytes = type == boolean ? 1 : 4;
  const std::int64_t bytes = is_word ? 8 : narrow_bytes;
  Words& words = to->attributes[attribute] = Words(count);
  for (std::int64_t i = 0; i < count; ++i) std::memcpy(&words[i], values + (i * bytes), bytes);
  return type != descriptor || to->part(attribute).is_final ? success : bad_parameter;
}

int cudnnBackendFinalize(Descriptor* made) {
  if (made->attributes.size() != schema_of(made->kind).size()) return bad_parameter;
  if (made->kind == operation && !Convolution(*made).is_valid()) return bad_parameter;
  if (made->kind == plan && (made->part(401).engine->refuses || has_quirk("refusing-libraries")))
    return not_supported;
  return give(&made->is_final, true);
}

int cudnnBackendGetAttribute(const Descriptor* from, int attribute, int type, std::int64_t room,
                             std::int64_t* count, void* values) {
  const auto is_asked = [&](Kind kind, int which, Type of) {
    return from->is_final && from->kind == kind && attribute == which && type == of &&
           (room > 0 || kind == heuristic);
  };
  auto* const blanks = static_cast<Descriptor**>(values);
  *count = 1;
  if (is_asked(plan, 402, integer))
    return give(static_cast<std::int64_t*>(values), from->part(401).engine->workspace_bytes);
  if (is_asked(configuration, 300, descriptor)) return fill(blanks[0], engine, from->engine, from->graph);
  if (is_asked(engine, 1303, note)) {
    const std::optional<int>& only = from->engine->note;
    return only ? give(static_cast<int*>(values), *only) : give(count, 0);
  }
  if (!is_asked(heuristic, 202, descriptor)) return bad_parameter;
  *count = task_of(from->part(201)) ? std::ssize(engines) : 0;
  for (std::int64_t i = 0; i < std::min(room, *count); ++i) {
    if (fill(blanks[i], configuration, &engines[i], &from->part(201)) != success) return bad_parameter;
  }
  return success;
}

int cudnnBackendExecute(const Library* library, Descriptor* chosen, const Descriptor* arguments) {
  return in_context([&]() -> int {
    if (chosen->kind != plan || arguments->kind != pack || !chosen->is_final || !arguments->is_final)
      return bad_parameter;
    // A first run loads its kernels.
    if (!std::exchange(chosen->has_run, true) && check_outside_capture() != success) return not_supported;
    const Engine& how = *chosen->part(401).engine;
    const Convolution task = task_of(*chosen->part(401).graph).value();
    const auto numbers_of = [&](const Tensor& each) {
      const Words& numbers = (*arguments)[1000];
      const std::int64_t address =
          (*arguments)[1001].at(std::ranges::find(numbers, each.number) - numbers.begin());
      return Numbers{std::bit_cast<void*>(address), each.element, each.count()};
    };
    const Numbers workspace{std::bit_cast<void*>((*arguments)[1003][0]), Element::f32,
                            how.workspace_bytes / 4};
    return enqueue(library->stream, library_work(0, [=, x = numbers_of(task.x), w = numbers_of(task.w),
                                                     y = numbers_of(task.y)] {
                     tally("convolutions");
                     if (!x.is_usable(task.x.alignment) || !w.is_usable(task.w.alignment) ||
                         !y.is_usable(task.y.alignment) || !prepare(x, w, y, workspace))
                       return launch_failed;
                     task.compute(x, w, y, how);
                     return success;
                   }));
  });
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
