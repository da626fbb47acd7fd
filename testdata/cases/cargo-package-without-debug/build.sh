#!/bin/sh
set -eu
export LIBRARY_PATH="$(dirname "$(command -v nvcc)")/../lib"
cargo build --offline --target-dir build/target
cp build/target/debug/app build/app
