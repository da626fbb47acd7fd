#!/bin/sh
set -eu
nvcc -arch=sm_90 saxpy.cu
