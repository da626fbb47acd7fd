#!/bin/sh
set -eu
mkdir -p build
nvcc -arch=sm_90 -g -c -o build/blend.o blend.cu
c++ -c -o build/main.o main.cpp
nvcc -arch=sm_90 -o build/app build/main.o build/blend.o
