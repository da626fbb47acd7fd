//! `--if`, `--print`, `--nth-launch`, `--nan` and `--record`. The checks that need kernels to run take the option that
//! says where.

use std::{fs, sync::LazyLock};

use serde_json::{Value, json};

use crate::{
    debug::typed,
    run_time,
    support::{Project, Run, testdata},
    terminal::Terminal,
};

pub static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::copy("projects/hunts");
    project.sh("make -j2");
    project
});

/// The lines whose comments start like this.
pub fn marked(comment: &str) -> Vec<String> {
    let in_file = |file: &str| {
        let text = PROJECT.read(file);
        let lines = text.lines().zip(1..).filter(|(line, _)| line.contains(&format!(" // {comment}")));
        lines.map(|(_, number)| format!("{file}:{number}")).collect::<Vec<_>>()
    };
    ["statements.cu", "view.cuh", "nans.cu"].into_iter().flat_map(in_file).collect()
}

pub fn place(stop: &Value) -> String {
    format!("{}:{}", stop["file"].as_str().unwrap().rsplit('/').next().unwrap(), stop["line"])
}

fn batch(on: &str, options: &str) -> Run {
    PROJECT.cubreak(&format!("debug {on} --batch --format json --timeout 60 {options}"))
}

fn stops(run: &Run) -> Vec<Value> {
    run.json()["stops"].as_array().unwrap().clone()
}

pub fn a_condition_holds_at_every_kind_of_statement(on: &str) {
    let breaks = [marked("stop"), marked("never")].concat().join(" -b ");
    let values = "--print 'view(i, 0)' --print 'is_odd(i) + 1.5f'";
    let run = batch(on, &format!("-b {breaks} --if 'is_odd(i) && i == CULPRIT' {values} --hits 99 statements"));
    let stops = stops(&run);
    let count = |location: &String| stops.iter().filter(|stop| place(stop) == *location).count();
    for location in marked("stop") {
        let is = |name| marked(&format!("stop: {name}")).contains(&location);
        let passes = if is("body") {
            9
        } else if is("lambda") {
            1
        } else {
            3
        };
        assert_eq!(count(&location), passes, "{location}: {run:#?}");
    }
    assert_eq!(marked("never").iter().map(count).sum::<usize>(), 0, "{run:#?}");
    for stop in &stops {
        assert_eq!(stop["values"], json!({"view(i, 0)": "74", "is_odd(i) + 1.5f": "2.5"}), "{stop}");
        assert!(stop["thread"][0].as_u64().unwrap() % 32 == 5, "{stop}");
    }
    let plain = batch(on, "statements");
    let result = plain.stderr.lines().find(|line| line.starts_with("result")).unwrap_or_else(|| panic!("{plain:#?}"));
    assert!(run.stderr.contains(result) && !run.stderr.contains("slow"), "{result}: {run:#?}");
}

pub fn a_compiled_condition_steps_continues_and_switches_off(on: &str) {
    let options = "--if 'k == 1 && i == 37 && secret.hidden == 3' --print 'pair(i)' statements";
    let mut command = PROJECT.command(&format!("debug {on} -b {} {options}", marked("stop: for")[0]));
    let run = Run::of(command.stdin(typed("print k\nnext\ncontinue\nprint round\ndisable 1\ncontinue\n")));
    for shown in ["$1 = 1", "sum += k;", "$2 = 1", "exited normally"] {
        assert!(run.code == 0 && run.stdout.contains(shown), "{shown}: {run:#?}");
    }
    assert_eq!(run.stderr.matches("pair(i) = {x = 37, y = 0.5}").count(), 2, "{run:#?}");
}

