//! Functions by name: scopes, template arguments and overloads.

use std::sync::LazyLock;

use crate::support::Project;

/// Each instance is called with a `tag` of its own.
const SOURCE: &str = r#"#include <string>
#include <utility>
typedef float real;
namespace lib { inline namespace v1 { namespace {
template <class T, int N = 4> __global__ void fill(T *p, int tag) {
    p[0] = N;
    p[1] = tag;
}
} } }
template <class T> struct Box { __device__ __forceinline__ T get(T x) const {
    return x + 1;
} };
template <class Out, class In> __global__ void cast(Out *out, In in) {
    out[0] = Box<Out>().get(in);
}
__global__ void over(real *p) {
    p[0] = 1;
}
extern "C" __global__ void plain(int *p) {
    p[0] = 2;
}
#define AGENT(name) struct name##_body { __device__ void operator()(int *v) const; }; __device__ void name##_body::operator()(int *v) const
AGENT(move) {
    v[0] = 3;
}
template <class F> __global__ void run(int *v) { F()(v); }
template <class T, int N = 4> int size(T, int tag) {
    tag += N;
    return tag;
}
namespace lib { template <class T, int N = 4> int size(T, int tag) {
    return tag;
} }
int main() {
    std::string a, b = std::move(a);
    int sum = lib::size(1.f, 4);
    sum += size(1.f, 1) + size<double, 8>(1, 2) + size(1., 3);
    void *p; cudaMalloc(&p, 64);
    lib::fill<unsigned, 8><<<1, 1>>>((unsigned *)p, 1);
    lib::fill<<<1, 1>>>((unsigned *)p, 2);
    lib::fill<double, 8><<<1, 1>>>((double *)p, 3);
    cast<<<1, 1>>>((int *)p, 1.f);
    cast<<<1, 1>>>((short *)p, 1.f);
    run<move_body><<<1, 1>>>((int *)p);
    cudaDeviceSynchronize();
    return sum == 0;
}
"#;

pub static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::of(&[("k.cu", SOURCE)]);
    project.sh("nvcc -g -G -arch=sm_90 k.cu -o app");
    project
});

fn reason(name: &str, variables: &[(&str, &str)]) -> String {
    let mut why = PROJECT.command("why --format json --arch sm_90");
    let report = PROJECT.untouched_by(why.args([name, "app"]).envs(variables.iter().copied())).json();
    report["reason"].as_str().unwrap().into()
}

#[test]
fn a_name_passes_in_any_spelling() {
    for name in [
        "lib::fill",
        "::lib::v1::fill< uint32_t, 8u >",
        "lib::fill<unsigned>",
        "fill<double, (int)8>(double *, int)",
        "template <class T, int N = 4> __global__ void fill(T *p, int tag) {",
        "cast<int>",
        "Box<short>::get",
        "void over(real *p)",
        "k.cu:over(float[])",
        "plain(int *)",
        "size<double>",
    ] {
        assert_eq!(reason(name, &[]), "none", "{name}");
    }
}

#[test]
fn a_name_that_the_program_lacks_does_not_pass() {
    for name in [
        "fill<float>",
        "fill<double>",
        "fill<unsigned, 5>",
        "other::fill",
        "::fill",
        "k.cu:fill<banana>",
        "cast<float>",
        "Box<float>::get",
        "over(double *)",
        "plain(float *)",
        "size<int>",
        "_Z4castIddEvPT_T0_",
    ] {
        assert_eq!(reason(name, &[]), "unknown-function", "{name}");
    }
    assert!(PROJECT.cubreak("why --arch sm_90 'cast<float>' app").stdout.contains("cast<int, float>(int*, float)"));
    assert_eq!(PROJECT.cubreak("check --only binaries -b 'cast<float>' app").code, 1);
}

#[test]
fn an_instance_that_ptx_does_not_name_is_not_taken_on_trust() {
    let reasons = ["Box::get", "Box<float>::get", "other::get"].map(|name| reason(name, &[("CUDA_FORCE_JIT", "1")]));
    assert_eq!(reasons, ["none", "instance-unknown", "instance-unknown"]);
}

#[test]
fn a_function_that_a_macro_names_comes_before_the_standard_librarys() {
    let run = PROJECT.cubreak("why --arch sm_90 move app");
    assert!(run.code == 0 && run.stdout.contains("k.cu' -line 24"), "{run:#?}");
}

/// The value of `tag` where a run first stops on a name.
pub fn tag_at(name: &str) -> String {
    let mut debug = PROJECT.command("debug --batch --format json --print tag -b");
    let report = PROJECT.untouched_by(debug.args([name, "--", "./app"])).json();
    report["stops"][0]["values"]["tag"].as_str().unwrap_or_else(|| panic!("{report:#}")).into()
}

#[test]
fn the_debugger_stops_in_the_host_instance_that_was_named() {
    assert_eq!(["::size<float>", "lib::size", "size<double>", "size<double, 8>"].map(tag_at), ["1", "4", "3", "2"]);
}

#[test]
fn the_debugger_finds_one_instance_in_device_code() {
    let project = Project::of(&[("k.cu", SOURCE)]);
    project.sh("nvcc -G -arch=sm_90 -cubin k.cu");
    for name in ["Box<short>::get", "fill<unsigned>", "cast<int>"] {
        let report = project.cubreak(&format!("why --arch sm_90 '{name}' k.cubin")).stdout;
        let (_, place) = report.split_once(" break -").unwrap_or_else(|| panic!("{report}"));
        let said =
            project.sh(&format!("cuda-gdb -nx -batch -ex \"break -{}\" k.cubin 2>&1", place.lines().next().unwrap()));
        assert!(said.starts_with("Breakpoint 1 at") && !said.contains("locations"), "{name}: {said}");
    }
}
