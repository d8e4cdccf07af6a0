# shellcheck shell=bash
# `./dev check NAME` calls the function check_NAME. These checks take too long for `./dev test`, or need exported
# models or further tools. Those that are written for pytest carry its marker `long`.

checks_usage() {
  cat <<'END'
usage: ./dev check NAME [ARGUMENT...]

Importers
  models [--help]   real models: agreement with ONNX Runtime, compile time and memory
  opinfo [--help]   the PyTorch importer, on PyTorch's own samples of its operators
  architectures     real PyTorch modules, by torch.export and torch.compile, against eager PyTorch
  language [-k X]   language models' tokens and greedy text, against transformers and llama.cpp
  tflite [-k X]     networks that TensorFlow converts, against LiteRT
  tosa [-k X]       models from torch-mlir against PyTorch, and TOSA's operators against its reference
  fuzz [SECONDS]    each file reader, under libFuzzer, ASan and UBSan

Compiler
  gradients         gradients and training steps, against PyTorch
  shapes [--help]   what symbolic dims cost in time and memory
  workspace         the workspace of the benchmark's models, beside their peak of live tensors
  predication       what predication gains on a batch of unequal lengths
  limits            a model of more than 2 GB, and chains of 10,000 and 100,000 nodes
  leaks [FACTOR]    many random programs of closures and data types, under ASan's leak checker

Targets
  cross [-k X]      every operator and some real models on other CPUs, under emulators
  gpu [-k X]        the GPU targets without a GPU, on PoCL, Oclgrind and an emulator of CUDA
  cuda-headers      what Ingot declares of CUDA and its libraries, against NVIDIA's headers
  devices [-k X]    real models spread over OpenCL and CPU devices, against one device
  accelerator       int8 ResNet-18 on the simulated accelerator: its outputs and its cycles

Serving and examples
  soak [REQUESTS]   a million requests to a host whose devices fail, and again under ThreadSanitizer
  ray [-k X]        the examples for Ray on a local cluster, in a network that has only loopback
  browser           the page of `./dev example browser`, in headless Chromium

Sources
  includes [PATH]   each source file compiles alone, outside the unity build
END
}

command_check() { dispatch check checks_usage "$@"; }

# Takes paths and options for pytest.
run_long_tests() { pytest --capture=no -o faulthandler_timeout=0 -m long "$@"; }

# Takes a build folder, the flags of a sanitizer, and a target to build with them. The MLIR parser is left out: it is
# a shared library, in which clang would leave the sanitizer's symbols undefined.
build_with_sanitizer() {
  cmake -B "$1" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DINGOT_TESTS=ON -DCMAKE_BUILD_TYPE=None \
    -DINGOT_MLIR=OFF -DCMAKE_CXX_FLAGS="${CXXFLAGS-} -gline-tables-only $2" >&2
  cmake --build "$1" --target "$3" >&2
}

check_models() { run_on_models bench.checks.agreement "$@"; }

check_opinfo() {
  build_product
  need_pytorch pytorch
  "$torch_python" -m tests.frontend.pytorch.opinfo "$@"
}

check_architectures() {
  build_product
  need_pytorch
  INGOT_CACHE=0 "$torch_python" -m bench.checks.torch_agreement "$@"
}

# An option such as -k may leave one of the two runs no tests, for which pytest's status is 5.
check_language() {
  build_product
  need_python test
  need_llama_cpp
  need_pytorch pytorch
  run_long_tests tests/api/language "$@" || (($? == 5))
  "$torch_python" -m pytest -m long tests/frontend/pytorch/test_language_{text,models}.py "$@" || (($? == 5))
}

check_tflite() {
  local folder=tests/frontend/tflite
  build_product
  need_python test
  need_tensorflow
  .toolchain/tensorflow/bin/python $folder/export.py small $folder/stored >&2
  .toolchain/tensorflow/bin/python $folder/export.py large "$INGOT_MODELS" >&2
  pytest --capture=no -o faulthandler_timeout=0 -m "long or not long" $folder "$@"
}

check_tosa() {
  build_product
  need_python test
  need_python bench
  need_models
  need_pytorch
  pip_install .toolchain/pytorch torch-mlir
  "$torch_python" -m bench.models.export_tosa
  [[ -x .toolchain/tosa-tools/bin/pip ]] || python3 -m venv .toolchain/tosa-tools
  pip_install .toolchain/tosa-tools tosa-tools
  run_long_tests tests/frontend/tosa "$@"
}

check_fuzz() {
  build_product
  need_python test
  build_with_sanitizer build-fuzz "-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all" fuzzer
  python tests/fuzz/seeds.py build-fuzz/corpus
  for reader in onnx tflite graph npy gguf ingot; do
    INGOT_READER=$reader ASAN_OPTIONS=allocator_may_return_null=1 build-fuzz/tests/fuzz/fuzzer "build-fuzz/corpus/$reader" \
      -max_total_time="${1:-60}" -timeout=120 -artifact_prefix=build-fuzz/ -verbosity=0 -print_final_stats=1
  done
}

check_gradients() {
  build_product
  need_python bench
  [[ " $* " =~ \ --(help|environments)\  ]] || need_pytorch
  python -m bench.checks.gradients "$@"
}

check_shapes() { run_on_models bench.checks.shapes "$@"; }

check_workspace() { run_on_models bench.checks.workspace "$@"; }

check_predication() {
  build_product
  need_python test
  python -m bench.checks.predication
}

check_limits() {
  build_product
  need_python test
  python -m bench.checks.limits
}

check_leaks() {
  command_build objects_leak_test
  INGOT_TRIALS=${1:-10} build/tests/driver/objects/objects_leak_test --gtest_brief=1
}

check_cross() {
  build_product
  need_emulators
  need_python test
  need_models resnet18 minilm
  run_long_tests tests/backend/standalone "$@"
}

check_gpu() {
  command_build _native ingot tests/backend/gpu/all
  need_opencl
  need_python test
  need_models
  run_long_tests tests/backend/gpu "$@"
}

check_cuda-headers() {
  need_toolchain
  need_cuda_headers 12.4 12.4 9.10
  need_cuda_headers 13.0 13.1 9.20
  python3 tests/runtime/cuda/check_headers.py .toolchain/cuda-12.4 .toolchain/cuda-13.0
}

check_devices() {
  build_product
  need_opencl
  need_python test
  need_models resnet50 minilm efficientnet gpt2 faster-rcnn
  run_long_tests tests/runtime/devices/test_real_models.py "$@"
}

check_accelerator() {
  command_build _native ingot npu_backend npu_driver
  need_python bench
  need_models resnet18
  python -m bench.checks.accelerator
}

check_soak() {
  command_build soak soak_models
  build_with_sanitizer build-tsan "-O1 -fsanitize=thread" soak
  for folder in build build-tsan; do
    say "the soak in $folder"
    INGOT_PLUGIN_PATH=$folder/plugins GLIBC_TUNABLES=glibc.malloc.tcache_count=0 TSAN_OPTIONS=halt_on_error=1 \
      "$folder/tests/runtime/soak/soak" build/tests/runtime/soak "${1:-1000000}"
  done
}

check_ray() {
  build_product
  need_ray
  unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' - \
    .toolchain/ray/bin/python -m pytest tests/examples/ray "$@"
}

check_browser() {
  build_product
  need_packages chromium
  need_python browser
  pytest tests/examples/browser "$@"
}

# The build comes first, since it generates some headers.
check_includes() {
  command_build
  python tools/compile_alone.py build "$@"
}
