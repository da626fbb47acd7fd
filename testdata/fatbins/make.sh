#!/bin/sh
# Makes the fatbins in this folder, which need nvcc 13.5 and its tileiras. Usage: make.sh NVCC
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# The folder is recorded in the debug info, so it is the same for everyone.
mkdir -p /tmp/fatbins
cp "$here"/*.cu /tmp/fatbins
cd /tmp/fatbins

for mode in size speed; do
    "$1" -G -fatbin --concat --compress-mode=$mode k.cu -o "$here/concat-$mode.fatbin" \
        -gencode 'arch=compute_80,code=[sm_80,compute_80]' -gencode 'arch=compute_90,code=[sm_90,compute_90]'
done
for arch in sm_100 compute_100; do
    "$1" -std=c++20 --enable-tile -G -arch=$arch -c tile.cu
    objcopy -O binary -j .nv_fatbin tile.o "$here/tile-$arch.fatbin"
done
