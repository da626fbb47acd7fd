//! `cubreak build` with each build system, and what must survive on the way.

use std::{fs, process::Stdio, thread, time::Duration};

use serde_json::Value;

use crate::support::{Project, Run};

const KERNEL: &str = "#include \"k.h\"\n__global__ void k(int *p)\n{\n    int i = threadIdx.x;\n    p[i] = i * STEP;\n}\nint main() { k<<<1, 1>>>(nullptr); }\n";
const BUILD: &str = "build --format json --arch sm_90";

/// A built project whose Makefile knows nothing of its header. `before` starts the compile's recipe.
fn made(before: &str) -> Project {
    let makefile =
        format!("app: k.o\n\tnvcc -arch=sm_90 -o $@ $^\nk.o: k.cu\n\t{before}nvcc -O3 -arch=sm_90 -c k.cu -o $@\n");
    let project = Project::of(&[("Makefile", &makefile), ("k.cu", KERNEL), ("k.h", "#define STEP 2\n")]);
    project.sh("make");
    project
}

/// The report of a build after which the breakpoints stop.
fn copy(project: &Project, arguments: &str) -> Value {
    let run = project.cubreak(&format!("{BUILD} {arguments}"));
    assert_eq!(run.code, 0, "{run:#?}");
    run.json()
}

fn ran_nothing(report: &Value) -> bool {
    report["commands"].as_array().unwrap().is_empty()
}

#[test]
fn make_runs_again_only_after_a_change_and_shows_errors_as_they_were() {
    let project = made("");
    assert!(project.cubreak("build --dry-run --arch sm_90 -b k.cu:5").stdout.contains("make -j"));
    assert!(!ran_nothing(&copy(&project, "-b k.cu:5")));
    assert!(ran_nothing(&copy(&project, "-b k.cu:5")));
    project.write("k.h", "#define STEP missing\n");
    let failed = project.cubreak("build --arch sm_90 -b k.cu:5 app");
    assert_eq!(failed.code, 2);
    assert!(failed.stderr.contains("k.cu(5): error: identifier \"missing\" is undefined"), "{failed:#?}");
    project.write("k.h", "#define STEP 3\n");
    assert!(!ran_nothing(&copy(&project, "-b k.cu:5")));
}

#[test]
fn a_read_only_project_with_absolute_paths_builds() {
    let project = Project::of(&[("k.cu", KERNEL), ("k.h", "#define STEP 2\n")]);
    let rule = "all: $(TOP)/app\n$(TOP)/app: k.cu\n\tnvcc -arch=sm_90 k.cu -o $@\n\ttouch $(TOP)/stamp\n";
    project.write("Makefile", format!("TOP = {}\n{rule}", project.root.display()));
    project.sh("make; chmod -R a-w .");
    copy(&project, "-b k.cu:5 app");
    project.sh("chmod -R u+w .");
}

#[test]
fn the_variable_that_turns_cuda_on_is_found() {
    let makefile = "GPU = 0\nifeq ($(GPU),1)\napp: k.cu\n\tnvcc -arch=sm_90 k.cu -o $@\nelse\napp:\n\tfalse\nendif\n";
    let project = Project::of(&[("Makefile", makefile), ("k.cu", KERNEL), ("k.h", "#define STEP 2\n")]);
    assert!(copy(&project, "-b k.cu:5")["commands"][0].as_str().unwrap().contains("GPU=1"));
    assert!(project.cubreak("build -b k.cu:5 -DGPU").stderr.contains("write it as -DNAME=VALUE"));
}

#[test]
fn a_killed_build_ends_with_cubreak_and_leaves_nothing_that_two_later_ones_trust() {
    // The first compile leaves half an object, and hangs.
    let project = made("if [ -n \"$$CUBREAK_HANG\" ]; then echo half > $@; sleep $$CUBREAK_HANG; fi; ");
    let seconds = format!("600.{}", std::process::id());
    let is_sleeping = || {
        let mut commands = fs::read_dir("/proc").unwrap().flatten().map(|entry| fs::read(entry.path().join("cmdline")));
        commands.any(|command| command.is_ok_and(|words| words == format!("sleep\0{seconds}\0").as_bytes()))
    };
    let wait_until = |is_wanted: bool| {
        let mut looks = (0..600).inspect(|_| thread::sleep(Duration::from_millis(100)));
        assert!(looks.any(|_| is_sleeping() == is_wanted));
    };
    let mut command = project.command(&format!("{BUILD} -b k.cu:5"));
    let mut first = command.env("CUBREAK_HANG", &seconds).stderr(Stdio::null()).spawn().unwrap();
    wait_until(true);
    first.kill().unwrap();
    first.wait().unwrap();
    wait_until(false);
    let reports = thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| copy(&project, "-b k.cu:5"))).map(|run| run.join().unwrap())
    });
    assert_eq!(reports.iter().filter(|report| ran_nothing(report)).count(), 1);
}

#[test]
fn a_build_that_could_not_write_is_made_again() {
    let project = made("");
    // A limit on file size stands in for a full disk.
    let script = format!("trap '' XFSZ; ulimit -f 600; exec \"$0\" {BUILD} -b k.cu:5");
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", &script, env!("CARGO_BIN_EXE_cubreak")]);
    let failed = project.untouched_by(limited.current_dir(&project.root).env("CUBREAK_DIR", &project.cache));
    assert!(failed.code == 2 && failed.stderr.contains("File too large"), "{failed:#?}");
    assert!(!ran_nothing(&copy(&project, "-b k.cu:5")));
}

