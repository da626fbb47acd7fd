#!/bin/sh
set -eu
export LIBRARY_PATH="$(dirname "$(command -v nvcc)")/../lib"
meson setup build
ninja -C build
