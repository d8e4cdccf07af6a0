#include "kernel/math.hpp"