#[test]
fn a_file_that_overwhelms_ptxas_falls_back_to_lines() {
    // Only the unoptimised kernel keeps this array, which is more shared memory than a block may have.
    let kernel = "__global__ void k(int *p)\n{\n#ifdef __CUDACC_DEBUG__\n    __shared__ int s[1 << 16];\n    p[1] = s[p[2]];\n#endif\n    p[0] = 1;\n}\nint main() { k<<<1, 1>>>(nullptr); }\n";
    let project = Project::of(&[("k.cu", kernel)]);
    for how in ["k.cu", "--build-command 'nvcc k.cu -o app'"] {
        let run = project.cubreak(&format!("{BUILD} -b k.cu:7 {how}"));
        assert!(run.rules().contains(&"fell-back-to-line-info".into()), "{run:#?}");
        assert!(run.stderr.contains("too much shared data"), "{run:#?}");
    }
    copy(&project, "-b k.cu:7 --level lines k.cu");
}

#[test]
fn a_compiler_cache_is_neither_read_nor_written() {
    if crate::support::lacks("ccache") {
        return;
    }
    let store = tempfile::tempdir().unwrap();
    let project = made(&format!("CCACHE_DIR={} ccache ", store.path().display()));
    let stored =
        || project.sh(&format!("find {} -path '*/?/?/*' -type f ! -name stats | sort", store.path().display()));
    let before = stored();
    copy(&project, "-b k.cu:5");
    assert!(!before.is_empty() && stored() == before);
}

#[test]
fn a_test_keeps_its_arguments_folder_and_environment() {
    let project = Project::copy("builds/ctest");
    project.sh("cmake -S . -B build -G Ninja && ninja -C build");
    let report = copy(&project, "-b fold.cu:10 --test fold.small");
    assert_eq!((&report["arguments"][0], &report["env"]["FOLD_MODE"]), (&"input.txt".into(), &"a:b".into()));
    assert_eq!(report["env"].get("FOLD_LOG"), None);
    assert_eq!(report["folder"], *project.root.join("data").to_string_lossy());
}

#[test]
fn ptx_that_the_project_embeds_itself_is_rebuilt() {
    let project = Project::copy("builds/cmake-embedded-ptx");
    project.sh("cmake -S . -B build -G Ninja && ninja -C build");
    assert!(copy(&project, "-b shift.cu:10")["rebuilt"][0].as_str().unwrap().ends_with("project/shift.cu"));
}

#[test]
fn python_imports_the_copy_of_an_extension() {
    let project = Project::copy("builds/setuptools");
    if Run::of(
        std::process::Command::new("sh").args(["-c", "python3 -c 'import setuptools' && python3-config --includes"]),
    )
    .code
        != 0
    {
        return crate::support::skip("Python has no setuptools or no headers");
    }
    project.sh("python3 setup.py build_ext --inplace");
    let report = copy(&project, "-b op.cu:10 train.py");
    let mut python = std::process::Command::new(report["program"].as_str().unwrap());
    python.envs(report["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    python.args(["-c", "import ops._native; print(open('/proc/self/maps').read())"]).current_dir(&project.root);
    let maps = Run::of(&mut python).stdout;
    let loaded: Vec<_> = maps.lines().filter(|line| line.contains("/ops/_native")).collect();
    assert!(!loaded.is_empty() && loaded.iter().all(|line| line.contains(&*project.cache.to_string_lossy())), "{maps}");
}

#[test]
fn a_python_environment_inside_the_project_is_left_alone() {
    let project = Project::of(&[("op.cu", KERNEL), ("setup.py", "ext_modules = 1 / 0\n")]);
    project.sh("python3 -m venv --copies --without-pip env");
    let run = project.cubreak("build --arch sm_90 -b op.cu:5 env/bin/python");
    assert!(run.stderr.contains("ZeroDivisionError"), "{run:#?}");
}

#[test]
fn cargo_builds_the_target_that_its_flags_choose() {
    let project = Project::copy("builds/cargo-workspace");
    copy(&project, "-b scale.cu:10 -b app/src/main.rs:3 -p app --features gpu --release");
    let test = copy(&project, "-b scale.cu:10 --test runs --release");
    assert_eq!(test["folder"], *project.root.join("kernels").to_string_lossy());
    let mut alias = std::process::Command::new(env!("CARGO_BIN_EXE_cargo-cubreak"));
    let unknown = Run::of(alias.args(["cubreak", "build", "--example", "twice"]).current_dir(&project.root));
    assert!(unknown.stderr.contains("-p kernels --example once"), "{unknown:#?}");
}

#[test]
fn clean_deletes_only_what_is_ours() {
    let project = made("");
    let program = copy(&project, "-b k.cu:5")["program"].as_str().unwrap().to_owned();
    fs::create_dir(project.cache.join("notes")).unwrap();
    assert!(project.cubreak("clean --dry-run --format json").json()["projects"][0]["bytes"].as_u64() > Some(0));
    assert!(fs::exists(&program).unwrap());
    assert_eq!(project.cubreak("clean").code, 0);
    let left: Vec<_> = fs::read_dir(&project.cache).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["notes"]);
}
