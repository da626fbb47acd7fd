//! Lines that host code shares with code for the GPU.

use crate::support::Project;

const HEADER: &str = r"#define LAMBDA [=] __host__ __device__
#define on_gpu __device__
#define anywhere __host__ on_gpu
#define FOR_EACH(i, n) Launcher{n} << [=] __device__ (int i)
#define for_all(i, n, ...) each(n, [=] on_gpu (int i) { __VA_ARGS__ })
#define KERNEL(name) __global__ void name(float *v) { v[0] = 1; }
#define REPEAT(n) for (int r = 0; r < n; r++)
template <class F> __global__ void run(F f) { f(threadIdx.x); }
template <class F> void each(int n, F f) { run<<<1, n>>>(f); }
struct Launcher { int n; template <class F> void operator<<(F f) { each(n, f); } };
";

const SOURCE: &str = r"#include <each.cuh>
KERNEL(fill) // gpu
ENTRY void clear(float *v) { v[0] = 0; } // gpu
anywhere float twice(float x) { return 2 * x; } // gpu
void first_line_is_a_lambda(float *v) {
    each(32, LAMBDA(int i) { v[i] = twice(i); }); // gpu
}
int main() {
    float *v; cudaMalloc(&v, 128); // host
    each(32, [=] __device__ (int i) { v[i] *= 3; }); // gpu
    each(32, [=] on_gpu (int i) mutable -> void { v[i] *= 4; }); // gpu
    each(32, FROM_COMMAND(int i) { v[i] *= 5; }); // gpu
    each(32, LAMBDA(int i) { // gpu
        auto inner = [&](int j) { v[j] = 6; }; // gpu
        inner(i); }); // gpu
    each(32, LAMBDA(int i) // gpu
    {
        v[i] = 7; // gpu
    }); // gpu
    FOR_EACH(i, 32) { v[i] = 8; }; // gpu
    for_all(i, 32, v[i] = 9;); // gpu
    auto outer = [&](int n) {
        cudaMemset(v, 0, n); // host
        each(n, LAMBDA(int i) { v[i] = 10; }); // gpu
    };
    REPEAT(2) { outer(32); } // host
    first_line_is_a_lambda(v); // host
}
";

#[test]
fn a_line_with_a_device_lambda_is_judged_on_the_gpu_in_every_build() {
    let project = Project::of(&[("include/each.cuh", HEADER), ("k.cu", SOURCE)]);
    project.sh("for flag in '' -lineinfo -G; do
            nvcc -g $flag -arch=sm_90 --extended-lambda -Iinclude -DENTRY=__global__ '-DFROM_COMMAND=[=]__device__' k.cu -o app$flag
        done");
    let why =
        |location: &str, arguments: &str| project.cubreak(&format!("why --format json {location} {arguments}")).json();
    for (number, line) in (1..).zip(SOURCE.lines()) {
        let Some((_, side)) = line.split_once("// ") else { continue };
        for (arguments, reasons) in [
            ("--arch sm_90 app", &["no-debug-info"][..]),
            ("--arch sm_90 app-lineinfo", &["lines-only", "optimized-away", "no-instructions"]),
            ("--arch sm_90 app-G", &["none", "heading"]),
            ("--arch sm_75 app-G", &["no-image"]),
        ] {
            let report = why(&format!("k.cu:{number}"), arguments);
            let reasons = if side == "gpu" { reasons } else { &["none"] };
            assert_eq!(report["device"], side == "gpu", "{line} {arguments}: {report:#}");
            assert!(reasons.contains(&report["reason"].as_str().unwrap()), "{line} {arguments}: {report:#}");
        }
    }
    assert_eq!(why("clear", "--arch sm_90 app")["reason"], "no-debug-info");
    for program in ["app", "app-G"] {
        let report = why("first_line_is_a_lambda", &format!("--arch sm_90 {program}"));
        assert_eq!((&report["verdict"], &report["device"]), (&"stops".into(), &false.into()), "{program}");
    }
}

#[test]
fn a_lambda_in_a_header_is_in_doubt_while_one_copy_lacks_debug_info() {
    let header =
        "#include \"each.cuh\"\ntemplate <class T> void zero(T *v) {\n    each(32, LAMBDA(int i) { v[i] = 0; });\n}\n";
    let project = Project::of(&[
        ("each.cuh", HEADER),
        ("zero.cuh", header),
        ("a.cu", "#include \"zero.cuh\"\nint main() { zero((int *)0); }\n"),
        ("b.cu", "#include \"zero.cuh\"\nvoid other(float *v) { zero(v); }\n"),
    ]);
    project
        .sh("nvcc -g -arch=sm_90 --extended-lambda -c b.cu; nvcc -g -G -arch=sm_90 --extended-lambda a.cu b.o -o app");
    assert_eq!(project.cubreak("why --format json --arch sm_90 zero.cuh:3 app").json()["reason"], "copies-differ");
}
