// Reads memory as fast as one thread can. bandwidth.py builds this for the host and tries its variants.
#include <stddef.h>
#include <stdint.h>

// GCC keeps a vector that is wider than the registers in memory.
#ifdef __AVX512F__
typedef uint64_t Vector __attribute__((vector_size(64)));
#else
typedef uint64_t Vector __attribute__((vector_size(32)));
#endif

enum { line_bytes = 64 };

typedef struct {
  Vector parts[line_bytes / sizeof(Vector)];
} Line;

static inline Vector sum_of(const Line* line) {
  Vector sum = line->parts[0];
  for (size_t part = 1; part < sizeof(Line) / sizeof(Vector); ++part) sum += line->parts[part];
  return sum;
}

/// Reads `streams` equal parts of the memory side by side, prefetching `ahead` lines unless that is 0.
/// Returns the sum of the words, which shows that each was read once.
uint64_t read_memory(const Line* lines, size_t count, size_t streams, size_t ahead) {
  const size_t length = count / streams;
  Vector sum = {0};
  for (size_t step = 0; step < length; ++step) {
    for (size_t stream = 0; stream < streams; ++stream) {
      const Line* line = &lines[(stream * length) + step];
      if (ahead != 0) __builtin_prefetch(line + ahead);
      sum += sum_of(line);
    }
  }
  for (size_t rest = streams * length; rest < count; ++rest) sum += sum_of(&lines[rest]);
  uint64_t total = 0;
  for (size_t word = 0; word < sizeof(Vector) / sizeof(uint64_t); ++word) total += sum[word];
  return total;
}
