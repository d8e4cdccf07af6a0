// NVRTC is declared here and found at run time, so that Ingot builds and runs where CUDA is not installed.
#include "backend/gpu/device_code.hpp"

#include <array>
#include <memory>

#include "runtime/system/shared_library.hpp"
#include "support/error.hpp"

namespace ingot::gpu {
namespace {

struct Nvrtc : runtime::SharedLibrary {
  Nvrtc() : SharedLibrary({"libnvrtc.so.13", "libnvrtc.so.12"}) {
    if (!is_loaded())
      fail(
          "compiling for CUDA needs libnvrtc.so.12 or .13; install the CUDA toolkit, or put its folder in "
          "LD_LIBRARY_PATH");
    if (!has_all()) fail("this NVRTC is not usable: {}", error());
  }

  using Program = void*;
  using Size = int (*)(Program, std::size_t*);
  using Get = int (*)(Program, char*);

  int (*create)(Program*, const char* source, const char* name, int headers, const char* const* texts,
                const char* const* names) = find("nvrtcCreateProgram");
  int (*compile)(Program, int count, const char* const* options) = find("nvrtcCompileProgram");
  int (*destroy)(Program*) = find("nvrtcDestroyProgram");
  Size log_size = find("nvrtcGetProgramLogSize");
  Get log = find("nvrtcGetProgramLog");
  Size code_size = find("nvrtcGetCUBINSize");
  Get code = find("nvrtcGetCUBIN");
};

const Nvrtc& loaded_nvrtc() {
  static const Nvrtc nvrtc;
  return nvrtc;
}

std::string compile_cuda(const Target& target, const std::string& source) {
  const Nvrtc& nvrtc = loaded_nvrtc();
  const auto check = [](int status) {
    if (status != 0) fail("NVRTC failed with status {}", status);
  };
  Nvrtc::Program program = nullptr;
  check(nvrtc.create(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Nvrtc::Program, decltype(nvrtc.destroy)> owner(&program, nvrtc.destroy);
  const auto fetch = [&](Nvrtc::Size size, Nvrtc::Get get) {
    std::size_t bytes = 0;
    check(size(program, &bytes));
    std::string result(bytes, '\0');
    check(get(program, result.data()));
    return result;
  };

  // Contraction into FMAs is off, because Kernel IR states explicitly where a multiply and an add may fuse.
  const std::string architecture = "--gpu-architecture=" + target.name.substr(target.name.find(':') + 1);
  const std::array options{architecture.c_str(), "--fmad=false", "--disable-warnings"};
  if (nvrtc.compile(program, options.size(), options.data()) != 0) {
    const std::string log = fetch(nvrtc.log_size, nvrtc.log);
    fail("NVRTC cannot compile for {}: {}", target.name, log.substr(0, log.find('\0')));
  }
  return fetch(nvrtc.code_size, nvrtc.code);
}

}  // namespace

std::string device_code(const Target& target, const std::string& source) {
  return target.language == Target::Language::cuda ? compile_cuda(target, source) : source;
}

const void* device_compiler(const Target& target) {
  return target.language == Target::Language::cuda ? reinterpret_cast<const void*>(loaded_nvrtc().compile)
                                                   : nullptr;
}

}  // namespace ingot::gpu
