// The one table of options. The command's flags, Python's keywords, the compile cache's key and a trainer's
// checkpoint are all derived from it, and a binding for another language can be too.
//
// To add an option, add a field at the end of `Options` and a row at the end of the table. The driver's own
// options inherit from `Options`, so each target and the list of phases can then read the field.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "ingot/options.hpp"

namespace ingot::inline v1 {

/// The step of the work that an option affects. That decides where the option is accepted and stored.
enum class OptionKind : std::uint8_t {
  /// Changes the code for a target. The option is in the cache's key, and a trainer's checkpoint stores it.
  code,
  /// Changes how the program is quantized. The cache's key hashes the quantized program in its place. A
  /// trainer refuses the option.
  quantization,
  /// Changes how the program is partitioned over devices. Each part has a cache key of its own.
  partitioning,
  /// Sets up the compiler on this machine.
  compiler,
  /// Takes effect when a model is loaded, so it applies to a compiled file too.
  loading,
  /// Takes effect when a model runs, so only what runs a model offers it.
  running,
};

struct OptionInfo {
  /// The name of the field, which is also Python's keyword and the key in a checkpoint.
  std::string_view name;
  OptionKind kind;
  /// The text for `--help` and for Python's docstrings. An option without help exists only in C++.
  std::string_view help{};
  /// The command's flag, and a placeholder or an example of its value. A flag that fills a container may be
  /// repeated, and a flag for a `bool` takes no value.
  std::string_view flag{};
  std::string_view value{};
  /// The flag of an earlier row that must be given with this one, and a flag that must not.
  std::string_view needs{};
  std::string_view excludes{};
  /// A flag that sets the option to false, and its help.
  std::string_view off_flag{};
  std::string_view off_help{};
  /// The minimum of an option that is one number. `check_options` enforces it.
  std::optional<double> least{};
  /// The value refers to the inputs or outputs of one whole model. The back end of `torch.compile` does not
  /// offer such an option, because it compiles a model in segments.
  bool needs_whole_model = false;
};

template <class Field>
struct Option {
  constexpr Option(Field Options::* field, OptionInfo info) : field(field), info(info) {}