/// Some lines of `benches/differential/conditions.py`, and some more.
pub fn a_compiled_condition_stops_where_the_debuggers_own_does(on: &str) {
    let read = |file| fs::read_to_string(testdata(file)).unwrap();
    let source = read("projects/hunts/unusual.cu");
    let makefile = "app: unusual.cu\n\tnvcc -G -std=c++17 --extended-lambda -arch=sm_90 $< -o $@\n\
                    other: other.cu\n\tnvcc -arch=sm_90 $< -o $@\n";
    let lambdas = read("differential/lambdas/lambdas.cu");
    let project = Project::of(&[("unusual.cu", &source), ("lambdas.cu", &lambdas), ("Makefile", makefile)]);
    project.write("other.cu", "__global__ void idle() {}\nint main() { idle<<<1, 1>>>(); }\n");
    let lines = |mark| source.lines().zip(1..).filter(move |(line, _)| line.contains(mark)).map(|(_, number)| number);
    // No two are neighbours, since a guard on the next line would hide a breakpoint that slips past its own.
    let in_lambdas = [8, 15, 19, 24, 29, 41, 47].map(|line| format!("-b lambdas.cu:{line} "));
    let breaks: String = lines("// compare").map(|line| format!("-b unusual.cu:{line} ")).chain(in_lambdas).collect();
    let run = |condition: &str| {
        project.cubreak(&format!("debug {on} --batch --format json --hits 99 {breaks} --if '{condition}' app"))
    };
    let seen = |run: &Run| {
        let mut all: Vec<_> =
            stops(run).iter().map(|stop| format!("{} {}", stop["location"], stop["thread"])).collect();
        all.sort();
        (run.code, all, run.stderr.lines().find(|line| line.starts_with("result")).unwrap().to_owned())
    };
    let (by_debugger, compiled) = (run("threadIdx.x == 1 && $_isvoid($unset)"), run("threadIdx.x == 1"));
    assert!(compiled.code == 0 && !compiled.stderr.contains("not compiled in"), "{compiled:#?}");
    assert_eq!(seen(&compiled), seen(&by_debugger));

    // The hunt that is left in the sandbox is nothing to another program.
    let other = project.cubreak(&format!("build {on} other"));
    assert_eq!(other.code, 0, "{other:#?}");
}

#[test]
fn a_compiled_condition_stops_where_the_debuggers_own_does_on_the_cpu() {
    a_compiled_condition_stops_where_the_debuggers_own_does("--cpu");
}

pub fn a_terminal_shows_values_at_each_stop_and_the_first_nan(on: &str) {
    let options =
        format!("-b {} --if 'i == CULPRIT' --print 'view(i, 1) + round' statements", marked("stop: store")[0]);
    let mut terminal = Terminal::run(PROJECT.command(&format!("debug {on} {options}")));
    terminal.expect("view(i, 1) + round = 75").enter("continue").expect("view(i, 1) + round = ");
    terminal.enter("print round").expect("$1 = 1").enter("delete 1").enter("continue").expect("exited normally");
    terminal.enter("quit").ends_with(0);

    let mut terminal = Terminal::run(PROJECT.command(&format!("debug {on} --nan nans h")));
    terminal.expect("a NaN is made, in half").enter("print i").expect("$1 = 3").enter("continue");
    terminal.expect("exited normally").enter("quit").expect("nan-found").ends_with(1);
}

pub fn a_launch_is_chosen_by_its_number(on: &str) {
    let store = &marked("stop: store")[0];
    let run = batch(
        on,
        &format!("-b {store} --nth-launch 2 --block 1 --thread 5 --print round --locals --hits 9 statements"),
    );
    let [stop] = &stops(&run)[..] else { panic!("{run:#?}") };
    assert_eq!((&stop["values"]["round"], &stop["locals"]["i"]), (&json!("1"), &json!("37")));
    let run = batch(on, &format!("-b {store} --nth-launch 4 statements"));
    assert!(run.rules() == ["no-thread-matched"] && run.stdout.contains("launch 4"), "{run:#?}");
}

pub fn what_only_gdb_understands_is_left_to_it(on: &str) {
    let run =
        batch(on, &format!("-b {} --if '$_isvoid($unset) && i == 37' --print i statements", marked("stop: store")[0]));
    assert!(run.json()["stops"][0]["values"]["i"] == "37" && run.stderr.contains("not compiled in"), "{run:#?}");
}

pub fn the_first_nan_is_found_in_every_type(on: &str) {
    for (way, line, origin, said) in [
        ("f", "float", "made", "in float: 0 / 0"),
        ("d", "double", "made", "in double: log(-2)"),
        ("h", "half", "made", "in half: __hdiv(0, 0)"),
        ("b", "bf16", "made", "in bf16: __hmul(0, inf)"),
        ("p", "packed", "made", "in half: 0 * inf"),
        ("s", "sincos", "made", "in float: sincosf(inf)"),
        ("a", "atomic", "made", "in float: atomicAdd(inf, -inf)"),
        ("l", "load", "loaded", "by a load of a float from 0x"),
        ("u", "use", "operand", "__half2float(NaN)"),
    ] {
        let run = batch(on, &format!("--nan --print i nans {way}"));
        let stop = &stops(&run)[0];
        assert_eq!((vec![place(stop)], &stop["values"]["i"]), (marked(line), &json!("3")), "{run:#?}");
        assert!(run.code == 1 && stop["nan"]["origin"] == origin && run.stdout.contains(said), "{said}: {run:#?}");
    }
    assert_eq!(batch(on, "--nan nans o").code, 0);
}

