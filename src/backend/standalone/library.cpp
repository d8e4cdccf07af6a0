#include "backend/standalone/library.hpp"

#include <cstring>
#include <functional>
#include <utility>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "backend/standalone/call.hpp"
#include "backend/standalone/texts.hpp"
#include "ir/instr/footprint.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::standalone {
namespace {

/// Embedded weights are limited because code addresses data with 32-bit offsets, and one executable may link
/// several models.
constexpr std::int64_t most_embedded_bytes = 1 << 30;
constexpr std::int64_t weights_version = 1;

/// The contents of a weights file: the tag, and then the weights in the layout that the code reads.
struct Weights {
  explicit Weights(std::span<const Version> versions)
      : file(abi::alignment + versions.back().program.weight_bytes.value(), '\0') {
    for (const Version& version : versions)
      instr::copy_weights(version.program, reinterpret_cast<std::byte*>(file.data()) + abi::alignment);
    std::memcpy(tag.data(), weights_magic.data(), word_bytes);
    tag[1] = weights_version;
    tag[2] = static_cast<std::int64_t>(XXH64(packed().data(), packed().size(), 0));
    std::memcpy(file.data(), tag.data(), sizeof(tag));
  }

  std::span<const std::byte> packed() const { return std::as_bytes(std::span(file)).subspan(abi::alignment); }

  std::string file;
  WeightsTag tag{};
};

/// Prefixes the name of an internal routine, and the symbols that any routine refers to. The prefix contains
/// a dot, so the names cannot collide with C identifiers. All versions share their data, under `data_prefix`.
void make_private(cpu::Routine& routine, const std::string& prefix, const std::string& data_prefix) {
  if (routine.name == abi::entry_name) routine.role = cpu::Routine::Role::part;
  if (routine.role != cpu::Routine::Role::entry) routine.name.insert(0, prefix);
  for (kernel::Instruction& instruction : routine.function.instructions) {
    if (instruction.opcode == kernel::Opcode::function)
      instruction.text.insert(0, instruction.immediate == 0 ? prefix : data_prefix);
  }
}

std::string file_name_of(const Settings& settings, const cpu::Target& target) {
  if (!settings.is_shared) return fmt::format("lib{}.a", settings.name);
  return target.architecture == cpu::Architecture::wasm32 ? settings.name + ".wasm"
                                                          : fmt::format("lib{}.so", settings.name);
}

BuildInfo build_info(const Version& version, std::span<const Version> versions, const cpu::Target& target,
                     const Weights& weights) {
  const Interface& interface = version.interface;
  const auto for_one_worker = [](const Dim& bytes) { return substitute(bytes, instr::workers(), 1); };
  const Dim needed = instr::workspace_of(version.program, for_one_worker).bytes + interface.staging_bytes() +
                     for_one_worker(round_up(interface.heap_bytes.value_or(0), abi::alignment));
  const Settings& first = versions.front().interface.settings;
  BuildInfo info{.target = target,
                 .library = file_name_of(first, target),
                 .workspace_bytes = interface.is_fixed() ? std::max(needed.value(), abi::alignment) : 0,
                 .weight_file = first.name + ".weights",
                 .weight_file_bytes = std::ssize(weights.file),
                 .general = &version != &versions.back() ? versions.back().interface.settings.name : ""};
  if (target.pointer_bytes() == 4 &&
      !std::in_range<std::uint32_t>(info.workspace_bytes + info.weight_file_bytes)) {
    fail("the target {} can address 4 GiB, and this model needs {} bytes for its weights and its workspace",
         target.name, info.workspace_bytes + info.weight_file_bytes);
  }
  return info;
}

/// Returns a version's routines, together with its services and its exported functions.
std::vector<cpu::Routine> all_routines(const Version& version, const BuildInfo& info, const Weights& weights,
                                       const std::string& data_prefix) {
  const Interface& interface = version.interface;
  std::vector<cpu::Routine> routines = version.routines;
  const std::vector<Service> services = make_services(interface, info.target);
  for (const Service& service : services) routines.push_back(service.routine);
  routines = joined(std::move(routines),
                    make_exports(interface, info.target, services, weights.tag, info.workspace_bytes));
  if (!interface.settings.embeds_weights)
    routines.push_back(make_weights_check(interface, info.target, weights.tag, std::ssize(weights.packed())));
  for (cpu::Routine& routine : routines) make_private(routine, interface.settings.name + ".", data_prefix);
  return routines;
}

}  // namespace

void check(const Settings& settings, const cpu::Target& target) {
  const std::string& name = settings.name;
  if (!is_identifier(name) || name.find('.') != std::string::npos || name.starts_with('_'))
    fail("a library's name is a letter and then letters, digits and underscores, not {}", quote(name));
  if (to_identifier(name) == "ingot") fail("the name {} is the runtime's; give the library another", name);
  if (settings.is_shared && target.is_microcontroller())
    fail("the target {} has no shared libraries; emit a static one", target.name);
}

std::vector<File> make_library(std::span<const Version> versions, const cpu::Target& target, Emitter emit) {
  const Interface& interface = versions.front().interface;
  const Settings& settings = interface.settings;
  if (const Dim& bytes = versions.back().program.weight_bytes;
      settings.embeds_weights && bytes.value() > most_embedded_bytes)
    fail("a library embeds at most 1 GiB of weights, and this model has {} bytes; put them in a file", bytes);
  Weights weights(versions);
  const std::string prefix = settings.name + ".";

  // Each version has objects of its own, so that a linker can leave out one that a program never calls.
  std::vector<std::string> objects;
  std::vector<File> files;
  for (const Version& version : versions) {
    const BuildInfo info = build_info(version, versions, target, weights);
    objects = joined(std::move(objects), emit(all_routines(version, info, weights, prefix)));
    const std::vector<File> texts = write_texts(version.interface, info);
    // The general version adds only its header, which is the first of its texts.
    files.insert(files.end(), texts.begin(), files.empty() ? texts.end() : texts.begin() + 1);
  }
  if (settings.embeds_weights) {
    objects.push_back(cpu::emit_data(prefix + weights_name, weights.packed(), target));
  } else {
    files.push_back({settings.name + ".weights", std::move(weights.file)});
  }
  if (!interface.variables.empty()) {
    const std::string initial = join(mapped(interface.variables, std::mem_fn(&StateMember::initial)), "");
    objects.push_back(cpu::emit_data(prefix + initial_state_name, std::as_bytes(std::span(initial)), target));
  }
  const std::string library = file_name_of(settings, target);
  files.push_back(
      {library, settings.is_shared ? cpu::link(objects, target, library) : cpu::archive(objects)});
  return files;
}

}  // namespace ingot::standalone
