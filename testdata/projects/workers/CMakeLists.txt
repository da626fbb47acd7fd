cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 90)
project(workers LANGUAGES CXX CUDA)

add_library(fill SHARED fill.cu)
add_executable(app app.cu fill.cu)
