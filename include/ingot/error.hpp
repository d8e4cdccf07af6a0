// The exceptions that Ingot throws.
#pragma once

#include <stdexcept>

namespace ingot {

/// The base of every exception that Ingot throws. Its message says what is wrong and where.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bug in Ingot itself, as opposed to an error in its input.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace ingot
