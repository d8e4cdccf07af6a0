#include "api/files/calibration_files.hpp"

#include <set>

#include "api/images/formats.hpp"
#include "api/images/picture.hpp"
#include "api/internals.hpp"
#include "frontend/numpy/numpy_files.hpp"
#include "support/context.hpp"
#include "support/file.hpp"

namespace ingot::api {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 3> array_extensions{".npz", ".npy", ".pb"};

bool is_array_file(const fs::path& file) { return contains(array_extensions, extension_of(file)); }
bool is_data(const fs::path& file) { return is_array_file(file) || is_image_file(file); }

/// Finds files at any depth, in the order of their names. It follows links to folders, and enters each folder
/// once. Labels and notes are left out, and so is each `._NAME`, in which macOS keeps the attributes of NAME.
void find_data(const fs::path& folder, std::set<fs::path>& entered, std::vector<fs::path>& files) {
  if (!entered.insert(fs::canonical(folder)).second) return;
  const std::set<fs::path> entries{fs::directory_iterator(folder), fs::directory_iterator()};
  for (const fs::path& entry : entries) {
    if (entry.filename().string().starts_with("._")) continue;
    if (std::error_code broken_link; fs::is_directory(entry, broken_link)) {
      find_data(entry, entered, files);
    } else if (is_data(entry)) {
      files.push_back(entry);
    }
  }
}

std::vector<fs::path> data_in(const fs::path& folder) {
  std::set<fs::path> entered;
  std::vector<fs::path> files;
  try {
    find_data(folder, entered, files);
  } catch (const fs::filesystem_error& error) {
    fail("cannot read {}: {}", error.path1().string(), error.code().message());
  }
  if (files.empty())
    fail("{} holds no calibration data: no .npz, .npy or .pb file, and no image", folder.string());
  return files;
}

/// Finds each input's array by its name, or else by its position if `numpy.savez` numbered the arrays or
/// there is just one. Other arrays, such as labels, are ignored.
NamedArrays read_archive(const fs::path& file, const std::vector<Port>& inputs) {
  const std::vector<StoredArray> entries = open_npz(file);
  NamedArrays arrays;
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    const std::string& name = inputs[position].name;
    auto found = std::ranges::find(entries, name, &StoredArray::name);
    if (found == entries.end())
      found = std::ranges::find(entries, fmt::format("arr_{}", position), &StoredArray::name);
    if (entries.size() == 1 && inputs.size() == 1) found = entries.begin();
    if (found == entries.end()) {
      const auto names = mapped(entries, [](const StoredArray& entry) { return quote(entry.name); });
      fail("{} has no array for input {}; it has {}", file.string(), quote(name),
           names.empty() ? "none" : join(names));
    }
    arrays[name] = Internals::wrap(found->read());
  }
  return arrays;
}

/// Yields a batch for each file, and for each page or frame of an image file.
struct FileBatches {
  std::vector<fs::path> files;
  std::vector<Port> inputs;
  ImageOptions options;
  std::size_t next_file = 0;
  int next_page = 0;

  std::optional<quantization::Batch> operator()() {
    if (next_file == files.size()) return std::nullopt;
    const fs::path& file = files[next_file];
    const NamedArrays arrays = read(file);
    if (next_page == 0) ++next_file;
    return as_batch(file.string(), arrays, inputs);
  }

  NamedArrays read(const fs::path& file) {
    if (extension_of(file) == ".npz") return read_archive(file, inputs);
    if (inputs.size() != 1) {
      fail("{} holds one array, and the model takes {}; save them by name in .npz files", file.string(),
           inputs.size());
    }
    const Port& input = inputs.front();
    if (is_array_file(file)) return {{input.name, read_array(file)}};
    const Picture picture = decode_image(file, next_page);
    next_page = (next_page + 1) % picture.pages;
    return {{input.name, as_input(picture, file.string(), input, options)}};
  }
};

}  // namespace

quantization::Batch as_batch(std::string name, const NamedArrays& arrays, const std::vector<Port>& inputs) {
  quantization::Batch batch{std::move(name)};
  const auto convert = [&] {
    for (const Array& array : in_order(inputs, arrays))
      batch.arrays.push_back(tensor_for(inputs[batch.arrays.size()], array));
  };
  in_context([&] { return batch.name; }, convert);
  return batch;
}

quantization::Evidence open_calibration(const CalibrationFiles& files, const std::vector<Port>& inputs) {
  const fs::path& path = files.path;
  std::error_code fault;
  if (!fs::exists(path, fault)) fail("there is no calibration data at {}", path.string());
  const bool is_folder = fs::is_directory(path, fault);
  if (!is_folder && extension_of(path) == ".json")
    return std::make_shared<const quantization::Profile>(quantization::Profile::read(path));
  if (!is_folder && !is_data(path))
    fail(
        "{} is not calibration data, which is an .npz or .npy file, a folder of those or of images, or a "
        ".json profile",
        path.string());

  return FileBatches{is_folder ? data_in(path) : std::vector{path},
                     inputs,
                     {files.mean, files.deviation, files.fit, files.fill}};
}

}  // namespace ingot::api
