cmake_minimum_required(VERSION 3.18)
project(ops LANGUAGES CXX CUDA)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(_native MODULE WITH_SOABI op.cu module.cpp)
set_target_properties(_native PROPERTIES CUDA_ARCHITECTURES 90)
install(TARGETS _native DESTINATION ops)
