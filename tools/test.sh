# shellcheck shell=bash
# `./dev test`. A subject is a folder under tests/ that holds tests, itself or in its subfolders.

# Prints the files under a folder that pytest collects in .venv. pyproject.toml excludes the same three folders.
python_tests_in() {
  {
    find "$1" -name 'test_*.py'
    grep --recursive --files-with-matches --include '*.graph' '^// show:' "$1" || true
  } | sed -E '\#^tests/(examples/browser|examples/ray|frontend/pytorch)/#d'
}

# Prints the files under a folder that register tests with CTest.
native_tests_in() {
  grep --recursive --files-with-matches --include CMakeLists.txt -E '^\s*(add_test|ingot_test|ingot_test_operator_table)\(' "$1" || true
}

subjects() {
  { python_tests_in tests && native_tests_in tests && echo tests/frontend/pytorch/; } |
    awk -F / '{ path = ""; for (i = 2; i < NF; ++i) print path = path (i > 2 ? "/" : "") $i }' | LC_ALL=C sort --unique
}

test_usage() {
  cat <<END
usage: ./dev test [SUBJECT] [PYTEST-OPTION...]

Builds what a subject needs, and runs its C++ and Python tests. The subjects are the folders of tests/:

$(subjects | paste --serial --delimiters ' ' | fold --spaces --width 100 | sed 's/^/  /; s/ $//')
END
}

command_test() {
  local folder=tests subject
  if [[ ${1-} =~ ^(-h|--help|help)$ ]]; then
    test_usage
    return
  elif [[ ${1:--} != -* ]]; then
    subject=${1#tests/} && subject=${subject%/}
    if ! grep --quiet --fixed-strings --line-regexp -e "$subject" <<<"$(subjects)"; then
      say "error: there is no subject \"$1\""
      test_usage >&2
      exit 2
    fi
    folder=tests/$subject
    shift
  fi

  local targets=() in_venv has_pytorch=
  in_venv=$(python_tests_in "$folder")
  [[ tests/frontend/pytorch/ != "$folder"/* ]] || has_pytorch=yes
  [[ -z $in_venv$has_pytorch ]] || targets+=(_native ingot)
  [[ ! -f $folder/CMakeLists.txt ]] || targets+=("$folder/all")
  # CTest's root is above tests/, since the examples register tests too.
  local ctest_folder=build/$folder
  [[ $folder != tests ]] || { targets=(all) && ctest_folder=build; }
  command_build "${targets[@]}"

  if [[ -n $in_venv ]]; then
    need_opencl
    need_emulators
    need_python test
  fi
  if [[ -n $(native_tests_in "$folder") ]]; then
    ctest --test-dir "$ctest_folder" --parallel "$(nproc)" --timeout 1800 --output-on-failure --no-tests=error
  fi
  if [[ -n $in_venv ]]; then
    # The tests of a file share fixtures.
    pytest --numprocesses "$(nproc)" --maxprocesses 8 --dist loadfile "$folder" "$@"
  fi
  if [[ -n $has_pytorch ]]; then
    need_pytorch pytorch
    "$torch_python" -m pytest tests/frontend/pytorch "$@"
  fi
}
