# shellcheck shell=bash
# The ways in which `./dev wheel` installs Ingot as a user would. Each runs in a subshell, and sees nothing of build/.

# Makes a scratch folder, with copies of the checks and of their models, for as long as the subshell lasts.
make_scratch() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cp -r tests/wheel/*.py examples/digits tests/frontend/pytorch/stored/small.* "$scratch"
  for format in tflite tosa; do cp -r "tests/frontend/$format/stored" "$scratch/$format"; done
  unset PYTHONPATH
  export INGOT_CACHE_DIR=$scratch/cache
}

# Takes the wheel. Its dependencies are fetched beforehand, so the root needs no network.
try_in_bare_root() (
  need_bare_root
  make_scratch
  pip download --quiet --disable-pip-version-check --dest "$scratch/wheels" "${1}[images]" >&2
  as_root rm -rf "$bare_root/trial"
  as_root cp -r "$scratch" "$bare_root/trial"
  as_root unshare --mount-proc --root "$bare_root" --wd /trial env -i PATH=/trial/environment/bin:/usr/bin LANG=C.UTF-8 sh -ec '
    python3 -m venv environment
    pip install --quiet --no-index --find-links wheels ingot-compiler
    python -m unittest --verbose alone bare
    pip install --quiet --no-index --find-links wheels "ingot-compiler[images]"
    python -m unittest --verbose images'
)

# Takes the wheel. The environment borrows PyTorch's packages by their folder, and so without its ingot.pth.
try_beside_pytorch() (
  need_pytorch pytorch
  make_scratch
  local packages='import site; print(site.getsitepackages()[0])' pytorch=$root/.toolchain/pytorch/bin/python
  "$pytorch" -m venv "$scratch/environment"
  PATH=$scratch/environment/bin:$PATH
  "$pytorch" -c "$packages" >"$(python -c "$packages")/pytorch.pth"
  pip install --quiet --disable-pip-version-check "$1"
  cd "$scratch"
  python -m unittest --verbose beside_pytorch
)

# Has pip clone and build the last commit, which then links the system's libraries.
try_from_source() (
  make_scratch
  cd "$scratch"
  python -m venv environment
  PATH=$scratch/environment/bin:$PATH
  unset CC CXX LDFLAGS CMAKE_PREFIX_PATH  # which ./dev has set, and a user has not
  TMPDIR=$scratch CCACHE_BASEDIR=$scratch pip install --quiet --disable-pip-version-check "git+file://$root"
  python -m unittest --verbose alone
)
