#!/bin/sh
# Makes the checked-in compiler outputs in this folder.
# Usage: make.sh NAME NVCC [CLANG]   for example: make.sh nvcc-12.9 /usr/local/cuda-12.9/bin/nvcc
# With CLANG, that compiler is used, with the ptxas beside NVCC.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
out=$here/$1 nvcc=$2 clang=${3:-}
mkdir -p "$out" /tmp/sample
# The folder is recorded in the debug info, so it is the same for everyone.
cp "$here"/sample.cu "$here"/sample.cuh /tmp/sample
cd /tmp/sample

if [ -n "$clang" ]; then
    # Without the toolkit's headers, whose declarations would make up most of the debug info.
    device() {
        "$clang" --ptxas-path="$(dirname "$nvcc")/ptxas" --cuda-gpu-arch=sm_80 --cuda-device-only -nocudainc -nocudalib \
            -D'__device__=__attribute__((device))' -D'__global__=__attribute__((global))' \
            -D'__forceinline__=inline __attribute__((always_inline))' \
            -D'__launch_bounds__(n)=__attribute__((launch_bounds(n)))' -include __clang_cuda_builtin_vars.h sample.cu "$@"
    }
    device -c -g -o "$out/full.cubin"
    device -S -g -o "$out/full.ptx"
    device -c -g -O2 -o "$out/lines.cubin"
    device -c -gline-tables-only -o "$out/lines-unoptimized.cubin"
    device -S -gline-tables-only -o "$out/lines-unoptimized.ptx"
    device -c -O2 -o "$out/none.cubin"
    exit
fi

# The oldest and newest architectures differ in cubin ABI and in the kind of relocation.
newest=$("$nvcc" --list-gpu-code | sort -t_ -k2 -n | tail -n 1 | sed 's/sm_//')
targets="-gencode arch=compute_75,code=[sm_75,compute_75] -gencode arch=compute_$newest,code=sm_$newest -gencode arch=compute_90a,code=sm_90a"
fatbin() {
    name=$1
    shift
    # shellcheck disable=SC2086
    "$nvcc" $targets -fatbin -Xfatbin=-compress-all sample.cu -o "$out/$name.fatbin" "$@"
}
fatbin full -G
fatbin lines -lineinfo
fatbin lines-dopt -G -dopt=on
fatbin none
fatbin none-ptxas-g -Xptxas -g
"$nvcc" -arch=sm_90a -cubin sample.cu -o "$out/none.cubin"
"$nvcc" -arch=sm_75 -G -dc sample.cu -o debug.o
"$nvcc" -arch=sm_75 -dlink -cubin debug.o -o "$out/full-linked.cubin"
"$nvcc" -arch=sm_75 -dc sample.cu -o plain.o
"$nvcc" -arch=sm_75 -G -dlink -fatbin plain.o -o "$out/none-debug-link.fatbin"
