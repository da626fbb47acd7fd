//! A program with swapped device code runs as it did, and stops.

use crate::{
    support::Project,
    swap::{LINE, LINKS_FOR_OTHER_GPUS, NESTED_CALLS, UNUSED_TILES, launch, linked_apart},
};

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn every_kind_of_link_prints_the_same_and_stops_in_a_chosen_thread() {
    let project = Project::copy("builds/swap");
    project.sh("make -j4");
    for program in ["stripped", "relocatable", "dead-code", "by-library"] {
        let copy = project.cubreak(&format!("build --format json -b {LINE} {program}"));
        assert!(copy.stderr.contains("device code only"), "{copy:#?}");
        let printed = project.sh(&format!("./{program}"));
        assert!(launch(&copy.json()) == printed && !printed.contains("-1"), "{program}: {printed}");
        let run =
            project.cubreak(&format!("debug --batch --format json -b {LINE} --thread 7 --print i -- ./{program}"));
        assert_eq!(run.json()["stops"][0]["values"]["i"], "7", "{run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn shared_arrays_in_local_memory_change_no_result() {
    let project = Project::of(&[("k.cu", UNUSED_TILES)]);
    project.sh("nvcc -arch=native -w k.cu -o app");
    let copy = project.cubreak("build --format json -b k.cu:7 app");
    assert!(copy.stderr.contains("local memory"), "{copy:#?}");
    assert_eq!((launch(&copy.json()), project.sh("./app")), ("19840".into(), "19840".into()));
    let run = project.cubreak("debug --batch --format json -b k.cu:7 --thread 7 --print i -- ./app");
    assert_eq!(run.json()["stops"][0]["values"]["i"], "7", "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_function_that_aligns_its_frame_shows_its_own_variables() {
    let source = "__device__ void add(float4 *v) { v->x += 1; }\n__device__ __forceinline__ float wide(float x) {\n    \
        float4 v = {x, 2, 3, 4}; add(&v);\n    return v.x;\n}\n\
        __global__ void k(int i) { float two[2] = {6, 6}; two[i] = wide(two[i]); }\n\
        int main() { k<<<1, 1>>>(1); return cudaDeviceSynchronize(); }\n";
    let project = Project::of(&[("k.cu", source)]);
    project.sh("nvcc -arch=native k.cu -o app");
    let run = project.cubreak("debug --batch --format json -b k.cu:4 --print v -- ./app");
    assert_eq!(run.json()["stops"][0]["values"]["v"], "{x = 7, y = 2, z = 3, w = 4}", "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn relocatable_code_shows_the_variables_on_its_stack() {
    let project = Project::of(&[("k.cu", NESTED_CALLS)]);
    project.sh("nvcc -arch=native -rdc=true k.cu -o plain && nvcc -arch=native -rdc=true -G k.cu -o debuggable");
    for options in ["./plain", "./debuggable", "--all ./plain"] {
        let run = project.cubreak(&format!("debug --batch --format json -b k.cu:4 --print pair {options}"));
        assert_eq!(run.json()["stops"][0]["values"]["pair"], "{7, 77}", "{run:#?}");
    }
    for (compile, link) in LINKS_FOR_OTHER_GPUS {
        let run = linked_apart(compile, link).cubreak("debug --batch --format json -b k.cu:4 --print pair app");
        assert_eq!(run.json()["stops"][0]["values"]["pair"], "{7, 77}", "{compile}: {run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_lambda_of_one_line_stops_with_its_arguments_in_place() {
    let source = "template <class F> __global__ void each(F f) {\n    f(threadIdx.x + 40);\n}\nint main() {\n    \
        float *a, s = 2; cudaMalloc(&a, 256);\n    each<<<1, 8>>>([=] __device__(int i) { a[i] = s * i; });\n    \
        return cudaDeviceSynchronize();\n}\n";
    let project = Project::of(&[("k.cu", source)]);
    project.sh("nvcc -arch=sm_90 --extended-lambda k.cu -o app");
    for (choice, i) in [("", "40"), ("--thread 5", "45")] {
        let run = project.cubreak(&format!("debug --batch --format json -b k.cu:6 {choice} --print i -- ./app"));
        let stop = &run.json()["stops"][0];
        assert_eq!((&stop["line"], &stop["values"]["i"]), (&6.into(), &i.into()), "{run:#?}");
    }
}
