// Work is done as soon as a stream is given it.
#include <vector>

#include "machine.hpp"

using namespace emulator;

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

int cuStreamCreate(void** stream, unsigned) {
  return in_context([&] { return give(stream, &machine()); });
}
int cuStreamDestroy_v2(void*) {
  return in_context([] { return success; });
}
int cuStreamSynchronize(void*) {
  return in_context([] { return success; });
}

int cuLaunchKernel(Function* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                   unsigned, unsigned, void*, std::int64_t** arguments, void**) {
  std::vector<std::int64_t> words(function->arguments);
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = *arguments[i];
  return in_context([&] { return run_kernel(*function, blocks, threads, words); });
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
