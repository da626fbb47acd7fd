#!/bin/sh
set -eu
meson setup build --buildtype=release
ninja -C build
