// Stands in for both NVRTC and the driver, so that Ingot's CUDA source and its calls run on the CPU. "Machine
// code" is the source, which loading gives to the host's C++ compiler. A block's threads are fibers that take
// turns at barriers. Like the driver, it refuses calls outside a context, and it fills new memory with
// rubbish.
#include <dlfcn.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace {

enum Status : std::uint8_t {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_image = 200,
  invalid_context = 201
};

constexpr std::size_t device_bytes = std::size_t{1} << 30U;
/// Every argument is a word, and a function may be given more than it takes.
constexpr std::size_t most_arguments = 128;
using Arguments = std::array<std::int64_t, most_arguments>;

constexpr const char* builtins = R"(
#include <cmath>
#include <cstring>
using std::floor; using std::fma; using std::rint; using std::sqrt;
struct Place { unsigned x; };
Place threadIdx, blockIdx, blockDim;
void (*__syncthreads)();
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
unsigned atomicCAS(unsigned* word, unsigned old, unsigned next) { return *word == old ? (*word = next, old) : *word; }
)";

struct Module {
  std::string source;
  void* library;
};

struct Function {
  void* code;
  void* library;
  std::size_t arguments;
};

struct Fiber {
  ucontext_t context{};
  std::vector<char> stack = std::vector<char>(std::size_t{1} << 16U);
  bool is_done = false;
};

/// One kernel runs at a time.
struct Machine {
  std::mutex mutex;
  std::map<std::uint64_t, std::size_t> allocations;
  std::map<std::pair<void*, std::string>, Function> functions;
  std::vector<Fiber> fibers = std::vector<Fiber>(1024);
  ucontext_t scheduler{};
  Fiber* running = nullptr;
  void* kernel = nullptr;
  Arguments arguments{};
};

Machine& machine() {
  static Machine one;
  return one;
}

int& pushed_contexts() {
  thread_local int count = 0;
  return count;
}

template <std::size_t... number>
void call_kernel(std::index_sequence<number...> /*numbers*/) {
  reinterpret_cast<void (*)(std::tuple_element_t<number, Arguments>...)>(machine().kernel)(
      machine().arguments[number]...);
}

void run_fiber() {
  call_kernel(std::make_index_sequence<most_arguments>());
  machine().running->is_done = true;
}

void wait_at_barrier() { swapcontext(&machine().running->context, &machine().scheduler); }

/// False if some threads end while others wait at a barrier.
bool run_block(unsigned threads, unsigned& thread_number) {
  Machine& the = machine();
  for (unsigned thread = 0; thread < threads; ++thread) {
    Fiber& fiber = the.fibers.at(thread);
    getcontext(&fiber.context);
    fiber.context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = fiber.stack.size()};
    fiber.context.uc_link = &the.scheduler;
    fiber.is_done = false;
    makecontext(&fiber.context, run_fiber, 0);
  }
  unsigned done = 0;
  while (done == 0) {
    for (thread_number = 0; thread_number < threads; ++thread_number) {
      the.running = &the.fibers[thread_number];
      swapcontext(&the.scheduler, &the.running->context);
      done += the.running->is_done ? 1 : 0;
    }
  }
  return done == threads;
}

/// Runs a call that needs a context.
int in_context(const auto& call) {
  const std::scoped_lock lock(machine().mutex);
  return pushed_contexts() > 0 ? call() : invalid_context;
}

int copy(void* destination, const void* source, std::size_t bytes,
         std::initializer_list<const void*> on_device) {
  return in_context([&] {
    for (const void* memory : on_device) {
      const auto address = reinterpret_cast<std::uint64_t>(memory);
      auto block = machine().allocations.upper_bound(address);
      if (block == machine().allocations.begin()) return invalid_value;
      --block;
      if (address + bytes > block->first + block->second) return invalid_value;
    }
    std::memcpy(destination, source, bytes);
    return success;
  });
}

