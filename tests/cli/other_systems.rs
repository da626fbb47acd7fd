//! Projects that Make, cargo, Meson and setuptools build.

use crate::support::{Project, lacks};

#[test]
fn a_makefiles_switch_is_named_with_the_command_that_sets_it() {
    let run = Project::copy("cases/make-debug-switch").cubreak("check");
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stdout, @r#"
    error[device-debug-behind-option]: blend.cu gets -G only through a switch of the project
      --> Makefile:3:1
       |
     3 | ifeq ($(MODE),debug)
       | ^^^^^^^^^^^^^^^^^^^^ this depends on the switch
     4 | NVCCFLAGS += -g -G
       |                 -- -G waits here
    ...
    18 |     nvcc $(NVCCFLAGS) -c -o $@ $<
       |     ----------------------------- compiled here
       |
       = note: the switch is MODE
       = help: build with `make -B MODE=debug`

    1 CUDA source: 1 with no device debug info
    "#);
}

#[test]
fn a_cargo_override_is_named_with_the_call_that_follows_it() {
    let run = Project::copy("cases/cargo-package-without-debug").cubreak("check");
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stdout, @r#"
    error[cargo-profile-without-debug]: the cargo profile `dev` has no debug info for app, so blend.cu gets no -G
      --> Cargo.toml:15:1
       |
    15 | debug = false
       | ^^^^^^^^^^^^^ this leaves the package without debug info
       |
      ::: build.rs:2:5
       |
     2 |     cc::Build::new().cuda(true).flag("-arch=sm_90").file("blend.cu").compile("blend");
       |     -------------- this gives -G only when the package has debug info
       |
       = note: `build-override.debug` does not count: it is about the build script's own code
       = help: set `debug = true` there

    1 CUDA source in dev: 1 with no device debug info
    "#);
}

#[test]
fn nothing_of_the_project_is_run() {
    let makefile = "X := $(shell touch ran)\nY != touch ran\nk.o:\n\t+touch ran\n\tnvcc $(X) -c k.cu";
    let setup = "import os\nos.system('touch ran')\nExtension('e', ['j.cu'], extra_compile_args=['-g', '-G'])";
    let project = Project::of(&[("Makefile", makefile), ("setup.py", setup), ("k.cu", ""), ("j.cu", "")]);
    let run = project.cubreak("check --format json");
    assert_eq!((run.code, run.rules()), (2, vec!["flags-unknown".into()]));
}

#[test]
fn the_cmake_crates_definitions_and_build_type_are_used() {
    let cmake = "cmake_minimum_required(VERSION 3.25)\nproject(k CUDA)\nadd_library(k k.cu)\n\
                 if(TRACE)\n  target_compile_options(k PRIVATE $<$<CONFIG:Debug>:-G>)\nendif()";
    for (profile, definition, code) in [("", "ON", 0), ("", "OFF", 1), ("[profile.dev]\nopt-level = 2", "ON", 1)] {
        let manifest = format!("[package]\nname = 'p'\n[workspace]\n{profile}");
        let script =
            format!("fn main() {{ cmake::Config::new(\"gpu\").define(\"TRACE\", \"{definition}\").build(); }}");
        let rust = [("Cargo.toml", &*manifest), ("build.rs", &script), ("src/lib.rs", "")];
        let run =
            Project::of(&[&rust[..], &[("gpu/CMakeLists.txt", cmake), ("gpu/k.cu", "")]].concat()).cubreak("check");
        assert_eq!(run.code, code, "{run:#?}");
    }
}

#[test]
fn a_meson_build_folder_is_judged_as_it_is_configured() {
    if lacks("meson") {
        return;
    }
    let project = Project::copy("cases/meson-release-default");
    let libraries = r#"export LIBRARY_PATH="$(dirname "$(command -v nvcc)")/../lib""#;
    project.sh(&format!("{libraries}; meson setup release; meson setup debug --buildtype=debug"));
    assert_eq!(project.cubreak("check debug").code, 0);
    let report = project.cubreak("check release --format json").json();
    assert_eq!(report["findings"][0]["location"]["line"], 2, "{report:#}");
}
