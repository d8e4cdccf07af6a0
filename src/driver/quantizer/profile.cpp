#include "driver/quantizer/profile.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "driver/cache/cache_key.hpp"
#include "ir/ops/generators.hpp"
#include "support/file.hpp"

namespace ingot::quantization {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Statistics, rows, lows, highs, sums, squares, reach, counts)

namespace {

constexpr const char* version_key = "ingot_calibration_version";
constexpr std::int64_t version = 1;

bool is_sound(const Statistics& statistics) {
  const auto& [rows, lows, highs, sums, squares, reach, counts] = statistics;
  const std::size_t channels = lows.size();
  const auto is_nonnegative = [](auto value) { return value >= 0 && std::isfinite(value); };
  return rows > 0 && channels > 0 && highs.size() == channels && sums.size() == channels &&
         squares.size() == channels && counts.size() == Statistics::bins && reach > 0 &&
         std::ranges::all_of(lows, is_nonnegative, std::negate()) &&
         std::ranges::all_of(highs, is_nonnegative) && std::ranges::all_of(squares, is_nonnegative) &&
         std::ranges::all_of(counts, is_nonnegative);
}

/// Stored profiles hold these hashes, so they must not change.
std::string hash_for_profile(const void* data, std::size_t size) {
  const XXH128_hash_t value = XXH3_128bits(data, size);
  return fmt::format("{:016x}{:016x}", value.high64, value.low64);
}

std::string hash_for_profile(const Tensor& tensor) {
  const auto [axes, dense] = driver::in_storage_order(tensor);
  return to_string(axes) + hash_for_profile(dense.data(), dense.bytes());
}

}  // namespace

Profile Profile::read(const std::filesystem::path& path) {
  const SharedBytes file = read_file(path);
  Profile profile;
  try {
    const nlohmann::json contents = nlohmann::json::parse(file.text());
    if (const auto found = contents.at(version_key).get<std::int64_t>(); found != version) {
      fail(
          "{} is a calibration profile of version {}, and this Ingot reads version {}; upgrade Ingot, or "
          "calibrate again",
          path.string(), found, version);
    }
    contents.at("model").get_to(profile.model);
    contents.at("runs").get_to(profile.runs);
    contents.at("activations").get_to(profile.activations);
  } catch (const nlohmann::json::exception& error) {
    fail("{} is not a calibration profile: {}", path.string(), error.what());
  }
  for (const auto& [name, statistics] : profile.activations) {
    if (!is_sound(statistics)) fail("{} is damaged at {}; calibrate again", path.string(), name);
  }
  return profile;
}

std::string Profile::text() const {
  const nlohmann::json contents{
      {version_key, version}, {"model", model}, {"runs", runs}, {"activations", activations}};
  return contents.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string fingerprint(const graph::Function& source) {
  std::set<std::string> weights;
  for (const graph::Node* node : all_nodes(*source.body)) {
    const auto* constant = node->as<ops::Constant>();
    if (constant != nullptr && is_float(constant->value.dtype()) && constant->value.elements() > 1 &&
        !constant->value.is_splat())
      weights.insert(hash_for_profile(constant->value));
  }
  const std::string text = join(joined(mapped(source.input_names, quote), {weights.begin(), weights.end()}));
  return hash_for_profile(text.data(), text.size());
}

}  // namespace ingot::quantization
