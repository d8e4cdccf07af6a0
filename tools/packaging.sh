# shellcheck shell=bash
# The commands that make something to ship, in dist/.

# Moves a file into dist/, if it is under a number of megabytes.
deliver() {
  local bytes
  bytes=$(stat --format %s "$1")
  ((bytes < $2 * 1000000)) || fail "$1 has $bytes bytes, which is not under $2 MB"
  mkdir -p dist
  mv "$1" dist/
  echo "wrote dist/${1##*/} ($((bytes / 1000000)) MB)"
}

command_gpu-kit() {
  local kit=build-kit/ingot-gpu-kit
  need_static_libraries
  configure build-kit -DINGOT_GPU_KIT=ON -DINGOT_STATIC_LIBRARIES="$static_libraries"
  cmake --build build-kit --target gpu_kit >&2
  rm -rf "$kit" dist/ingot-gpu-kit.tar.xz
  cmake --install build-kit --strip --component gpu_kit --prefix "$kit" >/dev/null
  # The part of nanobind that depends on Python's version.
  for version in 3.11 3.12 3.13 3.14; do
    pip install --quiet --disable-pip-version-check --no-compile --only-binary :all: --python-version "$version" \
      --target "build-kit/nanobind/$version" --upgrade nanobind-backend >&2
    cp -r "build-kit/nanobind/$version/nanobind_backend" "$kit/python"
  done
  if ldd "$kit"/{bin,lib}/* | grep '=>' | grep -Ev '^\slib(c|m|gcc_s|stdc\+\+|ingot_compiler)\.so' >&2; then
    fail "the kit needs those libraries, which are not the system's C and C++ libraries"
  fi
  tar --create --use-compress-program "xz -2 -T0" --owner=0 --group=0 --file "$kit.tar.xz" --directory build-kit "${kit#*/}"
  deliver "$kit.tar.xz" 50
}

command_wheel() {
  need_static_libraries
  need_python build
  need_python wheel
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
  # These are the flags of build/, so that ccache supplies its objects.
  export CMAKE_ARGS="-DINGOT_WARNINGS_AS_ERRORS=ON ${CMAKE_ARGS-}"
  export SKBUILD_BUILD_DIR=build-wheel
  rm -rf {dist,build-wheel}/ingot_compiler-*.whl build-wheel/audited
  pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation --wheel-dir build-wheel \
    --config-settings cmake.define.INGOT_STATIC_LIBRARIES="$static_libraries" . >&2
  auditwheel repair --wheel-dir build-wheel/audited build-wheel/ingot_compiler-*.whl >&2
  deliver build-wheel/audited/ingot_compiler-*.whl 100
  source tests/wheel/trials.sh
  try_in_bare_root "$root"/dist/ingot_compiler-*.whl
  try_beside_pytorch "$root"/dist/ingot_compiler-*.whl
  try_from_source
}
