#!/bin/sh
set -eu
python3 setup.py -q build_ext --build-lib build