  Field Options::* field;
  OptionInfo info;
};

/// The rows are in the order of the fields.
inline constexpr std::tuple option_table{
    Option(&Options::target,
           {.name = "target",
            .kind = OptionKind::code,
            .help = "cpu (the default), cuda, opencl, interpreter, x86-64-v2, -v3 or -v4, aarch64, riscv64, "
                    "wasm32 or cortex-m4",
            .flag = "--target",
            .value = "TARGET"}),
    Option(&Options::shapes, {.name = "shapes",
                              .kind = OptionKind::code,
                              .help = "Fix the shape of an input",
                              .flag = "--shape",
                              .value = "NAME=1x3x224x224",
                              .needs_whole_model = true}),
    Option(&Options::dims, {.name = "dims",
                            .kind = OptionKind::code,
                            .help = "Fix a symbolic dim",
                            .flag = "--dim",
                            .value = "batch=1",
                            .needs_whole_model = true}),
    Option(&Options::threads, {.name = "threads",
                               .kind = OptionKind::loading,
                               .help = "Threads for a run (default: all that may be used)",
                               .flag = "--threads",
                               .value = "N",
                               .least = 1}),
    Option(&Options::disable, {.name = "disable",
                               .kind = OptionKind::code,
                               .help = "Leave out an optional pass",
                               .flag = "--disable",
                               .value = "PASS"}),
    Option(&Options::verify, {.name = "verify",
                              .kind = OptionKind::compiler,
                              .help = "Verify the IR after every pass",
                              .flag = "--verify"}),
    Option(&Options::progress, {.name = "progress", .kind = OptionKind::compiler}),
    Option(&Options::cache, {.name = "cache",
                             .kind = OptionKind::compiler,
                             .help = "Use the compile cache",
                             .off_flag = "--no-cache",
                             .off_help = "Leave the compile cache alone"}),
    Option(&Options::tuning, {.name = "tuning",
                              .kind = OptionKind::compiler,
                              .help = "The file of tuning records, in place of the default",
                              .flag = "--tuning",
                              .value = "FILE",
                              .off_flag = "--no-tuning",
                              .off_help = "Use no tuning records"}),
    Option(&Options::precision,
           {.name = "precision",
            .kind = OptionKind::code,
            .help = "f32 (the default) or bf16; on a CPU int8, w8, w4, w8a8 or w4a8; on a GPU tf32 or f16",
            .flag = "--precision",
            .value = "P"}),
    Option(&Options::calibration,
           {.name = "calibration",
            .kind = OptionKind::quantization,
            .help = "Data for quantization: an .npz file, a folder of arrays or images, or a .json profile",
            .flag = "--calibration",
            .value = "DATA",
            .needs_whole_model = true}),
    Option(&Options::scheme, {.name = "scheme", .kind = OptionKind::quantization}),
    Option(&Options::rules, {.name = "rules",
                             .kind = OptionKind::quantization,
                             .help = "Another precision for a node, or for an operator",
                             .flag = "--rule",
                             .value = "conv=f32"}),
    Option(&Options::budget,
           {.name = "budget",
            .kind = OptionKind::quantization,
            .help = "The largest relative error in any output, such as 0.01; layers stay float to meet it",
            .flag = "--budget",
            .value = "E",
            .needs = "--calibration",
            .needs_whole_model = true}),
    Option(&Options::devices, {.name = "devices",
                               .kind = OptionKind::partitioning,
                               .help = "Spread the model over these devices, in place of a target",
                               .flag = "--device",
                               .value = "opencl,memory=16M,number=1",
                               .excludes = "--target",
                               .needs_whole_model = true}),
    Option(&Options::pins, {.name = "pins",
                            .kind = OptionKind::partitioning,
                            .help = "Keep a node or an operator on the Nth device, from 0",
                            .flag = "--pin",
                            .value = "conv=0",
                            .needs = "--device",
                            .needs_whole_model = true}),
    Option(&Options::typical_dims, {.name = "typical_dims",
                                    .kind = OptionKind::code,
                                    .help = "Plan for this value of a symbolic dim, which stays symbolic",
                                    .flag = "--typical",
                                    .value = "sequence=128",
                                    .needs_whole_model = true}),
    Option(&Options::seed, {.name = "seed",
                            .kind = OptionKind::running,
                            .help = "Make random operators repeatable",
                            .flag = "--seed",
                            .value = "S"}),
};

/// Returns whether the rows' types initialize `Options` and leave room for no further field.
template <class... Fields>
constexpr bool covers_options(const std::tuple<Option<Fields>...>& /*table*/) {
  return requires { Options{std::declval<Fields>()...}; } &&
         !requires { Options{std::declval<Fields>()..., {}}; };
}
static_assert(covers_options(option_table), "each field of Options needs a row in option_table, in order");

// Filters for `for_each_option`.
constexpr bool any_option(const OptionInfo& /*info*/) { return true; }
constexpr bool has_help(const OptionInfo& info) { return !info.help.empty(); }
template <OptionKind kind>
constexpr bool is_of_kind(const OptionInfo& info) {
  return info.kind == kind;
}

/// Calls `visit(info, field)` for each row that passes the filter, where `field` is a pointer to a member of
/// `Options`. The visitor is not instantiated for the other rows, so it need not handle their types.
template <bool (*filter)(const OptionInfo&) = any_option, std::size_t row = 0, class Visitor>
void for_each_option(const Visitor& visit) {
  if constexpr (row < std::tuple_size_v<decltype(option_table)>) {
    if constexpr (filter(std::get<row>(option_table).info))
      visit(std::get<row>(option_table).info, std::get<row>(option_table).field);
    for_each_option<filter, row + 1>(visit);
  }
}

/// Throws if an option is below its minimum. Every compile calls this, and a client may call it earlier.
void check_options(const Options& options);

/// Returns whether a field differs from its default.
template <class Field>
bool is_set(const Options& options, Field Options::* field) {
  if constexpr (std::same_as<Field, Calibration>) {
    return !std::holds_alternative<std::monostate>(options.*field);
  } else {
    return options.*field != Options().*field;
  }
}

}  // namespace ingot::inline v1