template <class Result, class Value>
int give(Result* result, Value value) {
  *result = value;
  return success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

int nvrtcCreateProgram(std::string** program, const char* source, const char*, int, const char* const*,
                       const char* const*) {
  return give(program, new std::string(source));
}
int nvrtcCompileProgram(std::string*, int, const char* const*) { return success; }
int nvrtcDestroyProgram(std::string** program) {
  delete *program;
  return success;
}
int nvrtcGetProgramLogSize(std::string*, std::size_t* size) { return give(size, 1); }
int nvrtcGetProgramLog(std::string*, char* log) { return give(log, '\0'); }
int nvrtcGetCUBINSize(std::string* program, std::size_t* size) { return give(size, program->size()); }
int nvrtcGetCUBIN(std::string* program, char* code) {
  program->copy(code, program->size());
  return success;
}

int cuInit(unsigned) { return success; }
int cuGetErrorName(int, const char** name) { return give(name, nullptr); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int number) { return give(device, number); }
int cuDeviceGetName(char* name, int room, int) {
  std::strncpy(name, "emulator", room);
  return success;
}
int cuDeviceTotalMem_v2(std::size_t* bytes, int) { return give(bytes, device_bytes); }
int cuDeviceGetAttribute(int* value, int attribute, int) { return give(value, attribute == 75 ? 8 : 6); }

int cuDevicePrimaryCtxRetain(void** context, int) { return give(context, &machine()); }
int cuDevicePrimaryCtxRelease_v2(int) { return success; }
int cuCtxPushCurrent_v2(void*) { return give(&pushed_contexts(), pushed_contexts() + 1); }
int cuCtxPopCurrent_v2(void**) { return give(&pushed_contexts(), pushed_contexts() - 1); }
int cuCtxSynchronize() {
  return in_context([] { return success; });
}
int cuStreamCreate(void** stream, unsigned) {
  return in_context([&] { return give(stream, &machine()); });
}
int cuStreamDestroy_v2(void*) { return cuCtxSynchronize(); }
int cuStreamSynchronize(void*) { return cuCtxSynchronize(); }

int cuModuleLoadData(Module** module, const char* image) {
  return in_context([&]() -> int {
    static int count = 0;
    const std::string name = "ingot-emulator-" + std::to_string(getpid()) + "-" + std::to_string(count++);
    const std::string file = std::filesystem::temp_directory_path() / name;
    std::ofstream(file) << builtins << image;
    const std::string command =
        HOST_COMPILER " -x c++ -O1 -w -fPIC -shared -ffp-contract=off -o '" + file + ".so' '" + file + "'";
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    void* const library = status == 0 ? dlopen((file + ".so").c_str(), RTLD_NOW) : nullptr;
    std::filesystem::remove(file);
    std::filesystem::remove(file + ".so");
    return library != nullptr ? give(module, new Module{image, library}) : invalid_image;
  });
}

int cuModuleUnload(Module* module) {
  delete module;
  return cuCtxSynchronize();
}

int cuModuleGetFunction(Function** function, Module* module, const char* name) {
  return in_context([&]() -> int {
    const std::size_t start = module->source.find(std::string(" ") + name + "(");
    if (start == std::string::npos) return invalid_value;
    std::size_t arguments = 1;
    for (std::size_t i = start; module->source[i] != ')'; ++i) arguments += module->source[i] == ',' ? 1 : 0;
    Function& known = machine().functions[{module->library, name}];
    known = {dlsym(module->library, name), module->library, arguments};
    return give(function, &known);
  });
}

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
  return in_context([&] {
    if (bytes == 0 || bytes > device_bytes) return bytes == 0 ? invalid_value : out_of_memory;
    *memory = std::memset(new std::int64_t[(bytes / 8) + 1], 0xff, bytes);
    machine().allocations[reinterpret_cast<std::uint64_t>(*memory)] = bytes;
    return success;
  });
}

int cuMemFree_v2(const std::int64_t* memory) {
  return in_context([&] {
    if (machine().allocations.erase(reinterpret_cast<std::uint64_t>(memory)) == 0) return invalid_value;
    delete[] memory;
    return success;
  });
}

int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes, void*) {
  return copy(to, from, bytes, {to});
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, void*) {
  return copy(to, from, bytes, {from});
}
int cuMemcpyDtoDAsync_v2(void* to, const void* from, std::size_t bytes, void*) {
  return copy(to, from, bytes, {to, from});
}

int cuLaunchKernel(Function* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                   unsigned, unsigned, void*, std::int64_t** arguments, void**) {
  return in_context([&] {
    if (blocks == 0 || function->arguments > most_arguments) return invalid_value;
    const auto place = [&](const char* name) -> unsigned& {
      return *static_cast<unsigned*>(dlsym(function->library, name));
    };
    *static_cast<void (**)()>(dlsym(function->library, "__syncthreads")) = wait_at_barrier;
    machine().kernel = function->code;
    for (std::size_t i = 0; i < function->arguments; ++i) machine().arguments[i] = *arguments[i];
    place("blockDim") = threads;
    unsigned& thread = place("threadIdx");
    unsigned& block = place("blockIdx");
    // From the last, since blocks run in any order.
    for (block = blocks; block-- > 0;) {
      if (!run_block(threads, thread)) return invalid_value;
    }
    return success;
  });
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
