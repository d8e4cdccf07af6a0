// "Machine code" is the source, which modules.cpp gives to the host's C++ compiler.
#include <string>

#include "machine.hpp"

using namespace emulator;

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
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