pub fn the_search_for_nans_widens_and_narrows(on: &str) {
    let run = batch(on, "--nan=inf nans o");
    assert_eq!(vec![place(&stops(&run)[0])], marked("overflow"), "{run:#?}");
    let half = format!("-b {}", marked("half")[0]);
    for (narrowed, way, code) in [("-b clean", "f", 0), (&half, "f", 0), (&half, "h", 1), ("-b faulty", "d", 1)] {
        let run = batch(on, &format!("--nan {narrowed} nans {way}"));
        assert_eq!(run.code, code, "{narrowed} {way}: {run:#?}");
    }
}

/// The run, and the file that it wrote.
pub fn record(project: &Project, options: &str) -> (Run, String) {
    let folder = Project::of(&[]);
    let run = project.cubreak(&format!("debug --format json --record {}/rows.csv {options}", folder.root.display()));
    assert_eq!(run.code, 0, "{run:#?}");
    (run, folder.read("rows.csv"))
}

pub fn every_pass_is_recorded_or_counted_as_dropped(on: &str) {
    let line = format!("{on} -b {} --print 'view(i, 0)' --print 'k * 0.5f'", marked("stop: body")[0]);
    let (run, rows) = record(&PROJECT, &format!("{line} --if 'i > 61' --nth-launch 3 statements"));
    let expected = "launch,block_x,block_y,block_z,thread_x,thread_y,thread_z,\"view(i, 0)\",k * 0.5f\n\
                    3,1,0,0,30,0,0,124,0\n3,1,0,0,30,0,0,124,0.5\n3,1,0,0,30,0,0,124,1\n\
                    3,1,0,0,31,0,0,126,0\n3,1,0,0,31,0,0,126,0.5\n3,1,0,0,31,0,0,126,1\n";
    assert_eq!(rows, expected);
    let most = json!({"value": "126", "launch": 3, "block": [1, 0, 0], "thread": [31, 0, 0]});
    assert_eq!(run.json()["record"]["columns"][0]["max"], most);

    let (run, rows) = record(&PROJECT, &format!("{line} --max-rows 200 statements"));
    assert_eq!((rows.lines().count(), &run.json()["record"]["dropped"]), (201, &json!(3 * 64 * 3 - 200)));
}

#[test]
fn a_hunt_that_cannot_work_is_refused_before_any_build() {
    let project =
        Project::of(&[("k.cu", "int main() {}\n"), ("k.py", "import triton\n@triton.jit\ndef k(x):\n    y = x\n")]);
    for (options, said) in [
        ("-b k.cu:1 --if 'i = 5'", "`==` compares"),
        ("-b k.cu:1 --if 'a) || (b'", "do not match"),
        ("-b k.cu:1 --record k.cu", "not an earlier record"),
        ("-b k.cu:1 --record none/x.csv", "does not exist"),
        ("-b k.cu:1 --record x.csv --print '$pc'", "only gdb understands"),
        ("-b k.cu:1 --record x.csv --remote host", "run cubreak on that host"),
        ("-b k.cu:1 --nth-launch 2 --no-blocking", "cannot be counted"),
        ("--nan --level lines", "full debug info"),
        ("-b k.py:4 --nan -- python3 k.py", "written in Python"),
    ] {
        let run = project.cubreak(&format!("debug {options}"));
        assert!(run.code == 2 && run.stderr.contains(said), "{options}: {run:#?}");
    }
}

#[test]
fn a_condition_that_does_not_compile_gets_the_compilers_error() {
    // With an editor to launch it, the copy is built where there is no GPU.
    let refusal = |mark: &str, condition: &str| {
        let options = format!("--vscode --arch sm_90 -b {} --if '{condition}' statements", marked(mark)[0]);
        let run = PROJECT.cubreak(&format!("debug {options}"));
        assert!(run.code == 1 && run.stdout.contains("condition-refused"), "{run:#?}");
        run.stdout
    };
    assert!(refusal("stop: store", "smu > 1").contains("identifier \"smu\" is undefined; did you mean `sum`?"));
    assert!(refusal("stop: lambda", "uncaptured > i").contains("the lambda does not capture \"uncaptured\""));
}

