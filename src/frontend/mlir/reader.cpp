// MLIR's parser trusts its input: damaged bytecode can crash it or exhaust memory, and deep brackets overflow
// its stack. So it runs in a child process, which writes the tree to a file in memory. Weights stay views of
// that file, and all that MLIR allocated goes with the child.
#include "frontend/mlir/reader.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <system_error>

#include "runtime/system/shared_library.hpp"
#include "support/file.hpp"

namespace ingot::mlir_reader {
namespace {

constexpr auto unreadable = "MLIR's parser gave up on it, so it is damaged or nests too deeply";

/// The tree, or else an error message.
using ParseOutcome = std::variant<std::string, Region>;

/// A two-way serializer: `transfer` writes an item or reads it, so that one description serves both
/// processes.
class Channel {
 public:
  explicit Channel(std::FILE* out) : out_(out) {}
  explicit Channel(SharedBytes in) : in_(std::move(in)) {}

  template <class Item>
  void transfer(Item& item) {
    if constexpr (std::is_scalar_v<Item>) {
      std::memmove(&item, transfer_bytes(&item, sizeof item), sizeof item);
    } else {
      std::apply([this](auto&... fields) { (this->transfer(fields), ...); }, item.fields());
    }
  }

  void transfer(std::string& text) {
    const std::size_t size = transferred(text.size());
    text = std::string(transfer_bytes(text.data(), size), size);
  }

  template <class Item>
  void transfer(std::vector<Item>& items) {
    const std::size_t count = transferred(items.size());
    for (std::size_t i = 0; i < count; ++i) transfer(i < items.size() ? items[i] : items.emplace_back());
    items.resize(count);
  }

  template <class Item>
  void transfer(std::optional<Item>& item) {
    if (transferred(item.has_value())) transfer(item ? *item : item.emplace());
  }

  template <class First, class Second>
  void transfer(std::variant<First, Second>& either) {
    if (transferred(either.index()) != either.index()) either = Second();
    std::visit([this](auto& chosen) { this->transfer(chosen); }, either);
  }

  /// The tensor must be dense, or a splat.
  void transfer(Tensor& tensor) {
    const DType dtype = transferred(tensor.dtype());
    const Integers shape = transferred(tensor.shape());
    const bool is_splat = transferred(tensor.is_splat());
    const Integers stored = is_splat ? Integers() : shape;
    const char* data = transfer_bytes(tensor.data(), TensorType{dtype, to_shape(stored)}.bytes().value());
    if (out_ != nullptr) return;
    tensor = Tensor(dtype, stored, in_.share(data));
    if (is_splat) tensor = tensor.view(shape, Integers(shape.size(), 0));
  }

 private:
  template <class Item>
  Item transferred(Item item) {
    transfer(item);
    return item;
  }

  const char* transfer_bytes(const void* own, std::size_t size) {
    if (out_ != nullptr) {
      if (size != 0 && std::fwrite(own, size, 1, out_) != 1) ::_exit(1);
      return static_cast<const char*>(own);
    }
    if (size > in_.size - position_) throw Error(unreadable);
    return in_.text().data() + std::exchange(position_, position_ + size);
  }

  std::FILE* out_ = nullptr;
  SharedBytes in_;
  std::size_t position_ = 0;
};

using Parser = decltype(&ingot_parse_mlir);

Parser load_parser() {
  runtime::SharedLibrary library({"libingot_mlir.so"}, runtime::SharedLibrary::Binding::lazy);
  const Parser parser = library.find("ingot_parse_mlir");
  if (parser == nullptr) fail("cannot load Ingot's reader of MLIR, which needs MLIR 22: {}", library.error());
  return parser;
}

/// Makes this process end in silence if it crashes, or takes far more than a file of that size needs.
void confine(std::size_t size) {
  for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) std::signal(signal, SIG_DFL);
  ::prctl(PR_SET_DUMPABLE, 0);
  ::close(STDERR_FILENO);
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const auto limit = [](auto resource, rlim_t most) {
    const rlimit both{most, most};
    ::setrlimit(resource, &both);
  };
  // The child may map 512 MiB plus 64 times the file's size more, and compute for 5 s plus 1 s for each MiB.
  limit(RLIMIT_AS, (pages * ::getpagesize()) + (512 << 20) + (64 * size));
  limit(RLIMIT_CPU, 5 + (size >> 20));
}

[[noreturn]] void run_child(Parser parse, std::string_view file, std::FILE* out) noexcept {
  confine(file.size());
  const auto finish = [&](ParseOutcome outcome) {
    Channel(out).transfer(outcome);
    ::_exit(std::fflush(out));
  };
  try {
    parse(file, [&](Region& tree) { finish(std::move(tree)); });
  } catch (const Error& error) {
    finish(error.what());
  }
  ::_exit(1);
}

}  // namespace

Region read_mlir(std::string_view file) {
  static const Parser parse = load_parser();
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> shared(
      ::fdopen(::memfd_create("mlir", MFD_CLOEXEC), "w"), std::fclose);
  const pid_t child = shared ? ::fork() : -1;
  if (child < 0) fail("cannot start MLIR's parser: {}", std::generic_category().message(errno));
  if (child == 0) run_child(parse, file, shared.get());
  // A host that ignores SIGCHLD gets no exit status. None is needed: a failed child leaves too few bytes.
  while (::waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;

  ParseOutcome outcome;
  Channel(read_file(fmt::format("/proc/self/fd/{}", ::fileno(shared.get())))).transfer(outcome);
  if (const auto* message = std::get_if<std::string>(&outcome)) throw Error(*message);
  return std::get<Region>(std::move(outcome));
}

}  // namespace ingot::mlir_reader
