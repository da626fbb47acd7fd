//! No build changes a byte outside cubreak's folder, and every build sees its own writes.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::{fs::MetadataExt, net::UnixListener},
    path::PathBuf,
    sync::LazyLock,
};

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use walkdir::WalkDir;

use crate::support::{Project, Run, testdata};

const MAIN: &str = "int main(void) {\n    int x = 0;\n    return x;\n}\n";

static TOOLS: LazyLock<String> = LazyLock::new(|| {
    let (source, program) =
        (testdata("builds/sandbox-tools.c"), format!("{}/sandbox-tools", env!("CARGO_TARGET_TMPDIR")));
    let fresh = format!("{program}.{}", std::process::id());
    Project::of(&[])
        .sh(&format!("cc -Wall -Wextra -Werror -static '{}' -o '{fresh}'; mv '{fresh}' '{program}'", source.display()));
    program
});

/// Everything beside cubreak's folder: the project, and the home and temporary folders next to it.
fn everything(project: &Project) -> BTreeMap<PathBuf, (String, Vec<u8>)> {
    let entries = WalkDir::new(project.root.parent().unwrap()).min_depth(1).into_iter();
    let state = |entry: walkdir::DirEntry| {
        let data = entry.path().symlink_metadata().unwrap();
        let content = if data.is_file() { fs::read(entry.path()).unwrap() } else { Vec::new() };
        let stamp = format!("{:?}", (data.mode(), data.nlink(), data.ino(), data.ctime(), data.ctime_nsec()));
        (entry.into_path(), (stamp, content))
    };
    entries.filter_entry(|entry| entry.path() != project.cache).map(Result::unwrap).map(state).collect()
}

/// Runs cubreak with these kernel features denied, and fails the test if any file outside its folder changed.
fn harmless(project: &Project, denied: &str, arguments: &str) -> Run {
    let before = everything(project);
    let top = project.root.parent().unwrap().display();
    let line = format!("HOME={top}/home TMPDIR={top}/tmp exec '{}' deny '{denied}' cubreak {arguments}", *TOOLS);
    let run = Run::of(&mut project.shell(&line));
    let after = everything(project);
    let is_changed = |file: &&PathBuf| before.get(*file) != after.get(*file);
    assert_eq!(Vec::from_iter(before.keys().chain(after.keys()).filter(is_changed)), [] as [&PathBuf; 0], "{run:#?}");
    run
}

fn with_home(files: &[(&str, &str)]) -> Project {
    let project = Project::of(files);
    project.sh("mkdir ../home ../tmp ../shared; mkdir -m 700 ../cache");
    project
}

/// Each route takes two paths, `$a` and `$b`.
const ROUTES: [&str; 30] = [
    "echo new > $a",
    "echo more >> $a",
    "rm $a",
    "rm -rf $a",
    "rmdir $a",
    "mkdir -p $a/sub",
    "mv $a $b",
    "mv -n $a $b",
    "cp -a $a $b",
    "install -D -m 700 $a $b",
    "ln $a $b && echo linked >> $b",
    "ln -s $PWD/$a $b && echo through >> $b",
    "sed -i s/e/E/ $a",
    "chmod u+x $a && ! test -d $a",
    "touch $a",
    "truncate -s 2 $a",
    "tar cf - $a | tar xf - -C $b",
    "find $a -type f -delete",
    "(cd $a && echo here > /proc/self/cwd/own && rm -f ../one)",
    "(exec 7< $a && echo reopened >> /proc/self/fd/7)",
    "env -i /bin/sh -c \"echo bare >> $a\"",
    "$TOOLS write $a",
    "printf '#!/bin/sh\\necho $0 > \"$1\"' > run && chmod +x run && ./run $a",
    "git add -A && git commit -qm next && git gc -q",
    "git checkout -q -- . && git clean -fdq",
    "python3 -Sc \"import mmap; f = open('$a', 'r+b'); mmap.mmap(f.fileno(), 1)[0] = 77\"",
    "python3 -Sc \"import os; f = os.open('$a', 0); os.utime(f); os.path.isfile('$a') and os.fchmod(f, 0o711)\"",
    "python3 -Sc \"import os; d = os.open('$a', 0); os.rename('one', 'uno', src_dir_fd=d, dst_dir_fd=d)\"",
    "python3 -Sc \"import os; os.replace('$a', '$b')\"",
    "python3 -Sc \"import shutil; shutil.rmtree('$a')\"",
];
const PATHS: [&str; 14] = [
    "one",
    "two",
    "fresh",
    "data",
    "data/one",
    "data/deep",
    "data/fresh",
    "empty",
    "link",
    "out",
    "out/one",
    "../home",
    "../home/one",
    "../tmp/one",
];

fn tree() -> Project {
    let project = with_home(&[("one", "one\n"), ("two", "two\n"), ("data/one", "eins\n"), ("data/deep/one", "een\n")]);
    project.sh(
        "mkdir empty; ln -s one link; ln -s ../shared out; for f in home tmp shared; do echo $f > ../$f/one; done
        git init -q; git config user.name u; git config user.email u@example.invalid; git add -A; git commit -qm first",
    );
    project
}

