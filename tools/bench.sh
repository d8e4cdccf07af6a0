# shellcheck shell=bash
# `./dev bench`, and the export of the models that it and some checks run.

# Takes the names of models, and by default exports all.
need_models() {
  if [[ -n $(python -m bench.models.catalog "$@") ]]; then
    need_pytorch
    "$torch_python" -m bench.models.export ${1:+--models "$@"} >&2
  fi
}

# Takes a module of bench/ and its arguments.
run_on_models() {
  build_product
  need_python bench
  [[ " $* " == *" --help "* || $* =~ ^bench\ (language|operators|scaling)($|\ --) ]] || need_models
  INGOT_TUNING=0 python -m "$@"  # The published figures are of untuned models.
}

# Builds llama.cpp for this processor, with the system's compiler and its OpenMP. That takes minutes.
need_llama_cpp() {
  need_system_packages
  need_python bench
  CC=gcc CXX=g++ PIP_NO_CACHE_DIR=1 CMAKE_ARGS="-DCMAKE_PROJECT_llama_cpp_INCLUDE=$root/tools/llama_cpp.cmake" \
    pip_install .venv llama-cpp
}

# The model builder of onnxruntime-genai needs PyTorch, and openvino-genai needs a release of OpenVINO of its own.
need_language_engines() {
  need_llama_cpp
  need_sample_text
  need_pytorch
  want_installed "$root/.toolchain/pytorch" onnxruntime-genai
  want_compiler openvino-genai
}

command_bench() {
  if [[ ! " $* " =~ \ --(help|again|environments)\  ]]; then
    if [[ ${1:--} == -* || " $* " =~ \ (programs|others|training|torch|routes|narrow)\  ]]; then need_pytorch; fi
    if [[ ${1:--} == -* || " $* " =~ \ (int8|w4|accuracy)\  ]]; then need_samples; fi
    if [[ " $* " == *" language "* ]]; then need_language_engines; fi
    if [[ " $* " == *" others "* ]]; then
      want_compiler iree
      want_compiler tvm
    fi
  fi
  run_on_models bench "$@"
}
