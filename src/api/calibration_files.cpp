#include "api/calibration_files.hpp"

#include "api/image.hpp"
#include "api/internals.hpp"
#include "import/numpy/numpy_files.hpp"
#include "import/onnx/importer.hpp"
#include "support/extension.hpp"

namespace ingot::api {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 3> array_extensions{".npz", ".npy", ".pb"};
constexpr std::array<std::string_view, 5> image_extensions{".png", ".jpg", ".jpeg", ".bmp", ".gif"};

bool is_image(const fs::path& file) { return contains(image_extensions, extension_of(file)); }
bool is_data(const fs::path& file) {
  return is_image(file) || contains(array_extensions, extension_of(file));
}

/// At any depth, in the order of their names. Hidden files, labels and notes are left out.
std::vector<fs::path> data_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code fault;
  for (fs::recursive_directory_iterator entry(folder, fault), end; !fault && entry != end;
       entry.increment(fault)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code broken_link; is_data(entry->path()) && !entry->is_directory(broken_link)) {
      files.push_back(entry->path());
    }
  }
  if (fault) fail("cannot read {}: {}", folder.string(), fault.message());
  if (files.empty())
    fail("{} holds no calibration data: no .npz, .npy or .pb file, and no PNG, JPEG, BMP or GIF image",
         folder.string());
  std::ranges::sort(files);
  return files;
}

/// Arrays go by name, and any others, such as labels, are left out. Failing that they go by position, if
/// `numpy.savez` numbered them or there is just one.
NamedArrays read_archive(const fs::path& file, const std::vector<Port>& inputs) {
  const std::vector<ArchiveEntry> entries = read_npz(file);
  NamedArrays arrays;
  for (std::size_t position = 0; position < inputs.size(); ++position) {
    const std::string& name = inputs[position].name;
    auto found = std::ranges::find(entries, name, &ArchiveEntry::name);
    if (found == entries.end())
      found = std::ranges::find(entries, fmt::format("arr_{}", position), &ArchiveEntry::name);
    if (entries.size() == 1 && inputs.size() == 1) found = entries.begin();
    if (found == entries.end()) {
      const auto names = mapped(entries, [](const ArchiveEntry& entry) { return quote(entry.name); });
      fail("{} has no array for input {}; it has {}", file.string(), quote(name),
           names.empty() ? "none" : join(names));
    }
    arrays[name] = Internals::wrap(found->tensor);
  }
  return arrays;
}

NamedArrays read_data(const fs::path& file, const std::vector<Port>& inputs,
                      const Normalization& normalization) {
  if (extension_of(file) == ".npz") return read_archive(file, inputs);
  if (inputs.size() != 1)
    fail("{} holds one array, and the model takes {}; save them by name in .npz files", file.string(),
         inputs.size());
  const Port& input = inputs.front();
  if (is_image(file)) return {{input.name, read_image(file, input, normalization)}};
  const auto read_pb = [&] {
    const auto [name, tensor] = import_onnx_tensor(file);
    return tensor;
  };
  return {{input.name, Internals::wrap(extension_of(file) == ".npy" ? read_npy(file) : read_pb())}};
}

}  // namespace

quantization::Batch as_batch(std::string name, const NamedArrays& arrays, const std::vector<Port>& inputs) {
  try {
    return {name, mapped(converted(inputs, in_order(inputs, arrays)),
                         [](const Array& array) { return Internals::unwrap(array); })};
  } catch (const Error& error) {
    fail("{}: {}", name, error.what());
  }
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

  return [inputs, normalization = Normalization{files.mean, files.deviation},
          paths = is_folder ? data_in(path) : std::vector{path},
          next = std::size_t{0}]() mutable -> std::optional<quantization::Batch> {
    if (next == paths.size()) return std::nullopt;
    const fs::path& file = paths[next++];
    return as_batch(file.string(), read_data(file, inputs, normalization), inputs);
  };
}

}  // namespace ingot::api
