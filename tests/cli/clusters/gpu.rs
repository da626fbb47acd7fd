//! The same paths, to a stop on a real GPU of architecture sm_90.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Tag, launcher::Mpi, remote, server::Server};
use crate::{
    support::{Project, Run},
    terminal::Terminal,
};

const KERNEL: &str = "__global__ void fill(int *out, int bad)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i == bad ? 1 << 28 : i] = i;
}
void run(int bad) { int *out; cudaMalloc(&out, 512); fill<<<4, 32>>>(out, bad); cudaDeviceSynchronize(); }
";

/// A program whose kernel is in a library with no debug info. With two arguments, its thread 69 faults.
fn library(code: &str) -> Project {
    let makefile = format!(
        "app: main.cpp libk.so\n\tg++ main.cpp -L. -lk -Wl,-rpath,$(CURDIR) -o app\n\
         libk.so: k.cu\n\tnvcc -gencode {code} -shared -Xcompiler -fPIC k.cu -o libk.so\n"
    );
    let main = "void run(int);\nint main(int argc, char **) { run(argc == 3 ? 69 : -1); }\n";
    let project = Project::of(&[("k.cu", KERNEL), ("main.cpp", main), ("Makefile", &makefile)]);
    project.sh("make");
    project
}

#[track_caller]
fn assert_stop(mut command: Command, code: i32, thread: u32, values: Value) -> Run {
    let run = Run::of(&mut command);
    let stop = &run.json()["stops"][0];
    assert_eq!((run.code, &stop["thread"], &stop["values"]), (code, &json!([thread, 0, 0]), &values), "{run:#?}");
    run
}

/// Kills cubreak while the debugger has a kernel stopped.
#[track_caller]
fn assert_frees_the_gpu(mut command: Command) {
    let tag = Tag::new();
    command.arg(&tag.0);
    let mut terminal = Terminal::run(command);
    terminal.expect("CUDA thread hit").enter("print threadIdx.x + 700").expect("= 700").signal(Signal::KILL);
    tag.await_none_left();
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn one_rank_of_two_stops_in_its_kernel() {
    let Some(mpi) = Mpi::find() else { return };
    let debug = |options| {
        mpi.equip(mpi.project().command(&format!("debug --launcher 'mpirun -n 2' --rank 1 -b ranks.cu:7 {options}")))
    };
    let run = assert_stop(debug("--batch --format json --thread 5 --print value"), 0, 5, json!({ "value": "105" }));
    assert!(!run.stderr.contains("mpirun has exited"), "{run:#?}");
    assert_frees_the_gpu(debug("./ranks"));
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn every_hunt_works_under_a_launcher() {
    let Some(mpi) = Mpi::find() else { return };
    let debug = |options: &str| {
        mpi.equip(mpi.project().command(&format!("debug --launcher 'mpirun -n 2' --format json {options} ./ranks")))
    };
    let condition =
        "--batch --rank 1 -b ranks.cu:7 --nth-launch 1 --if 'max(value, 0) == 105' --print 'min(value, 999)'";
    assert_stop(debug(condition), 0, 5, json!({ "min(value, 999)": "105" }));
    assert_stop(debug("--batch --rank 1 --nan --print value"), 1, 31, json!({ "value": "131" }));
    let elsewhere = Run::of(&mut debug("--batch --nan"));
    assert!(elsewhere.rules() == ["nan-in-other-rank"] && elsewhere.stdout.contains("--rank 1"), "{elsewhere:#?}");

    let folder = Project::of(&[]);
    let run =
        Run::of(&mut debug(&format!("-b ranks.cu:7 --thread 2 --print value --record {}/a", folder.root.display())));
    let rows: Vec<_> = folder.read("a").lines().skip(1).map(|row| row.replace("1,0,0,0,2,0,0,", "")).collect();
    assert!(run.code == 0 && rows[1].starts_with("rank 1 ") && rows[1].ends_with(",102"), "{rows:?} {run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_stops_under_the_server() {
    let Some(equip) = remote::hosts() else { return };
    let project = library("arch=compute_90,code=sm_90");
    let debug = |options: &str| equip(project.command(&format!("debug --remote far {options}")));
    let batch = |options| debug(&format!("--batch --format json {options}"));
    assert_stop(batch("-b k.cu:4 --block 2 --thread 5 --print i ./app"), 0, 5, json!({ "i": "69" }));
    assert_frees_the_gpu(debug("-b k.cu:4 ./app"));
    assert_stop(batch("--on-launch --print bad ./app"), 0, 0, json!({ "bad": "-1" }));
    let crash = Run::of(&mut batch("./app a b"));
    let stop = &crash.json()["stops"][0];
    assert_eq!((crash.code, &stop["line"], &stop["block"]), (1, &json!(4), &json!([2, 0, 0])), "{crash:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_job_is_submitted_again_for_the_gpu_that_it_met_and_for_the_sanitizers_finding() {
    let Some(slurm) = Server::slurm() else { return };
    let project = library("arch=compute_80,code=sm_80");
    let debug = |options| slurm.equip(project.command(&format!("debug --slurm '' --batch --format json {options}")));
    let run = assert_stop(debug("--rerun -b k.cu:4 --if 'i == 37' --print i ./app"), 0, 5, json!({ "i": "37" }));
    assert!(run.stderr.contains("rebuilt for sm_90"), "{run:#?}");
    let recorded = Run::of(&mut debug("--arch sm_90 -b k.cu:4 --print i --record rows.csv ./app"));
    assert_eq!(recorded.json()["record"]["rows"], 128, "{recorded:#?}");
    assert_stop(debug("--arch sm_90 --sanitize --print i ./app a b"), 1, 5, json!({ "i": "69" }));
}
