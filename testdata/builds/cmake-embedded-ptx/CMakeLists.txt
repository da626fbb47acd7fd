cmake_minimum_required(VERSION 3.18)
project(embedded LANGUAGES CXX CUDA)

add_custom_command(
  OUTPUT shift.ptx
  COMMAND ${CMAKE_CUDA_COMPILER} -ptx -arch=sm_90 ${CMAKE_SOURCE_DIR}/shift.cu -o shift.ptx
  DEPENDS shift.cu)
add_custom_command(
  OUTPUT shift_ptx.h
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_SOURCE_DIR}/embed.cmake
  DEPENDS shift.ptx)

add_executable(app main.cu shift_ptx.h)
target_include_directories(app PRIVATE ${CMAKE_BINARY_DIR})
set_target_properties(app PROPERTIES CUDA_ARCHITECTURES 90)
