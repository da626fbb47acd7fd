//! The build folders of older CMakes, which record commands and headers in other ways. All other tests use CMake 4.

use crate::support::{Project, lacks};

const LISTS: &str = "cmake_minimum_required(VERSION 3.18)\nproject(p LANGUAGES CXX CUDA)\nfind_package(CUDA REQUIRED)
cuda_add_library(old old.cu OPTIONS -arch=sm_90)\nadd_executable(app main.cu)\ntarget_link_libraries(app old)\n";
const HEADER: &str = "__device__ inline int next(int x)\n{\n    return x + 1;\n}\n";
const MAIN: &str = "#include \"next.cuh\"\n__global__ void step(int *v) { *v = next(*v); }\nvoid run(int *);
int main() { step<<<1, 1>>>(nullptr); run(nullptr); }\n";
const OLD: &str = "__global__ void old(int *v)\n{\n    *v = 2;\n}\nvoid run(int *v) { old<<<1, 1>>>(v); }\n";

fn is_diagnosed_and_cured(cmake: &str, generator: &str) {
    if lacks(cmake) {
        return;
    }
    let project = Project::of(&[("CMakeLists.txt", LISTS), ("next.cuh", HEADER), ("main.cu", MAIN), ("old.cu", OLD)]);
    project.sh(&format!(
        "{cmake} -G '{generator}' -S . -B build -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CUDA_ARCHITECTURES=90 \
             -DCUDA_NVCC_EXECUTABLE=$(command -v nvcc)
         {cmake} --build build"
    ));
    let copy = project.cubreak("build --format json --arch sm_90 -b old.cu:3 -b next.cuh:3");
    for (location, declared_on) in [("old.cu:3", 4), ("next.cuh:3", 5)] {
        let answer = project.cubreak(&format!("why --format json --arch sm_90 {location}")).json();
        let cause = &answer["findings"][0];
        assert_eq!(answer["verdict"], "misses", "{answer:#}");
        assert_eq!(cause["rule"], "device-debug-never-requested", "{answer:#}");
        assert_eq!(cause["location"]["line"], declared_on, "{answer:#}");
        assert_eq!(project.verdict_of_copy(&copy, location), "stops");
    }
}

#[test]
#[ignore = "run by scripts/test-slow"]
fn makefiles_of_cmake_3_18() {
    is_diagnosed_and_cured("cmake-3.18", "Unix Makefiles");
}

#[test]
#[ignore = "run by scripts/test-slow"]
fn ninja_files_of_cmake_3_18() {
    is_diagnosed_and_cured("cmake-3.18", "Ninja");
}

#[test]
#[ignore = "run by scripts/test-slow"]
fn makefiles_of_cmake_3_25() {
    is_diagnosed_and_cured("cmake-3.25", "Unix Makefiles");
}