#[test]
fn generated_recipes_see_what_they_would_have_done_and_do_none_of_it() {
    let step = (select(&ROUTES[..]), select(&PATHS[..]), select(&PATHS[..]));
    let steps = prop::collection::vec(step, 24);
    let config = Config { cases: 12, max_shrink_iters: 40, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[11; 32]));
    let outcome = runner.run(&(steps, select(&["", "landlock"][..])), |(steps, denied)| {
        let lines = steps.iter().map(|(route, a, b)| format!("a={a} b={b}; ({route}) > /dev/null 2>&1; echo $?\n"));
        let report =
            "for f in $(find . ../home ../shared ../tmp/one -name .git -prune -o -print 2> /dev/null | sort); do
            echo $f $(stat -c '%F %a' $f) $(test -f $f && cat $f); done";
        let recipe = format!("TOOLS='{}'; echo BEGIN\n{}{report}\necho END\n", *TOOLS, lines.collect::<String>());
        let (real, sandboxed) = (tree(), tree());
        for project in [&real, &sandboxed] {
            project.write("../recipe.sh", &recipe);
        }
        let run = harmless(&sandboxed, denied, "build --arch sm_90 --build-command 'sh ../recipe.sh; false'");
        let between =
            |text: &str| text.split("BEGIN").nth(1).and_then(|rest| rest.split("END").next()).map(String::from);
        prop_assert_eq!(between(&run.stderr), between(&real.sh("sh ../recipe.sh")));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_build_that_writes_everywhere_gives_a_copy_with_or_without_landlock() {
    let makefile = b"# J\xfcrgen\napp: main.o shared/util.o\n\trm -f $(CURDIR)/results/*\n\tcc $^ -o $@\n\t./app > results/run.csv\n\
        \tinstall -D app $(HOME)/bin/app\n\tgit config core.worktree /nowhere\n\techo > $(TMPDIR)/user.o\n";
    let project = with_home(&[("main.c", MAIN)]);
    project.write("Makefile", makefile);
    project.sh("mkdir results; ln -s ../shared shared; echo 'int util;' > shared/util.c; git init -q
        HOME=$PWD/../home TMPDIR=$PWD/../tmp make; git config --file .git/config --unset core.worktree; seq 9 > results/run.csv
        mkdir data; truncate -s 30M data/model; chmod +x data/model");
    for denied in ["", "landlock"] {
        let run = harmless(&project, denied, "build --format json -b main.c:3 app");
        assert_eq!(project.verdict_of_copy(&run, "main.c:3"), "stops");
        let kept = project.cubreak("clean --format json").json()["projects"][0]["bytes"].as_u64().unwrap();
        assert!(kept < 3 << 20, "{kept} bytes were kept");
    }
}

#[test]
fn cmake_scripts_and_replayed_commands_write_nothing() {
    let lists = "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nenable_testing()\n\
        file(APPEND ${CMAKE_SOURCE_DIR}/made.h \"#define MADE\\n\")\n\
        add_library(l STATIC l.c)\n\
        target_compile_options(l PRIVATE -aux-info ${CMAKE_BINARY_DIR}/second.txt)\n\
        add_custom_command(TARGET l POST_BUILD COMMAND ${CMAKE_AR} rcs bundle.a CMakeFiles/l.dir/l.c.o)\n\
        add_executable(app main.c)\ntarget_link_libraries(app l)\nadd_test(NAME t COMMAND app)\n\
        set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_SOURCE_DIR}/listing.cmake)\n";
    let project = with_home(&[
        ("CMakeLists.txt", lists),
        ("listing.cmake", "file(WRITE ${CMAKE_CURRENT_LIST_DIR}/listed \"\")"),
        ("main.c", "int f(void);\nint main(void) { return f(); }\n"),
        ("l.c", "#include \"made.h\"\nint f(void) {\n    return 0;\n}\n"),
    ]);
    harmless(&project, "landlock", "check --trace");
    for how in ["--dry-run app", "app"] {
        assert_eq!(harmless(&project, "landlock", &format!("build -b l.c:3 {how}")).code, 0);
    }
    project.sh("cmake -B build -G Ninja && cmake --build build");
    let replayed = harmless(&project, "landlock", "build -b l.c:3 --test t");
    assert!(replayed.code == 0 && replayed.stderr.contains("Archiving libl.a"), "{replayed:#?}");
}

#[test]
fn a_server_of_the_users_is_out_of_a_builds_reach() {
    let project = with_home(&[("ask.py", "import socket\nsocket.socket(socket.AF_UNIX).connect('../home/server')\n")]);
    let _server = UnixListener::bind(project.root.join("../home/server")).unwrap();
    project.sh("python3 ask.py");
    let run = harmless(&project, "", "build --arch sm_90 --build-command 'python3 ask.py'");
    assert!(run.stderr.contains("PermissionError"), "{run:#?}");
}

#[test]
fn doctor_names_the_protection_and_nothing_is_built_without_one() {
    let project = with_home(&[("main.c", MAIN)]);
    let doctor = |denied| project.shell(&format!("'{}' deny {denied} cubreak doctor --format json", *TOOLS));
    let said = |denied| Run::of(&mut doctor(denied)).json()["sandbox"].clone();
    assert_eq!(said("landlock"), serde_json::json!({"redirects": true, "landlock": false}));
    assert_eq!(said("ptrace")["redirects"], false);
    let refused = harmless(&project, "ptrace landlock", "build -b main.c:3 --build-command 'cc main.c -o app'");
    assert!(refused.code == 2 && refused.stderr.contains("ptrace is denied"), "{refused:#?}");
}
