//! A GPU breakpoint in unedited sources needs only new device code, in a copy of the user's own program.

use std::{collections::BTreeSet, fs, process::Command};

use serde_json::{Value, json};

use crate::support::{Project, Run};

pub const LINE: &str = "k.cu:25";

fn swapped(project: &Project, arguments: &str) -> Run {
    let run = project.cubreak(&format!("build --format json --arch sm_90 {arguments}"));
    assert!(run.code == 0 && !run.stderr.contains("in a sandbox") && !run.stderr.contains("-g -G"), "{run:#?}");
    run
}

pub fn launch(report: &Value) -> String {
    let mut copy = Command::new(report["program"].as_str().unwrap());
    copy.envs(report["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    Run::of(&mut copy).stdout
}

/// The kernels that NVIDIA's own reader finds.
fn kernels(project: &Project, file: &str) -> BTreeSet<String> {
    let listed = project.sh(&format!("cuobjdump -symbols {file}; cuobjdump -ptx {file}"));
    let entries = listed.lines().filter(|line| line.contains("ENTRY ") || line.contains(".entry "));
    entries.filter_map(|line| Some(line.split_whitespace().last()?.trim_end_matches('(').into())).collect()
}

#[test]
fn every_kind_of_link_keeps_its_host_code_and_its_kernels_names() {
    let project = Project::copy("builds/swap");
    // No search could find this word, and none needs to.
    project.sh("make -j2 WORD=unguessable stripped relocatable by-library");
    for (program, holder) in [("stripped", "stripped"), ("relocatable", "relocatable"), ("by-library", "libk.so")] {
        let report = swapped(&project, &format!("-b {LINE} {program}")).json();
        assert!(launch(&report).starts_with("unguessable "), "{program}");
        assert_eq!(report["findings"], json!([]), "{program}");
        let names = kernels(&project, &report["artifacts"][0].to_string());
        assert!(names.len() == 1 && names == kernels(&project, holder), "{program}: {names:?}");
    }
}

#[test]
fn what_only_unoptimised_code_needs_is_cured_and_another_guard_costs_only_ptxas() {
    let project = Project::copy("builds/swap");
    project.sh("make dead-code");
    let first = swapped(&project, &format!("-b {LINE} dead-code"));
    assert!(first.stderr.contains("making that call trap") && first.stderr.contains("larger limit"), "{first:#?}");
    let guarded = swapped(&project, "-b k.cu:36 --thread 7 dead-code");
    assert!(guarded.stderr.contains("Running ptxas") && !guarded.stderr.contains("Compiling"), "{guarded:#?}");
    assert!(!guarded.stderr.contains("-G failed"), "{guarded:#?}");

    // The other routes cure the same.
    let driven = project.cubreak(&format!("build --arch sm_90 -b {LINE} -D WORD=given dead-code"));
    assert!(driven.code == 0 && driven.stderr.contains("making that call trap"), "{driven:#?}");
}

/// Its arrays are on the stack.
pub const NESTED_CALLS: &str = "__device__ void add(int *to) { *to += 1; }\n\
    __device__ int inner(int x) {\n    int pair[2] = {x, 77}; add(pair);\n    return pair[0];\n}\n\
    __global__ void k() { int outer[1] = {5}; add(outer); inner(outer[0]); }\n\
    int main() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }\n";

#[test]
fn a_whole_build_of_one_file_is_relocatable_if_the_program_is() {
    let project = Project::of(&[("k.cu", NESTED_CALLS)]);
    project.sh("nvcc -arch=sm_90 -rdc=true k.cu -o app");
    let run = project.cubreak("build --format json --arch sm_90 --all app");
    assert_eq!(project.verdict_of_copy(&run, "k.cu:4"), "stops");
}

#[test]
fn the_call_frames_of_a_device_link_are_repaired_with_no_compile() {
    let project = Project::of(&[("k.cu", NESTED_CALLS)]);
    project.sh("nvcc -arch=sm_90 -G -rdc=true k.cu -o app");
    assert!(project.cubreak("why --format json k.cu:4 app").rules().contains(&"stack-variables-misread".into()));
    let run = swapped(&project, "-b k.cu:4 app");
    assert!(run.rules().is_empty() && run.json()["commands"] == json!([]), "{run:#?}");

    // By NVIDIA's own reader, whether each FDE points at the entry before it.
    let is_sound = |program: &str| {
        let table = project.sh(&format!("cuobjdump -elf {program} | sed -n '/^decodeDebugFrame/,/^.section/p'"));
        let numbers = |name| table.lines().filter_map(move |line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
        let starts = numbers("  length:").scan(0, |end, length| Some(std::mem::replace(end, *end + 12 + length)));
        numbers("  CIE_pointer:").count() == 3 && starts.step_by(2).eq(numbers("  CIE_pointer:"))
    };
    assert!(!is_sound("app") && is_sound(&run.json()["program"].to_string()));
}

/// The flags of a compile and of its link, which leave the link for an sm_90 to the driver.
pub const LINKS_FOR_OTHER_GPUS: [(&str, &str); 4] = [
    ("-gencode arch=compute_90,code=sm_90", ""),
    ("-arch=sm_80", "-arch=sm_80"),
    ("-arch=compute_80", "-arch=compute_80"),
    ("-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90", "-arch=sm_80"),
];

pub fn linked_apart(compile: &str, link: &str) -> Project {
    let makefile = format!("app: k.o\n\tnvcc {link} $< -o $@\nk.o: k.cu\n\tnvcc -G -dc {compile} $<\n");
    let project = Project::of(&[("k.cu", NESTED_CALLS), ("Makefile", &makefile)]);
    project.sh("make");
    project
}

#[test]
fn a_device_link_for_another_gpu_stops_and_is_made_again_for_this_one() {
    for (compile, link) in LINKS_FOR_OTHER_GPUS {
        let project = linked_apart(compile, link);
        let why = project.cubreak("why --format json --arch sm_90 k.cu:4 app");
        assert!(why.code == 0 && why.rules().contains(&"device-link-left-to-driver".into()), "{compile}: {why:#?}");
        let copy = project.cubreak("build --format json --arch sm_90 -b k.cu:4 app");
        assert!(copy.code == 0 && copy.rules().is_empty(), "{compile}: {copy:#?}");
    }
    let project = linked_apart("-gencode arch=compute_80,code=sm_80", "-arch=sm_90");
    assert_eq!(project.cubreak("why --format json --arch sm_90 k.cu:4 app").json()["reason"], "no-image");
}

#[test]
fn an_object_that_is_newer_than_the_program_is_still_compiled_again() {
    let makefile = "app: k.o\n\tnvcc -arch=sm_90 $< -o $@\nk.o: k.cu\n\tnvcc -arch=sm_90 -c $<\n";
    let project = Project::of(&[("k.cu", NESTED_CALLS), ("Makefile", makefile)]);
    project.sh("make && make -B k.o");
    let run = project.cubreak("build --format json --arch sm_90 -b k.cu:4 app");
    assert_eq!(project.verdict_of_copy(&run, "k.cu:4"), "stops");
}

#[test]
fn the_include_folder_of_a_hand_typed_command_is_found() {
    let source =
        "#include \"size.h\"\n__global__ void k(int *p) {\n    *p = SIZE;\n}\nint main() { k<<<1, 1>>>(nullptr); }\n";
    let project = Project::of(&[("k.cu", source), ("common/size.h", "#define SIZE 4\n")]);
    project.sh("nvcc -arch=sm_90 -Icommon k.cu -o app");
    let run = project.cubreak("build --format json --arch sm_90 -b k.cu:3 -b k.cu:5 app");
    assert_eq!(project.verdict_of_copy(&run, "k.cu:3"), "stops");
}

/// Under `-G` it has three tiles, which no GPU has room for. The third is only written to.
pub const UNUSED_TILES: &str = "#include <cstdio>\n__device__ __managed__ int total;\n\
    template <int N, int SIZE> __device__ __forceinline__ int mirrored(bool is_wanted, int i) {\n\
    __shared__ int tile[SIZE]; if (!is_wanted) return 0; tile[i] = i; __syncthreads(); return tile[31 - i]; }\n\
    __global__ void k() {\n    __shared__ int log[10000]; int i = threadIdx.x; log[i] = i;\n\
    atomicAdd(&total, i * mirrored<0, 10000>(true, i) + mirrored<1, 45000>(false, i));\n}\n\
    int main() { k<<<4, 32>>>(); printf(\"%d\", cudaDeviceSynchronize() ? -1 : total); }\n";

#[test]
fn shared_arrays_that_the_optimiser_removes_go_to_local_memory_and_nothing_is_inlined() {
    let project = Project::of(&[("k.cu", UNUSED_TILES)]);
    project.sh("nvcc -arch=sm_80 -w k.cu -o app");
    let run = project.cubreak("build --format json --arch sm_80 -b k.cu:7 app");
    assert!(run.code == 0 && run.stderr.contains("local memory"), "{run:#?}");
    let listed = project.sh(&format!("cuobjdump -res-usage -symbols {}", run.json()["program"]));
    assert!(listed.contains("SHARED:40000 ") && listed.contains("_Z8mirroredILi0E"), "{listed}");
}

#[test]
fn make_variables_that_switch_cuda_on_or_name_the_program_are_found_by_device_compiles_alone() {
    let makefile = "SIDES = 3\nifeq ($(WITH_CUDA),TRUE)\nCXX = nvcc -x cu -arch=sm_90 -rdc=true\nendif\n\
        ifeq ($(SIDES),2)\nFLAGS = -DFLAT\nendif\nrun$(SIDES)d: main.cpp\n\t$(CXX) $(FLAGS) $< -o $@\n";
    // Only the variable's name tells what nvcc made up for this file.
    let source = "static __device__ int calls;\n__global__ void k(int *p) {\n    *p = ++calls;\n#ifndef FLAT\n    p[1] = 3;\n\
        #endif\n}\nint main() { k<<<1, 1>>>(nullptr); }\n";
    let project = Project::of(&[("Makefile", makefile), ("main.cpp", source)]);
    project.sh("make WITH_CUDA=TRUE SIDES=2");
    let run = swapped(&project, "-b main.cpp:3 run2d");
    assert!(!run.stderr.contains("Checking that a build"), "{run:#?}");
}

#[test]
fn an_architecture_that_was_given_to_make_is_read_from_the_program() {
    let makefile = "SM = 80\napp: k.cu\n\tnvcc -arch=sm_$(SM) $< -o $@\n";
    let source = "__global__ void k(int *p) {\n    *p = __CUDA_ARCH_LIST__;\n}\nint main() { k<<<1, 1>>>(nullptr); }\n";
    let project = Project::of(&[("Makefile", makefile), ("k.cu", source)]);
    project.sh("make SM=90");
    let run = swapped(&project, "-b k.cu:2 app");
    assert!(!run.stderr.contains("Checking that a build"), "{run:#?}");
}

#[test]
fn a_copy_keeps_the_architectures_in_cubs_names_and_the_registers_that_a_callee_needs() {
    let registers = Vec::from_iter((0..64).map(|at| format!("%{at}"))).join(",");
    let operands = Vec::from_iter((0..64).map(|at| format!("\"+f\"(d[{at}])"))).join(",");
    let source = format!(
        "#include <cub/util_namespace.cuh>\nCUB_NAMESPACE_BEGIN __global__ void small(float *d) {{\n    *d = 1;\n}} CUB_NAMESPACE_END\n\
         #if __CUDA_ARCH__ != 800\n__device__ __forceinline__ void product(float *d) {{\n\
         asm(\"wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32 {{{registers}}}, 0, 0, 1, 1, 1;\" : {operands}); }}\n\
         #else\n#define product(d)\n#endif\n\
         __global__ __launch_bounds__(384, 1) void large(float *d) {{ product(d); }}\nint main() {{}}\n"
    );
    let makefile = "app: k.cu\n\tnvcc -gencode arch=compute_90a,code=sm_90a $(MORE) k.cu -o $@\n";
    let project = Project::of(&[("k.cu", &source), ("Makefile", makefile)]);
    project.sh("make MORE='-gencode arch=compute_80,code=sm_80'");
    let run = swapped(&project, "-b k.cu:3 app");
    assert!(!run.stderr.contains("-G failed"), "{run:#?}");
}

#[test]
fn a_command_that_makes_other_device_code_is_not_swapped_in_and_a_proof_outlasts_an_edit() {
    let kernel = "#include <cstdio>\n#ifndef N\n#define N 4\n#endif\n__global__ void k(int *p) {\n    *p = N + 1;\n}\n\
        int main(int n, char **) { if (n > 5) k<<<1, 1>>>(nullptr); puts(\"ran\"); }\n";
    let makefile = "app: k.cu\n\tnvcc -arch=sm_90 $(FLAGS) k.cu -o $@\n";
    let project = Project::of(&[("k.cu", kernel), ("Makefile", makefile)]);
    project.sh("make FLAGS=-DN=5");
    let refused = project.cubreak("build --arch sm_90 -b k.cu:6");
    assert!(refused.code == 2 && refused.stderr.contains("cannot tell how app was built"), "{refused:#?}");

    project.sh("make -B");
    swapped(&project, "-b k.cu:6");
    project.write("k.cu", kernel.replace("N + 1", "N + 2").replace("ran", "edited"));
    let after = project.cubreak("build --format json --arch sm_90 -b k.cu:6");
    assert_eq!(after.code, 0, "{after:#?}");
    assert_eq!(launch(&after.json()), "edited\n");
}

#[test]
fn a_file_of_device_code_is_replaced_however_the_program_reads_it() {
    let main = "#include <fcntl.h>\n#include <stdio.h>\n#include <sys/stat.h>\n#include <unistd.h>\nint main(void) {\n\
        struct stat data; stat(\"shade.bin\", &data); FILE *file = fopen(FOLDER \"/shade.bin\", \"r\"); fseek(file, 0, SEEK_END);\n\
        printf(\"%ld %ld %ld\", data.st_size, ftell(file), lseek(open(\"./shade.bin\", O_RDONLY), 0, SEEK_END)); }\n";
    let makefile = "all: app shade.bin\napp: main.c\n\tcc -DFOLDER='\"$(CURDIR)\"' $< -o $@\n\
        shade.bin: shade.cu\n\tnvcc -arch=sm_90 -ptx $< -o $@\n";
    let kernel = "extern \"C\" __global__ void shade(int *p) {\n    *p = 1;\n}\n";
    let project = Project::of(&[("main.c", main), ("shade.cu", kernel), ("Makefile", makefile)]);
    project.sh("make");
    let run = project.cubreak("build --format json --arch sm_90 -b shade.cu:2 app");
    assert_eq!(project.verdict_of_copy(&run, "shade.cu:2"), "stops", "{run:#?}");
    let report = run.json();
    let size = fs::metadata(report["artifacts"][0].as_str().unwrap()).unwrap().len();
    let variables = report["env"].as_object().unwrap().iter().map(|(name, value)| format!("{name}={value} "));
    assert_eq!(
        project.sh(&format!("{}{}", String::from_iter(variables), report["program"])),
        format!("{size} {size} {size}")
    );
    assert!(size > fs::metadata(project.root.join("shade.bin")).unwrap().len());
}

#[test]
fn device_code_whose_name_comes_at_run_time_is_rebuilt_with_what_an_outer_makefile_hands_down() {
    let project = Project::of(&[
        ("Makefile", "all:\n\t$(MAKE) -C inner FLAGS=-DN=3\n"),
        (
            "inner/Makefile",
            "all: app k.img\napp: main.c\n\tcc $< -o $@\nk.img: k.cu\n\tnvcc -arch=sm_90 $(FLAGS) -cubin $< -o $@\n",
        ),
        ("inner/k.cu", "__global__ void k(int *p) {\n    *p = N;\n}\n"),
        (
            "inner/main.c",
            "__attribute__((weak)) int cuModuleLoad(void *, char *);\nint main(int n, char **v) { return cuModuleLoad(&n, v[1]); }\n",
        ),
    ]);
    project.sh("make");
    let run = project.cubreak("build --format json --arch sm_90 -b k.cu:2 inner/app");
    assert_eq!(project.verdict_of_copy(&run, "k.cu:2"), "stops", "{run:#?}");
}

#[test]
fn a_build_that_cannot_be_run_is_guessed_and_proved() {
    let project = Project::of(&[
        ("tool/src/main.cu", "#include <lib/scale.h>\n#include \"kernels.cu\"\nint main() { k<<<1, 1>>>(nullptr); }\n"),
        ("tool/src/kernels.cu", "__global__ void k(float *p) {\n    *p = SCALE / p[1];\n}\n"),
        ("tool/src/Makefile", "OBJECTS = main.o\n"),
        ("common/include/lib/scale.h", "#define SCALE 3.f\n"),
    ]);
    project.sh("nvcc -arch=sm_80 --use_fast_math -Icommon/include tool/src/main.cu -o tool/app");
    let run = project.cubreak("build --format json --arch sm_90 -b kernels.cu:2 tool/app");
    assert!(run.code == 0 && run.json()["commands"].to_string().contains("--use_fast_math"), "{run:#?}");
    assert!(run.stderr.contains("without the project's build"), "{run:#?}");

    // It stands only for the program as it was built.
    assert_eq!(project.cubreak("build --arch sm_90 -b kernels.cu:2 -D FAST=1 tool/app").code, 2);
    for edited in ["tool/src/Makefile", "common/include/lib/scale.h"] {
        project.sh(&format!("touch {edited}"));
        assert_eq!(project.cubreak("build --arch sm_90 -b kernels.cu:2 tool/app").code, 2, "{edited}");
        project.sh(&format!("touch {edited} -r tool/app"));
    }
}

#[test]
fn cpp_that_was_compiled_as_cuda_by_make_variables_is_guessed_or_asked_about() {
    let project = Project::of(&[
        ("Makefile", "CXX = /opt/other/bin/CC\napp: main.o step.o plain.o\n\t$(CXX) $^ -o $@\n"),
        (
            "step.h",
            "#ifdef HAVE_CUDA\n#define BOTH __host__ __device__\n#else\n#define BOTH\n#endif\nBOTH int step(int);\n",
        ),
        ("step.cc", "#include \"step.h\"\nBOTH int step(int x)\n{\n    return x * 3;\n}\n"),
        (
            "main.cc",
            "#include \"step.h\"\n__global__ void k(int *p) { *p = step(*p); }\nint main() { k<<<1, 1>>>(0); }\n",
        ),
        ("plain.cc", "int plain()\n{\n    return 1;\n}\n"),
    ]);
    project.sh("make -j2 CXX='nvcc -arch=sm_90' CPPFLAGS='-x cu -dc -DHAVE_CUDA'");
    let run = project.cubreak("build --format json --arch sm_90 -b step.cc:4 app");
    assert_eq!(project.verdict_of_copy(&run, "step.cc:4"), "stops", "{run:#?}");

    let on_host = project.cubreak("build --arch sm_90 -b plain.cc:3 app");
    let said = ["cannot tell how app was built", "/opt/other/bin/CC", "--build-command"];
    assert!(on_host.code == 2 && said.iter().all(|part| on_host.stderr.contains(part)), "{on_host:#?}");
}
