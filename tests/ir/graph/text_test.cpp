#include "text.hpp"

#include <random>
#include <set>

#include "ir/graph/dot.hpp"
#include "ir/graph/printer.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"

namespace ingot::graph {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Returns a program that uses every operator. The lines for the elementwise functions are generated.
std::string every_operator() {
  std::string text = R"(ingot 1
data List { Nil, Cons(f32[?, 4], data(List)) }
function main(x: f32[n, 4], "a \"b\"": i64[], c: bool[], image: f32[1, h, 9, 4], v0: i64[n, 1], v: f32[4]) {
  symbol any: [*, *]
  symbol turn: [0, any - 1]
  require n % 2 == 0
  require h <= min(n * n, 99) / 2 - (n % h) * 3, "\x0a"
  w = constant(value = f32[2, 2, 2, 6] {0.1}) from ["first", "\xff"]
  d = dims(dtype = i32, shape = [2], values = [-n, max(n, 3)])
  i = iota(extent = n + 1)
  half = cast(x, to = f16)
  sliding = view(v, starts = [0], steps = [1, 1], shape = [3, 2])
  r = reshape(x, shape = [2, n, 2])
  t = transpose(x, permutation = [1, 0])
  b = broadcast(x, shape = [h, n, 4])
  s = slice(x, starts = [1, 3], steps = [2, -1], shape = [n / 2, 4])
  zero = constant(value = f32[] {-0})
  p = pad(x, zero, before = [1, 0], after = [h, -1])
  both = concat(x, x)
  whole = assemble(x, x, axis = 1)
  u = unpack(r, columns = 3)
  g = gather(x, d, axis = 1)
  along = gather_along(x, v0, axis = 1)
  points = gather_points(x, v0, batch_axes = 1)
  m = matmul(x, t)
  features = conv(image, w, strides = [2, 1], dilations = [1, 2], before = [1, 0], after = [0, 1], groups = 2)
  taps = constant(value = f32[4, 3, 1, 2] {0.5})
  sensitivities = constant(value = f32[2, 4] {1})
  tiled = winograd_conv(image, taps, sensitivities, strides = [1, 1], dilations = [2, 1], before = [2, 0], after = [2, 0], tile = [4, 1])
  most = max_pool(image, size = [2, 2], strides = [2, 2], dilations = [1, 1], before = [0, 0], after = [0, 0])
  all = sum_pool(image, size = [1, 3], strides = [1, 1], dilations = [1, 1], before = [0, 1], after = [0, 1])
  r1 = reduce_sum(x, axes = [0])
  r2 = reduce_product(x, axes = [1])
  r3 = reduce_max(x, axes = [0, 1])
  r4 = reduce_min(x)
  require = softmax(x, axis = 1)
  from = layer_norm(x, axis = 1, epsilon = 1e-12)
  symbol = batch_norm(x, v, v, v, v, axis = 1)
  return: f32[n, 4] = gelu(x, by_tanh = true)
  steady = rms_norm(x, axis = 1, epsilon = 1e-6)
  gated = silu(x)
  seen = constant(value = bool[1, 1] {true})
  bias = constant(value = f32[1, 1] {0})
  attended = attention(x, x, x, seen, bias, scale = 0.5, fill = -inf, causal = true, zeroes_empty_rows = true)
  heads = reshape(x, shape = [n, 2, 2])
  local = causal_attention(heads, heads, heads, scale = 0.5, window = 3, softcap = 30)
  pages = constant(value = f16[1, 2, 1152] {0})
  table = constant(value = i32[1, 1] {0})
  first = constant(value = i32[] {0})
  places = broadcast(first, shape = [n])
  cached = write_cache(pages, places, places, table, heads, heads)
  partials = attend_pages(heads, places, places, table, cached, scale = 0.5, window = 3, width = 2, splits = 4)
  merged = merge_splits(partials, places, window = 3, width = 2)
  bits = bitcast(x, from = f32, to = i32)
  longer = append(x, x, axis = 0, start = n)
  code = constant(value = i8[] {3})
  codes = quantize(x, zero, code)
  reals = dequantize(codes, zero, code)
  recoded = requantize(reals, zero, code, to = i8, low = -5, high = 9, rounding = "away")
  panels = constant(value = u8[1, 1, 288] {7})
  unblocked = decode_blocks(panels, format = "q4_0", rows = 3, depth = 20)
  filter = decode_blocks(panels, format = "q4_0", rows = 3, depth = 27, filter = [3, 3, 3])
  rounded_blocks = round_blocks(unblocked)
  encoded = encode_activations(unblocked)
  by_blocks = block_product(encoded, panels, format = "q4_0", rows = 3, depth = 20)
  codes_across = transpose(codes, permutation = [1, 0])
  sums = matmul(codes, codes_across, widens = true)
  order = argsort(x, axis = 1, count = 4, descending = true)
  truths = less(v, v)
  found = find_true(truths, count = h)
  c1 = cumulative_sum(x, axis = 1)
  c2 = cumulative_product(x)
  c3 = cumulative_log_sum_exp(x)
  s1 = scatter(x, order, x, axis = 1)
  s2 = scatter_sum(x, order, x, axis = 1)
  s3 = scatter_product(x, order, x, axis = 1)
  s4 = scatter_max(x, order, x, axis = 1)
  s5 = scatter_min(x, order, x, axis = 1)
  candidates = broadcast(order, shape = [h, n, 4])
  kept = suppress(b, candidates, zero, "a \"b\"")
  images = iota(extent = n)
  crops = align_boxes(image, x, images, size = [2, 3], samples = 2)
  volume = determinant(m)
  signals = reshape(x, shape = [n, 2, 2])
  spectra = fourier(signals, bins = 2, inverse = true)
  key = random_key(repeatable = true)
  subkey = fold_in(key, key)
  moded = if_training(x, x)
  tracked = track_statistic(x, m, m, momentum = 0.9)
  detached = stop_gradient(x)
  chosen = if(c, joins = [rows]) { yield x } { yield both }
  read_dim("a \"b\"", symbol = any)
  go, last = loop(c, x, count = any, turn = turn) (on: bool[], state: f32[n, 4]) { yield on, state }
  nil = construct(type = data(List), constructor = "Nil")
  list = construct(x, nil, type = data(List), constructor = "Cons")
  head = match(list, opened = [held], joins = [either]) { yield x } (item: f32[held, 4], rest: data(List)) { yield item }
  forever = closure(types = [fn(f32[?, 4]) -> (f32[?, 4])], recursive = true, opened = [given])
      (self: fn(f32[?, 4]) -> (f32[?, 4]), argument: f32[given, 4]) {
    again = call(self, argument, opened = [returned])
    yield again
  }
  called = call(forever, x, opened = [got])
  cell = reference(list, content = data(List))
  write(cell, nil)
  latest = read(cell)
  f = fused(x) (inner: f32[n, 4]) {
    pairs = reshape(inner, shape = [n / 2, 8])
    yield pairs
  }
)";
  for (const ops::Function* function : ops::all_functions) {
    std::vector<std::string> operands(function->arity(), function->signature.accepts(DType::f32) ? "x" : "i");
    if (function->signature.takes_condition) operands[0] = "c";
    text += fmt::format("  {0}.result = {0}({1})\n", function->name, join(operands));
  }
  return text + "  return chosen, \"x again\" = x\n}\nfunction other() { return }\n";
}

TEST(Text, EveryOperatorRoundTrips) {
  const Program first = parsed(every_operator());
  const std::string text = to_string(first);
  const Program second = parsed(text);
  EXPECT_EQ(to_string(second), text);

  std::set<std::string_view> names;
  auto copy = second.main().body->nodes().begin();
  for (const Node& node : first.main().body->nodes()) {
    EXPECT_TRUE(*node.op() == *copy->op()) << node.op()->name();
    EXPECT_EQ(node.origins, copy++->origins);
    names.insert(node.op()->name());
  }
  for (const Op& op : ops::all_operators()) EXPECT_TRUE(names.contains(op->name())) << op->name();
}

TEST(Text, HasOneLayout) {
  const Program program = parsed(
      "\xef\xbb\xbfingot 1\r\n// a comment\r\nfunction "
      "f(x:f32[n],y:f32[m]){z=reshape(x,shape=[m])from[\"r\"]\r\n"
      "k=constant(value=f32[2,3]{0.1,})return z}\r\n");
  EXPECT_EQ(to_string(program), R"(ingot 1

function f(x: f32[n], y: f32[m]) {
  require m == n, "node \"r\": reshape(f32[n]): the elements do not fill [m]"
  v0: f32[m] = reshape(x, shape = [m]) from ["r"]
  v1: f32[2, 3] = constant(value = f32[2, 3] {0.1})
  return z = v0
}
)");
}

TEST(Text, ARegionReliesOnTheRequirementsAroundIt) {
  const std::string text = to_string(parsed(R"(ingot 1 function f(x: f32[n]) {
    require n == 4
    y = fused(x) (a: f32[n]) { b = reshape(a, shape = [4]) yield b }
    return y })"));
  EXPECT_EQ(text.find("require"), text.rfind("require"));
}

TEST(Text, ConstantsKeepEveryBit) {
  std::mt19937 random(1);
  for (int code = 1; code <= static_cast<int>(DType::f64); ++code) {
    const auto dtype = static_cast<DType>(code);
    Program program;
    Builder builder(*program.functions.emplace_back().body);
    Terms constants;
    for (std::int64_t size = 0; size < 70; ++size) {
      const Tensor noise = Tensor::create(dtype, {size}, [&](std::span<std::byte> bytes) {
        for (std::byte& byte : bytes)
          byte = static_cast<std::byte>(random() % (dtype == DType::boolean ? 2 : 256));
      });
      constants.push_back(ops::constant(builder, noise));
      constants.push_back(ops::constant(builder, noise.view({size, 3}, {1, 0})));
    }
    if (is_float(dtype)) {
      constants.push_back(ops::constant(
          builder, Tensor::of_reals(dtype, {6}, {NAN, -NAN, INFINITY, -INFINITY, -0.0, 1e-45})));
    }
    builder.yield({});
    const Program copy = parsed(to_string(program));
    auto node = copy.main().body->nodes().begin();
    for (const Term constant : constants) {
      EXPECT_TRUE(node++->as<ops::Constant>()->value == *ops::constant_value(constant))
          << to_string(constant.type());
    }
    EXPECT_THAT(error_of([&] { parsed(to_string(program, {.elide_constants = true})); }),
                HasSubstr("for display"));
  }
}

TEST(Text, ErrorsSayWhereAndWhy) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"y = relu(z)", "3:10: z is not defined here"},
      {"x = relu(x)", "3:1: x is already defined"},
      {"y = warp(x)", "3:5: there is no operator warp"},
      {"y = relu(x x)", "3:12: expected \",\" or \")\", but found \"x\""},
      {"y: f32[n] = relu(x)", "3:1: y is f32[n, 4], not f32[n]"},
      {"y, z = relu(x)", "3:1: relu has 1 result, not 2"},
      {"y = softmax(x, axes = 1)", "3:16: softmax has no attribute axes; it has axis"},
      {"y = softmax(x, axis = 1, axis = 0)", "3:26: axis is given twice"},
      {"y = softmax(x, axis = 99999999999999999999)", "3:23: this number is out of range"},
      {"y = softmax(x, axis = 2)", "3:1: softmax(f32[n, 4]): there is no axis 2"},
      {"y = add(x, c)", "3:1: add(f32[n, 4], bool[]): the operands differ in dtype"},
      {"y = transpose(x, permutation = [0, 0])", "[0, 0] is not a permutation"},
      {"y = slice(x, starts = [0, 2], steps = [1, 1], shape = [n, 3])", "the slice ends after its axis"},
      {"y = unpack(x, columns = 4, groups = 0)", "the operand is not these columns"},
      {"y = iota(extent = n / 0)", "3:1: a dim is divided by zero"},
      {"y = iota(extent = -1)", "a dim of the result is negative"},
      {"y = iota(extent = 9223372036854775807)", "overflows 64 bits"},
      {"y = iota(extent = m)", "3:1: the symbol m has no value here"},
      {"y = iota(extent = " + std::string(100000, '('), "a dim nests more than 256 deep"},
      {"y = iota(extent = " + join(std::vector<std::string>(999, "n"), " % 7 % ") + ")", "a dim nests more"},
      {join(std::vector<std::string>(9999, "if(c) {"), " "), "regions nest more than 64 deep"},
      {"y = constant(value = u8[1] {256})", "3:29: this number is out of range"},
      {"y = constant(value = f16[1] {1e6})", "this number is out of range"},
      {"y = constant(value = f32[999999999999] {1, 2})", "takes 999999999999 elements, not 2"},
      {"y = constant(value = f32[n] {1})", "a constant cannot have the symbolic type"},
      {"y = constant(value = f32[4] repeats [2] {1, 2})", "[2] does not repeat to make f32[4]"},
      {"y = constant(value = u8[1] hex \"0g\")", "two hexadecimal digits"},
      {"y = constant(value = bool[1] hex \"02\")", "a boolean is neither 0 nor 1"},
      {"y = constant(value = f32[1] stored \"w\")", "the text names no weights file"},
      {"y = relu(x) from [\"a]", "3:19: this string does not end"},
      {"y = relu(x) from [\"\xc3\xa9\\n\"]", "3:21: the escapes are"},
      {"  require m >= 1", "3:3: the symbol m has no value here"},
      {"symbol n: [1, 2]", "3:8: the symbol n is already in use"},
      {"read_dim(i, symbol = n)", "3:1: the symbol n is defined twice"},
      {"symbol s: [0, m] read_dim(i, symbol = s)", "the symbol m has no value here"},
      {"y = loop(c, count = 1, turn = t) (a: bool[]) { yield a } z = iota(extent = t)",
       "t has no value here"},
      {"y = if(c, joins = [m]) { z = iota(extent = m) yield z } { z = iota() yield z }",
       "m has no value here"},
      {"y = fused() { yield x }", "3:15: an isolated region uses a value from outside"},
      {"y = if(c) { yield x } { yield i }", "one branch gives [f32[n, 4]] and the other gives [i64[]]"},
      {"if(c) { z = relu(x) yield } { yield } y = relu(z)", "z is not defined here"},
      {"}", "3:1: this block must end with \"return\""},
      {"return x, x }", "3:11: two outputs are named \"x\""},
  };
  for (const auto& test : cases) {
    const std::string text =
        "ingot 1\nfunction f(x: f32[n, 4], c: bool[], i: i64[]) {\n" + test.first + "\nreturn }";
    EXPECT_THAT(error_of([&] { parsed(text); }),
                AllOf(testing::StartsWith("test.graph:3:"), HasSubstr(test.second)));
  }
  EXPECT_THAT(error_of([] { parsed(""); }), HasSubstr("test.graph:1:1: this is not Graph IR text"));
  EXPECT_THAT(error_of([] { parsed("ingot 2"); }), HasSubstr("format version 2"));
}

