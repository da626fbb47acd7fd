# One program with every kind of line and of library. A comment of the form `=> verdict reason`
# says what `why` must answer for that line in a Debug build.
cmake_minimum_required(VERSION 3.18)
project(tour LANGUAGES CXX CUDA)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(device_debug $<$<AND:$<CONFIG:Debug>,$<COMPILE_LANGUAGE:CUDA>>:-G>)

add_library(parts STATIC left/same.cu right/same.cu lib/unused.cu)
set_source_files_properties(right/same.cu lib/unused.cu PROPERTIES COMPILE_OPTIONS "${device_debug}")

add_library(shared SHARED lib/shared.cu)
set_target_properties(shared PROPERTIES VERSION 1.2.3 SOVERSION 1)
add_library(plugin MODULE lib/plugin.cu)

add_executable(tour main.cpp lines.cu)
target_link_libraries(tour PRIVATE parts shared ${CMAKE_DL_LIBS})
target_compile_definitions(tour PRIVATE PLUGIN="$<TARGET_FILE:plugin>")
add_dependencies(tour plugin)
configure_file(share/greeting.txt share/greeting.txt COPYONLY)

foreach(target tour shared plugin)
  target_compile_options(${target} PRIVATE ${device_debug} $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
endforeach()
