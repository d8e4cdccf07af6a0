#!/usr/bin/env bash
# Writes the page, and the digit classifier as WebAssembly, into a folder that any web server can serve.
set -euo pipefail

[[ $# == 1 ]] || { echo "usage: $0 FOLDER" >&2 && exit 2; }
here=$(dirname "$0")

ingot compile "$here/../digits/digits.onnx" --dim batch=1 --target wasm32 --emit shared --name digits -o "$1"
cp "$here"/{index.html,page.css,page.js,model.js,sketch.js} "$1"
