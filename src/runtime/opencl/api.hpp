// The part of OpenCL 1.2 that Ingot calls. It is declared here and found at run time, so that Ingot builds
// and runs where OpenCL is not installed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ingot::runtime::opencl {

/// A platform, device, context, queue, buffer, program, kernel or event.
using Handle = void*;
using Status = std::int32_t;
using Count = std::uint32_t;
using Flags = std::uint64_t;

inline constexpr Flags gpu_type = 1U << 2U;
inline constexpr Flags cpu_type = 1U << 1U;
inline constexpr Flags all_types = 0xffffffff;
inline constexpr Flags read_write = 1;
inline constexpr Flags correctly_rounded_divide_sqrt = 1U << 7U;

/// A property that can be queried of a device or of a program's build.
enum class Property : Count {  // NOLINT(performance-enum-size): OpenCL's size
  type = 0x1000,
  largest_allocation = 0x1010,
  single_precision = 0x101b,
  global_memory = 0x101f,
  name = 0x102b,
  build_log = 0x1183,
};

struct Api {
  Status (*get_platforms)(Count room, Handle* platforms, Count* count);
  Status (*get_devices)(Handle platform, Flags types, Count room, Handle* devices, Count* count);
  Status (*get_device_info)(Handle device, Property, std::size_t room, void* value, std::size_t* size);
  Handle (*create_context)(const std::intptr_t* properties, Count devices, const Handle*, void* notify,
                           void* data, Status*);
  Handle (*create_queue)(Handle context, Handle device, Flags properties, Status*);
  Handle (*create_buffer)(Handle context, Flags, std::size_t bytes, void* host, Status*);
  Handle (*create_program)(Handle context, Count strings, const char** texts, const std::size_t* lengths,
                           Status*);
  Status (*build_program)(Handle program, Count devices, const Handle*, const char* options, void* notify,
                          void* data);
  Status (*get_build_info)(Handle program, Handle device, Property, std::size_t room, void* value,
                           std::size_t* size);
  Handle (*create_kernel)(Handle program, const char* name, Status*);
  Status (*set_argument)(Handle kernel, Count number, std::size_t bytes, const void* value);

  // The last three parameters of these are the events to wait for, and the one to make.
  Status (*write_buffer)(Handle queue, Handle buffer, Count blocks, std::size_t offset, std::size_t bytes,
                         const void*, Count, const Handle*, Handle*);
  Status (*read_buffer)(Handle queue, Handle buffer, Count blocks, std::size_t offset, std::size_t bytes,
                        void*, Count, const Handle*, Handle*);
  Status (*copy_buffer)(Handle queue, Handle from, Handle to, std::size_t from_offset, std::size_t to_offset,
                        std::size_t bytes, Count, const Handle*, Handle*);
  Status (*run_kernel)(Handle queue, Handle kernel, Count axes, const std::size_t* offsets,
                       const std::size_t* threads, const std::size_t* block, Count, const Handle*, Handle*);

  using Action = Status (*)(Handle);
  Action finish;
  Action release_context;
  Action release_queue;
  Action release_buffer;
  Action release_program;
  Action release_kernel;
};

/// Loads OpenCL on first use. Returns null if it is not installed.
const Api* api();

/// Throws Error or MemoryError unless the status is success. `action` is what was being done: "copying".
void check(Status status, std::string_view action);

}  // namespace ingot::runtime::opencl
