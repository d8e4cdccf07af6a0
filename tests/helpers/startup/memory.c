// All of the C library that a generated library may need.
#include <stddef.h>

void* memcpy(void* destination, const void* source, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) ((char*)destination)[i] = ((const char*)source)[i];
  return destination;
}

void* memset(void* destination, int byte, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) ((char*)destination)[i] = (char)byte;
  return destination;
}