TEST(Text, DamagedTextParsesOrIsRefused) {
  const std::string whole = every_operator();
  const std::vector<std::string> scraps{"",  "0",   "-1", "9223372036854775807", "-9223372036854775808",
                                        "n", "turn"};
  std::mt19937 random(2);
  for (int trial = 0; trial < 1500; ++trial) {
    std::string text = whole;
    const std::size_t at =
        text.find_first_of(trial % 4 == 0 ? "{}()[],=x" : "0123456789", random() % text.size());
    text.replace(std::min(at, text.size()), 1, scraps[random() % scraps.size()]);
    const std::string error = error_of([&] { verify(parsed(text).main()); });
    EXPECT_TRUE(error.empty() || error.starts_with("test.graph:")) << error;
  }
}

TEST(Dot, ModelTextStaysText) {
  const std::string dot = to_dot(parsed(R"(ingot 1 function f("\"]; &lt;\\N": bool[]) {
    y = if("\"]; &lt;\\N") { yield "\"]; &lt;\\N" } { z = not("\"]; &lt;\\N") yield z }
    return y })")
                                     .main());
  EXPECT_THAT(dot, HasSubstr(R"(label="\"\\\"]; &amp;lt;\\\\N\"\n")"));
  EXPECT_THAT(dot, HasSubstr("subgraph cluster"));
  EXPECT_THAT(dot, HasSubstr("n0 -> n1"));
  EXPECT_THAT(dot, Not(HasSubstr("&lt;")));
}

}  // namespace
}  // namespace ingot::graph
