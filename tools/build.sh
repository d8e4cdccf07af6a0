# shellcheck shell=bash
# The commands that build the sources, lint them and rewrite them.

# Takes a build folder and options for CMake. Every build that ./dev makes of the compiler has the same flags, so
# that they all share their objects.
run_cmake() {
  local folder=$1
  need_python build
  local options=(
    -G Ninja -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
    -DCMAKE_C_COMPILER="$CC" -DCMAKE_CXX_COMPILER="$CXX" -DINGOT_WARNINGS_AS_ERRORS=ON
    -DINGOT_PYTHON=ON -DPython_EXECUTABLE="$root/.venv/bin/python" "${@:2}"
  )
  # Ninja notices every other reason to configure again.
  if [[ ! -f $folder/build.ninja || $(cat "$folder/options" 2>/dev/null) != "${options[*]}" ]]; then
    cmake --fresh -B "$folder" "${options[@]}" >&2
    echo "${options[*]}" >"$folder/options"
  fi
}

# Configures the whole project. Takes the folder, which is build/ by default, and further options for CMake.
configure() {
  need_full_toolchain
  run_cmake "${1:-build}" -DINGOT_TESTS=ON -DINGOT_EXAMPLES=ON "${@:2}"
}

# Builds targets in build/, and lets later commands find the package and the programs there.
build_targets() {
  cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2
  echo "$root/build/python" >"$(python -c 'import site; print(site.getsitepackages()[0])')/ingot.pth"
  PATH=$root/build/bin:$PATH
}

# Builds the package `ingot` and the command, which is all that the examples and most checks use.
build_product() { command_build _native ingot; }

command_build() {
  configure
  build_targets "${@:-all}"
}

# A fresh clone is configured without the tests and the TOSA importer, which spares installing GoogleTest and MLIR.
command_demo() {
  if grep -qs INGOT_TESTS=ON build/options; then
    configure
  else
    need_toolchain
    run_cmake build -DINGOT_MLIR=OFF
  fi
  build_targets _native
  python examples/digits/classify.py
}

# Prints the C and C++ files, each followed by a zero byte.
native_files() {
  find . \( -path './.*' -o -path './build*' \) -prune -o -regextype egrep -regex '.*\.(c|h|cpp|hpp)' -print0
}

command_lint() {
  configure
  cmake --build build --target build.ninja >&2  # clang-tidy needs today's list of files.
  need_linters
  native_files | xargs -0 -r clang-format --dry-run --Werror
  ruff check
  ruff format --check
  mypy
  run-clang-tidy -p build -quiet -j "$(nproc)" -source-filter '(?!.*/site-packages/)'
  clang-tidy -p build --quiet bench/suites/*.c
}

command_format() {
  need_linters
  native_files | xargs -0 -r clang-format -i
  ruff check --select I --fix
  ruff format
}

command_operators() {
  command_build operator_table _native
  for format in onnx tflite tosa; do
    sed -i '/^| Operator |/,$d' "docs/reference/$format.md"
    operator_table "$format" >>"docs/reference/$format.md"
  done
  need_pytorch pytorch
  sed -i '/^| Initial |/,$d' docs/reference/pytorch.md
  "$torch_python" -m ingot._torch.coverage >>docs/reference/pytorch.md
}
