#!/bin/sh
set -eu
make NVCCFLAGS=-arch=sm_90
make
