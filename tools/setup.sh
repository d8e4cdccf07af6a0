# shellcheck shell=bash
# The set-up behind ./dev, which sources this file. A need_* function installs one thing unless it is there,
# and makes it the one that later commands find. Only apt writes outside the clone.

# What the compiler is built with. `./dev demo` installs no more than these and llvm_apt_packages.
system_packages=(
  ccache cmake g++ ninja-build python3-dev python3-venv
  libcli11-dev libflatbuffers-dev libfmt-dev libprotozero-dev libxxhash-dev
  libzip-dev libzstd-dev nlohmann-json3-dev opencl-c-headers zlib1g-dev
)
test_packages=(git libgmock-dev libgtest-dev libvips42 time)
opencl_packages=(ocl-icd-libopencl1 oclgrind pocl-opencl-icd)
emulator_packages=(nodejs qemu-system-arm qemu-user)
llvm_apt_packages=(clang-22 liblld-22-dev lld-22 llvm-22-dev)
llvm_conda_packages=(clang-tools=22 clangxx=22 lld=22 llvm-tools=22 llvmdev=22 mlir=22 zlib)

say() { echo "dev: $*" >&2; }

fail() {
  say "error: $*"
  exit 1
}

have() { command -v "$1" >/dev/null; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

apt_get() { as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >&2; }

apt_installed() {
  (($(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) >= $#))
}

apt_install() {
  say "installing $*"
  apt_get install --yes --no-install-recommends "$@"
}

# Prints the first of conda's clients that is on the PATH, or fails.
conda_client() { command -v micromamba || command -v mamba || command -v conda; }

conda_create() {
  say "installing ${*:2} from conda-forge into $1"
  rm -rf "$1"
  "$(conda_client)" create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >&2
}

need_packages() {
  if ! have apt-get; then
    say "there is no apt here, so the equivalents of these must be installed: $*"
  elif ! apt_installed "$@"; then
    apt_get update
    apt_install "$@"
  fi
}

need_system_packages() { need_packages "${system_packages[@]}"; }

need_opencl() { need_packages "${opencl_packages[@]}"; }

# These run what is compiled for other processors.
need_emulators() { need_packages "${emulator_packages[@]}"; }

# The text and the photographs that bench/models/samples.py reads.
need_sample_text() { need_packages fortunes; }

need_samples() {
  need_sample_text
  need_packages gcompris-qt-data
}

# Sets `llvm` to the prefix of an LLVM 22 that has clang, LLD and their libraries.
need_llvm() {
  local from_apt=/usr/lib/llvm-22 from_conda=$root/.toolchain/llvm
  if apt_installed "${llvm_apt_packages[@]}"; then
    llvm=$from_apt
  elif [[ $(cat "$from_conda/.complete" 2>/dev/null) == "${llvm_conda_packages[*]}" ]]; then
    llvm=$from_conda
  elif have apt-get && apt_get update && apt-cache show llvm-22-dev &>/dev/null; then
    apt_install "${llvm_apt_packages[@]}"
    llvm=$from_apt
  elif conda_client >/dev/null; then
    conda_create "$from_conda" "${llvm_conda_packages[@]}"
    echo "${llvm_conda_packages[*]}" >"$from_conda/.complete"
    llvm=$from_conda
  else
    fail "Ingot needs LLVM 22, which apt does not offer here. Either add a source of these packages:" \
      "${llvm_apt_packages[*]}; or put micromamba, mamba or conda on the PATH, and run this again."
  fi
}

need_toolchain() {
  need_system_packages
  need_llvm
  export PATH=$llvm/bin:$PATH CC=$llvm/bin/clang CXX=$llvm/bin/clang++ LDFLAGS=-fuse-ld=lld
  export CMAKE_PREFIX_PATH=$llvm${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  if [[ -d $llvm/conda-meta ]]; then
    # conda-forge's clang must be pointed at the system's headers and libraries. Its LLVM needs the C++
    # library that comes with it, which may be newer than the system's.
    CFLAGS="--sysroot=/ --target=$(g++ -dumpmachine)"
    export CFLAGS CXXFLAGS=$CFLAGS PATH=$PATH:$llvm/libexec/llvm
    LDFLAGS+=" -L$llvm/lib -Wl,-rpath,$llvm/lib"
    export LD_LIBRARY_PATH=$llvm/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  fi
}

# Installs further packages of apt's LLVM. The one from conda-forge has them from the start.
need_llvm_packages() { [[ -d $llvm/conda-meta ]] || need_packages "$@"; }

# Adds what the TOSA importer and the tests need: MLIR, the sanitizers' runtimes and FileCheck.
need_full_toolchain() {
  need_toolchain
  need_packages "${test_packages[@]}"
  need_llvm_packages libclang-rt-22-dev libmlir-22-dev llvm-22-tools
}

need_linters() {
  need_toolchain
  need_llvm_packages clang-format-22 clang-tidy-22
  need_python lint
}

# Prints the address, the suite and the component from which apt takes a package.
apt_origin() {
  local address suite
  read -r address suite _ < <(apt-cache madison "$1" | cut -d '|' -f 3) || fail "apt does not offer $1"
  echo "$address ${suite/\// }"
}

# Builds a static library from the source package that a development package came from.
build_static_library() (
  local package=$1 folder=$2 origin
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  say "building a static library from the source of $package"
  origin=$(apt_origin "$package")
  echo "deb-src $origin" >sources.list
  mkdir -p lists/partial
  # This apt has package lists of its own, so that the system's stay as they are.
  local apt=(apt-get -qq -o "APT::Sandbox::User=$(id -un)" -o Dir::Etc::SourceParts=- -o "Dir::Cache=$scratch"
    -o "Dir::Etc::SourceList=$scratch/sources.list" -o "Dir::State::Lists=$scratch/lists")
  "${apt[@]}" update
  "${apt[@]}" source "$package"
  cmake -S ./*/debian/.. -B build -G Ninja -Wno-dev --log-level=ERROR --no-warn-unused-cli \
    -DCMAKE_BUILD_TYPE=MinSizeRel -DBUILD_SHARED_LIBS=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON \
    -DCMAKE_ARCHIVE_OUTPUT_DIRECTORY="$folder" "${@:3}"
  cmake --build build
) >/dev/null

# Sets `static_libraries` to a folder with fmt and libzip, of which Debian has only shared libraries.
need_static_libraries() {
  static_libraries=$root/.toolchain/static
  need_full_toolchain
  [[ ! -d $llvm/conda-meta ]] || fail "static links need LLVM 22 from apt. Add a source of: ${llvm_apt_packages[*]}"
  need_packages dpkg-dev xz-utils
  [[ -f $static_libraries/libfmt.a ]] || build_static_library libfmt-dev "$static_libraries" -DFMT_{DOC,TEST}=OFF
  [[ -f $static_libraries/libzip.a ]] || build_static_library libzip-dev "$static_libraries" \
    -DENABLE_{BZIP2,GNUTLS,LZMA,MBEDTLS,OPENSSL,ZSTD}=OFF -DBUILD_{DOC,EXAMPLES,REGRESS,TOOLS}=OFF
}

# Sets `bare_root` to a folder with this release of Debian: what it calls essential, Python, and the C++ library,
# which NumPy's wheel needs as Ingot's does.
need_bare_root() {
  local address suite
  bare_root=$root/.toolchain/bare-root
  [[ -f $bare_root.complete ]] && return
  need_packages mmdebstrap
  say "installing a bare Debian into $bare_root"
  read -r address suite _ <<<"$(apt_origin base-files)"
  as_root rm -rf --one-file-system "$bare_root"
  as_root mmdebstrap --quiet --variant=essential --include=python3-venv,libstdc++6 "$suite" "$bare_root" \
    "deb $address $suite main" >&2
  touch "$bare_root.complete"
}

# Takes the versions of CUDA, cuBLAS and cuDNN. Their headers and stubs come without the libraries.
need_cuda_headers() {
  local prefix=$root/.toolchain/cuda-$1
  [[ -f $prefix/include/cudnn.h ]] && return
  conda_client >/dev/null || fail "NVIDIA's headers come from conda-forge, so put micromamba, mamba or conda on the PATH"
  conda_create "$prefix" --no-deps cuda-{crt,cudart,driver}-dev_linux-64="$1" cuda-nvrtc-dev="$1" \
    libcublas-dev="$2" libcudnn-dev="$3"
}

# Installs requirements/NAME.txt into an environment. A copy of the list, kept there, tells when it has changed.
pip_install() {
  local environment=$1 list=requirements/$2.txt
  cmp -s "$list" "$environment/$2.txt" && return
  say "installing $list into $environment"
  "$environment/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$list" >&2 &&
    cp "$list" "$environment/"
}

need_python() {
  [[ -x .venv/bin/pip ]] || python3 -m venv .venv
  PATH=$root/.venv/bin:$PATH
  pip_install .venv "$1"
}

# Installs PyTorch and a list of requirements, by default those of the exporters, and sets `torch_python`. PyTorch
# gets an environment of its own, with .venv's version of Python, so that it imports the same build of Ingot.
# conda-forge comes first because it has a build for the CPU alone, where pip's brings gigabytes of CUDA libraries.
need_pytorch() {
  local prefix=$root/.toolchain/pytorch version
  version=$(python3 -c 'import sysconfig; print(sysconfig.get_python_version())')
  local link=$prefix/lib/python$version/site-packages/ingot.pth
  if [[ ! -f $link ]]; then
    if conda_client >/dev/null; then
      conda_create "$prefix" "python=$version" pip 'pytorch-cpu>=2.9' torchvision
    else
      python3 -m venv --clear "$prefix"
    fi
  fi
  echo "$root/build/python" >"$link"
  pip_install "$prefix" "${1:-export}"
  torch_python=$prefix/bin/python
}

# TensorFlow gets an environment of its own, since it only converts models.
need_tensorflow() {
  local prefix=$root/.toolchain/tensorflow
  [[ -x $prefix/bin/pip ]] || python3 -m venv "$prefix"
  pip_install "$prefix" tensorflow
  # Only Keras 2 converts to the fused LSTM. It would bring the GPU's build of TensorFlow along.
  "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps 'tf-keras~=2.22.0' >&2
}

# Ray is large, and only its examples need it.
need_ray() {
  local prefix=$root/.toolchain/ray
  need_packages iproute2
  [[ -x $prefix/bin/pip ]] || python3 -m venv "$prefix"
  pip_install "$prefix" ray
  echo "$root/build/python" >"$("$prefix/bin/python" -c 'import site; print(site.getsitepackages()[0])')/ingot.pth"
  PATH=$PATH:/usr/sbin
}

# Installs a list of requirements into an environment for the benchmark, which leaves out what fails to install.
want_installed() { pip_install "$1" "$2" || say "$2 does not install here, so the benchmark leaves it out"; }

# Installs another compiler for the benchmark, into an environment of its own.
want_compiler() {
  local prefix=$root/.toolchain/$1
  [[ -x $prefix/bin/pip ]] || python3 -m venv "$prefix"
  want_installed "$prefix" "$1"
}
