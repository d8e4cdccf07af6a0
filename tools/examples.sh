# shellcheck shell=bash
# `./dev example NAME` calls the function example_NAME.

examples_usage() {
  cat <<'END'
usage: ./dev example NAME [ARGUMENT...]

  photograph FILE   classify a photograph with a pretrained ResNet-50
  chat              chat with SmolLM2-135M-Instruct; it takes the flags of `ingot chat`
  generate TEXT     continue a text with the same model
  learn [OUT.graph] train a digit classifier from scratch
  browser [PORT]    serve a page that reads a drawn digit, with the classifier as WebAssembly
END
}

command_example() { dispatch example examples_usage "$@"; }

# Takes an example's folder and the file of its model, and runs its export.py unless that file exists.
need_example_model() {
  [[ -f $2 ]] && return
  need_pytorch
  "$torch_python" "examples/$1/export.py" "$2" >&2
}

example_photograph() {
  [[ $# == 1 ]] || { examples_usage >&2 && exit 2; }
  local photograph model=$INGOT_MODELS/photograph.onnx
  photograph=$(cd "$caller" && realpath -e -- "$1")
  build_product
  need_example_model photograph "$model"
  python examples/photograph/classify.py "$model" "$photograph"
}

# Takes `chat` or `generate`, and its further arguments.
run_smollm2() {
  build_product
  need_python language
  python -m ingot "$1" hf:HuggingFaceTB/SmolLM2-135M-Instruct "${@:2}"
}

example_chat() { run_smollm2 chat "$@"; }

example_generate() {
  [[ $# -ge 1 ]] || { examples_usage >&2 && exit 2; }
  # A greedy continuation may repeat itself until the context is full.
  [[ " $*" == *" --max-tokens"* ]] || set -- --max-tokens 60 "$@"
  run_smollm2 generate "$@"
}

example_learn() {
  build_product
  need_python learn
  cd "$caller"
  python "$root/examples/digits/learn.py" "$@"
}

example_browser() {
  build_product
  examples/browser/build.sh build/browser
  python -m http.server --bind 127.0.0.1 --directory build/browser "${1:-8000}"
}
