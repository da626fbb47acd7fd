#!/bin/sh
set -eu
mkdir -p build
nvcc -arch=sm_90 -g -c -o build/blend.o blend.cu
nvcc -arch=sm_90 -o build/app main.cpp build/blend.o
