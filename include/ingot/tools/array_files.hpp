// Reads a model's inputs from files, and writes its outputs to files, as `ingot run` does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ingot/model.hpp"
#include "ingot/tools/image.hpp"

namespace ingot::inline v1 {

/// Reads a `.npy` file, or a `.pb` file that holds an ONNX TensorProto.
Array read_array(const std::filesystem::path& path);

/// Returns whether a file for a model's outputs is a `.npy` file, and not an archive. If so, throws unless
/// there is exactly one output.
bool takes_one_array(const std::filesystem::path& path, std::size_t outputs);

/// Writes an `.npz` archive or, if the path ends in `.npy`, the only array. A dtype that NumPy lacks is
/// widened, as bfloat16 is to float32.
void write_arrays(const std::filesystem::path& path, std::span<const std::pair<std::string, Array>> arrays);

/// A `.npy`, `.npz` or `.pb` file, or an image.
struct InputSource {
  std::filesystem::path path;
  /// The name of the input that the file is for, if the caller knows it.
  std::string input{};
};

/// Reads files for some of a model's inputs. An array goes to the input that its source names, or else to the
/// input of its own name in an `.npz` or `.pb` file. The other arrays fill the remaining inputs in order.
NamedArrays read_inputs(const std::vector<InputSource>& sources, const std::vector<Port>& inputs,
                        const ImageOptions& images = {});

/// Returns an array for every input: the given ones, converted as a run would convert them, and pseudorandom
/// ones for the rest. Those hold floats in [-1, 1), or else 0 and 1, which are valid as indices and as masks.
/// A symbolic dim is 1 unless `given`, `shapes`, `dims` or, failing those, `typical_dims` sets it.
NamedArrays complete_inputs(const std::vector<Port>& inputs, NamedArrays given = {}, Shapes shapes = {},
                            std::map<std::string, std::int64_t> dims = {},
                            std::map<std::string, std::int64_t> typical_dims = {});

}  // namespace ingot::inline v1
