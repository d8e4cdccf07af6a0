// Converts values of data types between the public `Data` and the form that each engine uses: records for
// native code, and objects for the interpreter. Each conversion is a visitor for `runtime::fold`.
#pragma once

#include <deque>

#include "ingot/model.hpp"
#include "ir/interpreter/datum.hpp"
#include "runtime/records.hpp"

namespace ingot::api {

/// Returns the array that a caller gave for a tensor, after converting its dtype and checking its shape.
Array array_in(const Data& data, const runtime::Signature& signature, const runtime::Port& port);

/// Converts the inputs and outputs of one native run that are of data types.
class DataMarshaller final : public runtime::Marshaller {
 public:
  DataMarshaller(const runtime::Signature& signature, std::span<const Data> inputs, std::span<Data> outputs)
      : signature_(signature), inputs_(inputs), outputs_(outputs) {}

  runtime::Field bring(std::size_t input, runtime::RecordWriter& writer) override;
  void take(std::size_t output, const runtime::Field& object) override;

 private:
  const runtime::Signature& signature_;
  std::span<const Data> inputs_;
  std::span<Data> outputs_;
  std::deque<Array> converted_;
};

interpreter::Datum to_interpreter(const Data& data, const runtime::Signature& signature,
                                  const runtime::Port& port);
Data from_interpreter(const interpreter::Datum& datum, const runtime::Signature& signature,
                      const runtime::Port& port);

}  // namespace ingot::api