#[test]
fn a_run_time_kernel_is_compiled_with_its_condition() {
    let refusal = |condition: &str| {
        let location = run_time::marked("app.cpp", "scale's store");
        let mut command =
            run_time::PROJECT.command(&format!("debug --jit --batch -b {location} --if '{condition}' ./app"));
        let run = run_time::PROJECT.untouched_by(command.env("CUDA_VISIBLE_DEVICES", ""));
        run.stdout.contains("condition-refused").then_some(run.stdout)
    };
    assert_eq!(refusal("factor(i) == 7"), None);
    assert!(refusal("sclaed == 7").unwrap().contains("did you mean `scaled`"));
}

#[test]
fn a_hunt_is_refused_where_clang_compiles_any_copy_of_the_line() {
    let kernel =
        |name| format!("#include \"twice.cuh\"\n__global__ void {name}(int *x)\n{{\n    *x = twice(*x);\n}}\n");
    let project = Project::of(&[
        ("twice.cuh", "static __device__ int twice(int x)\n{\n    return 2 * x;\n}\n"),
        ("a.cu", &(kernel("a") + "int main() {}\n")),
        ("b.cu", &kernel("b")),
    ]);
    project.sh("nvcc -arch=sm_90 a.cu b.cu -o app");
    let entry = |file, command| json!({ "directory": project.root, "file": file, "command": command });
    let commands = [
        entry("a.cu", "nvcc -arch=sm_90 -c a.cu -o a.o"),
        entry("b.cu", "clang++ -x cuda --cuda-gpu-arch=sm_90 -c b.cu -o b.o"),
    ];
    project.write("compile_commands.json", json!(commands).to_string());
    for (search, is_refused) in [("-b twice.cuh:3", true), ("", true), ("-b a.cu:4", false)] {
        let run = project.cubreak(&format!("debug --dry-run --arch sm_90 --nan {search} ./app"));
        let outcome = (run.code, run.stderr.contains("b.cu is compiled by clang"));
        assert_eq!(outcome, if is_refused { (2, true) } else { (0, false) }, "{search}: {run:#?}");
    }
}

const CALLER: &str = "__device__ float inverse(float);\n__global__ void k(float *a) { *a = inverse(*a); }\n\
    int main() { float *a; cudaMalloc(&a, 4); cudaMemset(a, 0, 4); k<<<1, 1>>>(a); k<<<1, 1>>>(a); }\n";
const CALLEE: &str = "__device__ float inverse(float x) {\n    return x ? x - x : 1 / x;\n}\n";

/// Files that hold no breakpoint must get code too.
pub fn check_hunts_across_files(on: &str) {
    let lists = "cmake_minimum_required(VERSION 3.18)\nproject(p CUDA)\nset(CMAKE_CUDA_SEPARABLE_COMPILATION ON)\n\
        add_executable(app caller.cu callee.cu)\n";
    let by_cmake = Project::of(&[("CMakeLists.txt", lists), ("caller.cu", CALLER), ("callee.cu", CALLEE)]);
    by_cmake.sh("cmake -B build -G Ninja -DCMAKE_CUDA_ARCHITECTURES=90 && ninja -C build");
    let makefile = "app: caller.cpp callee.cpp\n\tnvcc -arch=sm_90 -rdc=true -x cu $^ -o $@\n";
    let mut as_cpp = Project::of(&[("Makefile", makefile), ("caller.cpp", CALLER), ("callee.cpp", CALLEE)]);
    as_cpp.sh("make");
    let makefile = "libk.so: caller.cu\n\tnvcc -arch=sm_90 -Dmain=run -shared -Xcompiler -fPIC $< -o $@\n";
    let source = format!("#include \"callee.cuh\"\n{CALLER}");
    let script = "import ctypes\nctypes.CDLL('./libk.so')._Z3runv()\n";
    let mut opened =
        Project::of(&[("Makefile", makefile), ("caller.cu", &source), ("callee.cuh", CALLEE), ("a.py", script)]);
    opened.sh("make");
    // They share one build of the CPU runtime.
    (as_cpp.cache, opened.cache) = (by_cmake.cache.clone(), by_cmake.cache.clone());
    for (project, hunt) in [
        (&by_cmake, "--nan build/app"),
        (&by_cmake, "-b callee.cu:2 --nth-launch 2 build/app"),
        (&as_cpp, "--nan app"),
        (&opened, "--nan -- python3 a.py"),
    ] {
        let run = project.cubreak(&format!("debug --batch --format json --print x {on} {hunt}"));
        let stop = &run.json()["stops"][0];
        assert_eq!((&stop["line"], &stop["values"]["x"]), (&json!(2), &json!("inf")), "{hunt}: {run:#?}");
    }
}

#[test]
fn a_hunt_reaches_every_file_on_the_cpu() {
    check_hunts_across_files("--cpu");
}
