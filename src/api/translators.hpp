// Between the public `Data` and the objects of each engine.
#pragma once

#include <deque>

#include "ingot/model.hpp"
#include "ir/interpreter/datum.hpp"
#include "runtime/records.hpp"

namespace ingot::api {

/// What a caller gives for a port that is a tensor, converted and checked.
Array array_in(const Data& data, const runtime::Signature& signature, const runtime::Port& port);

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

/// A result may be a view of an input or of a weight, and the caller must get memory of its own.
Array own_copy(const Tensor& tensor);

}  // namespace ingot::api
