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
  [[ " $* " == *" --help "* || $* =~ ^bench\ (operators|scaling)($|\ --) ]] || need_models
  INGOT_TUNING=0 python -m "$@"  # The published figures are of untuned models.
}

command_bench() {
  if [[ ! " $* " =~ \ --(help|again|environments)\  ]]; then
    if [[ ${1:--} == -* || " $* " =~ \ (programs|others|training|torch|routes|narrow)\  ]]; then need_pytorch; fi
    if [[ ${1:--} == -* || " $* " =~ \ (int8|w4|accuracy)\  ]]; then need_samples; fi
    if [[ " $* " == *" others "* ]]; then
      want_compiler iree
      want_compiler tvm
    fi
  fi
  run_on_models bench "$@"
}
