cmake_minimum_required(VERSION 3.18)
set(CMAKE_CUDA_ARCHITECTURES 90)
set(CMAKE_CUDA_STANDARD 17)
project(ffi LANGUAGES CXX CUDA)

add_library(twice SHARED twice.cu)
target_include_directories(twice PRIVATE ${XLA_INCLUDE})
