//! Build files that would never end, and files that are not what their names say.

use std::{os::unix::process::CommandExt, process::Command};

use crate::support::{Project, Run};

/// cubreak with a gigabyte of memory and 30 s of processor time, and bound by permissions even as root.
pub fn capped(project: &Project, arguments: &str) -> Run {
    const OVERRIDES_OF_PERMISSIONS: [libc::c_ulong; 2] = [1, 2];
    let mut command: Command =
        project.shell(&format!("ulimit -d 1048576; ulimit -t 30; exec timeout 300 cubreak {arguments}"));
    // SAFETY: `prctl` is safe to call between fork and exec. It fails for those who have nothing to drop.
    unsafe {
        command.pre_exec(|| {
            OVERRIDES_OF_PERMISSIONS.into_iter().for_each(|it| _ = libc::prctl(libc::PR_CAPBSET_DROP, it));
            Ok(())
        })
    };
    Run::of(&mut command)
}

/// Each text, as `file`, must end in exit code 2 and a message that says this.
fn refused(file: &str, arguments: &str, others: &[(&str, &str)], cases: &[(String, &str)]) {
    let mut faults = String::new();
    for (text, said) in cases {
        let run = capped(&Project::of(&[&[("k.cu", ""), (file, text)], others].concat()), arguments);
        let output = run.stdout + &run.stderr;
        if run.code != 2 || !output.contains(said) {
            faults += &format!("{text:.150}\n  exits with {}, and should say `{said}`: {output:.400}\n\n", run.code);
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

fn nested(open: &str, close: &str) -> String {
    format!("{}1{}", open.repeat(20_000), close.repeat(20_000))
}

/// Lines in which `<A>` is a number and `<B>` the one before it.
fn chain(line: &str, length: usize) -> String {
    (1..=length).map(|n| line.replace("<A>", &n.to_string()).replace("<B>", &(n - 1).to_string()) + "\n").collect()
}

#[test]
fn cmake_files_and_presets() {
    let lists = [
        (nested("if(1)\n", "endif()\n").replace("\n1", "\n"), "nest"),
        ("cmake_language(EVAL CODE \"include(CMakeLists.txt)\")".into(), "nest more than 200 deep"),
        ("add_subdirectory(.)".into(), "nest more than 200 deep"),
        (" ".repeat(5 << 20), "larger than 4 MiB"),
    ];
    refused("CMakeLists.txt", "check", &[], &lists);
    let doubling = chain(r#""E<A>": "$env{E<B>}$env{E<B>}","#, 60);
    let presets = [
        (
            format!(r#"{{"configurePresets": [{{"name": "p", "environment": {{{doubling} "E0": ""}}}}]}}"#),
            "expand to over 1 MiB",
        ),
        (format!(r#"{{"configurePresets": [{{"name": "p", "inherits": {}}}]}}"#, nested("[", "]")), "recursion limit"),
    ];
    refused("CMakePresets.json", "check --preset p", &[("CMakeLists.txt", "project(p)")], &presets);
}

#[test]
fn ninja_files() {
    let cases = [
        ("include build.ninja\n".repeat(9), "nest more than 16 deep"),
        (format!("a = x\n{}", "a = $a$a\n".repeat(60)), "over 100 times their size"),
        ("include many.ninja\n".repeat(1000), "over 100 times their size"),
    ];
    let many = "include empty.ninja\n".repeat(1000);
    let others = [
        ("CMakeCache.txt", "CMAKE_HOME_DIRECTORY:INTERNAL=.\nCMAKE_GENERATOR:INTERNAL=Ninja"),
        ("CMakeLists.txt", "project(p CUDA)\nadd_executable(app k.cu)"),
        ("many.ninja", &many),
        ("empty.ninja", ""),
    ];
    refused("build.ninja", "check", &others, &cases);
}

#[test]
fn makefiles() {
    let words = "w ".repeat(50_000);
    let cases = [
        ("include Makefile".into(), "Makefile:1: this refers to itself, or nests over 150 deep"),
        ("f = $(call f)\nA := $(f)".into(), "nests over 150 deep"),
        (format!("A := {}", nested("$(", ")")), "nests over 150 deep"),
        ("ifdef A\n".repeat(20_000), "conditionals nest over 150 deep"),
        (chain("t<B>: t<A>", 1000), "nests over 150 deep"),
        (format!("A := {words}\n{}", "A := $(A)$(A)\n".repeat(60)), "expands to over"),
        (format!("A := $(foreach w,{words},{words})"), "expands to over"),
        (format!("A := $(filter {words},{words})"), "expands to over"),
    ];
    refused("Makefile", "check", &[], &cases);
}

#[test]
fn meson_files() {
    let cases = [
        (format!("a = {}", nested("[", "]")), "meson.build:1: this nests over 200 deep"),
        (format!("a = {}", nested("1 + ", "")), "nests over 200 deep"),
        ("subdir('.')".into(), "entered already"),
        ("if unknown()\nsubdir('.')\nendif".into(), "nests over 200 deep"),
        (format!("a = ['x']\n{}", "a += a\n".repeat(60)), "takes over 5000000 steps"),
    ];
    refused("meson.build", "check", &[], &cases);
}

#[test]
fn setup_scripts() {
    let long = "a".repeat(200_000);
    let rounds = format!("n = [{}]\nfor i in n:\n for j in n:\n  ", "1,".repeat(150));
    let cases = [
        ("def f():\n  f()\nf()".into(), "this calls itself, or nests over 200 deep"),
        (format!("a = 'x'\n{}", "a += a\n".repeat(60)), "takes over 5000000 steps"),
        (format!("a = '{long}'\na.replace('a', a)"), "takes over 5000000 steps"),
        (format!("a = '{long}'\na.join(a.split('a'))"), "takes over 5000000 steps"),
        (format!("if 0: pass\n{}", "elif 0: pass\n".repeat(20_000)), "nests over 200 deep"),
        (format!("a = {}", nested("[", "]")), "no CUDA source"),
        (format!("{rounds}a = f(a)"), "no CUDA source"),
    ];
    refused("setup.py", "check", &[], &cases);
}

#[test]
fn build_scripts() {
    let main = |body: String| (format!("fn main() {{ {body} }}"), "build.rs:1: this nests over 64 brackets");
    let cases = [
        main(nested("(", ")")),
        main(nested("!", "")),
        main(nested("|a, b| ", "")),
        main(nested("return ", "")),
        main(nested("", ".a()")),
        main(nested("if a {} else ", "")),
        main(format!("let a: {};", nested("A<B, ", ">"))),
        ("fn main() { main() }".into(), "this calls itself"),
        (format!("fn main() {{ let a = \"x\"; {} }}", "let a = a + a;".repeat(60)), "takes over 5000000 steps"),
        // Just within the limits, the stack must do.
        (format!("fn main() {{ {}{}1{} }}", "{".repeat(60), "&".repeat(330), "}".repeat(60)), "no CUDA source"),
    ];
    let manifest = "[package]\nname = 'p'\nversion = '0.1.0'\n[lib]\npath = 'lib.rs'";
    refused("build.rs", "check", &[("Cargo.toml", manifest)], &cases);
}

#[test]
fn visual_studio_projects() {
    let project = |body: String| format!("<Project>{body}</Project>");
    let (long, files) = ("a".repeat(100_000), "k.cu;".repeat(2000));
    let shared = format!("<ItemDefinitionGroup><CudaCompile><A>{long}</A></CudaCompile></ItemDefinitionGroup>");
    let cases = [
        (project(nested("<Choose>", "</Choose>")), "nested more than 64 deep"),
        (project("<Import Project='0.props'/>".into()), "imports are nested more than 150 deep"),
        (project(format!("<PropertyGroup><A>{long}</A>{}</PropertyGroup>", "<B>$(A)</B>".repeat(9000))), "steps"),
        (project(format!("{shared}<ItemGroup><CudaCompile Include='{files}'/></ItemGroup>")), "over 2000000 steps"),
    ];
    let sheets: Vec<_> =
        (0..160).map(|n| (format!("{n}.props"), format!("<Import Project='{}.props'/>", n + 1))).collect();
    let sheets: Vec<_> = sheets.into_iter().map(|(name, body)| (name, project(body))).collect();
    let sheets: Vec<_> = sheets.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    refused("a.vcxproj", "check a.vcxproj", &sheets, &cases);
}

/// What can stand in the place of the file `$f`.
const STAND_INS: [&str; 4] = ["mkfifo $f", "ln -s $(basename $f) $f", "ln -s /dev/zero $f", "touch $f; chmod 0 $f"];

#[test]
fn a_part_that_cannot_be_read_is_no_pass() {
    let projects = [
        ("CMakeLists.txt", "project(p CUDA)\ninclude(part.cmake)\nadd_executable(app k.cu)", "part.cmake"),
        ("CMakeLists.txt", "project(p CUDA)\nadd_subdirectory(in)", "in/CMakeLists.txt"),
        ("Makefile", "include part\napp:\n\tnvcc $(FLAGS) k.cu", "part"),
        ("meson.build", "project('p', 'cuda')\nsubdir('in')\nexecutable('app', 'k.cu')", "in/meson.build"),
        (
            "a.vcxproj",
            "<Project><Import Project='part'/><ItemGroup><CudaCompile Include='k.cu'/></ItemGroup></Project>",
            "part",
        ),
        ("Cargo.toml", "[package]\nname = 'p'\nbuild = 'part'\n[lib]\npath = 'lib.rs'", "part"),
        ("in/other", "", "setup.py"),
    ];
    for (file, text, part) in projects {
        for stand_in in STAND_INS {
            let project = Project::of(&[(file, text), ("k.cu", ""), ("in/other", "")]);
            project.sh(&format!("f={part}; {stand_in}"));
            let run = capped(&project, "check");
            assert_eq!(run.code, 2, "{file} with `{stand_in}`: {run:#?}");
        }
    }
}

#[test]
fn strange_files_beside_the_sources_change_nothing() {
    let project = Project::copy("outputs");
    project.write("CMakeLists.txt", "project(p CUDA)\nfile(GLOB_RECURSE all sample.cu)\nadd_executable(app ${all})");
    let looks = ["check CMakeLists.txt --format json", "why scale nvcc-13.2/none.fatbin --format json"];
    let findings = || looks.map(|arguments| capped(&project, arguments)).map(|run| (run.code, run.rules()));
    let plain = findings();
    for (stand_in, folder) in STAND_INS.iter().zip(1..) {
        let names = "a.cu a.cuh a.so Makefile setup.py meson.build Cargo.toml a.vcxproj";
        project.sh(&format!("mkdir {folder}; cd {folder}; ln -s .. up; for f in {names}; do {stand_in}; done"));
    }
    assert_eq!(findings(), plain);
    for stand_in in STAND_INS {
        project.sh(&format!("f=sample.cu; rm $f; {stand_in}"));
        let run = capped(&project, "why sample.cu:15 nvcc-13.2/none.fatbin");
        assert!([1, 2].contains(&run.code), "`{stand_in}`: {run:#?}");
    }
}
