// Serializes and deserializes the structured sections of a module. docs/reference/formats.md describes the
// layout.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "runtime/module/plan.hpp"
#include "runtime/signature.hpp"
#include "runtime/system/cpu_features.hpp"

namespace ingot::runtime {

std::vector<std::byte> encode(const Signature& signature);
std::vector<std::byte> encode(const CpuRequirements& cpu);
std::vector<std::byte> encode(const std::vector<CpuRequirements>& variants);
std::vector<std::byte> encode(const PartitionPlan& plan);

/// Each decoder returns nothing if the bytes are malformed.
std::optional<Signature> decode_signature(std::span<const std::byte> bytes);
/// Decodes any other type that `encode` takes.
template <class Value>
std::optional<Value> decode_as(std::span<const std::byte> bytes);

}  // namespace ingot::runtime
