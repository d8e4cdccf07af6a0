// Reads memory as fast as one thread can. bandwidth.py builds this for the host and tries its variants.
#include <stddef.h>
#include <stdint.h>

typedef uint64_t Line __attribute__((vector_size(64)));

/// Reads `streams` equal parts of the memory side by side, prefetching `ahead` lines unless that is 0.
/// Returns the sum of the words, which shows that each was read once.
uint64_t read_memory(const Line* lines, size_t count, size_t streams, size_t ahead) {
  const size_t length = count / streams;
  Line sum = {0};
  for (size_t step = 0; step < length; ++step) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const Line* line = &lines[(stream * length) + step];
      if (ahead != 0) __builtin_prefetch(line + ahead);
      sum += *line;
    }
  }
  for (size_t rest = streams * length; rest < count; ++rest) sum += lines[rest];
  uint64_t total = 0;
  for (size_t word = 0; word < sizeof(Line) / sizeof(uint64_t); ++word) total += sum[word];
  return total;
}
