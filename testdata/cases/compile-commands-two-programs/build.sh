#!/bin/sh
set -eu
mkdir -p out
separator='['
for source in src/clip.cu src/main.cpp src/tool.cpp; do
    command="nvcc -O2 -arch=sm_90 -c $source -o out/$(basename "$source").o"
    $command
    printf '%s{"directory": "%s", "file": "%s", "command": "%s"}\n' "$separator" "$PWD" "$source" "$command"
    separator=,
done >compile_commands.json
echo ']' >>compile_commands.json
nvcc -arch=sm_90 -o out/app out/clip.cu.o out/main.cpp.o
nvcc -o out/tool out/tool.cpp.o
