//! `why` against cuda-gdb itself, on bare cubins, which need no GPU. `benches/differential` is the full form.

use std::{collections::BTreeMap, fs};

use rayon::prelude::*;
use regex::Regex;
use serde_json::Value;

use crate::support::{Project, Run, testdata};

fn why(project: &Project, arch: &str, location: &str, file: &str) -> Value {
    Run::of(&mut project.command(&format!("why --format json --arch {arch} {location} '{file}'"))).json()
}

/// By the line asked for, the address and line of each place that cuda-gdb binds it to.
fn bindings(project: &Project, source: &str, lines: u64, cubin: &str) -> BTreeMap<u64, Vec<(u64, u64)>> {
    let breaks: String = (1..=lines).map(|line| format!("break {source}:{line}\n")).collect();
    project.write("commands", format!("set width 0\nset breakpoint pending on\n{breaks}info breakpoints\n"));
    let table = project.sh(&format!("cuda-gdb -q -nx -batch -x commands '{cubin}'"));
    let location = Regex::new(r"(?m)^(\d+)[. ].* 0x([0-9a-f]+) in .*:(\d+)$").unwrap();
    let mut bound = BTreeMap::<_, Vec<_>>::new();
    for (_, [asked, address, line]) in location.captures_iter(&table).map(|found| found.extract()) {
        let place = (u64::from_str_radix(address, 16).unwrap(), line.parse().unwrap());
        bound.entry(asked.parse().unwrap()).or_default().push(place);
    }
    bound
}

/// Holds every line of a source's device code against the debugger, and counts those that stop.
fn compare(project: &Project, arch: &str, source: &str, cubin: &str) -> usize {
    let lines = project.read(source).lines().take_while(|line| *line != "// @host").count() as u64;
    let bound = bindings(project, source, lines, cubin);
    let answer = |line| (line, why(project, arch, &format!("{source}:{line}"), cubin));
    let answers: BTreeMap<_, _> = (1..=lines).into_par_iter().map(answer).collect();
    let stop = |line: u64| match answers[&line]["verdict"].as_str() {
        Some("stops") => Some(line),
        _ => answers[&line]["lands_on"]["line"].as_u64(),
    };
    for (&line, answer) in &answers {
        let places = bound.get(&line).map_or(&[][..], Vec::as_slice);
        let is_right = match places.iter().find(|place| place.1 == line).or(places.first()) {
            None => answer["verdict"] == "misses",
            Some(&(_, other)) if other != line => stop(line) == stop(other),
            // Every function of a bare cubin is at 0, which keeps gdb from skipping its prologue.
            Some((0, _)) if answer["reason"] == "heading" => stop(line) > Some(line),
            // Nor can gdb tell what is never called.
            Some(_) => answer["verdict"] == "stops" || answer["reason"] == "never-called",
        };
        assert!(is_right, "{cubin}: {source}:{line} is bound to {places:x?}, but {answer:#}");
    }
    answers.values().filter(|answer| answer["verdict"] == "stops").count()
}

fn sample() -> Project {
    let read = |name| fs::read_to_string(testdata("outputs").join(name)).unwrap();
    let project = Project::of(&[("sample.cu", &read("sample.cu")), ("sample.cuh", &read("sample.cuh"))]);
    // PTX and clang note no size of a source, so one that is newer than they are would count as edited.
    project.sh("touch -d 2001-01-01 sample.*");
    project
}

#[test]
fn every_line_is_judged_as_cuda_gdb_binds_it() {
    if crate::support::lacks("cuda-gdb") {
        return;
    }
    for folder in ["inlining", "classes", "stencil", "ranges"] {
        let project = Project::copy(&format!("differential/{folder}"));
        project.sh(&format!("nvcc -arch=sm_90 -std=c++17 -w -G -cubin {folder}.cu"));
        assert!(compare(&project, "sm_90", &format!("{folder}.cu"), &format!("{folder}.cubin")) >= 10);
    }
}

#[test]
fn so_is_every_line_of_each_compilers_output() {
    if crate::support::lacks("cuda-gdb") {
        return;
    }
    let nvcc = ["12.1", "12.9", "13.2"].map(|version| ("sm_75", format!("nvcc-{version}/full-linked.cubin")));
    for (arch, cubin) in nvcc.into_iter().chain([("sm_80", "clang-19/full.cubin".into())]) {
        assert!(compare(&sample(), arch, "sample.cu", testdata("outputs").join(cubin).to_str().unwrap()) >= 4);
    }
}

#[test]
fn each_compilers_output_has_the_verdict_of_the_level_that_it_is_named_after() {
    let project = sample();
    for compiler in ["nvcc-12.1", "nvcc-12.9", "nvcc-13.2", "clang-19"] {
        let (arch, extension) = if compiler == "clang-19" { ("sm_80", "cubin") } else { ("sm_90", "fatbin") };
        for (level, verdict) in [("full", "stops"), ("lines", "stops-without-variables"), ("none", "misses")] {
            let file = testdata(&format!("outputs/{compiler}/{level}.{extension}"));
            let answer = why(&project, arch, "sample.cu:16", file.to_str().unwrap());
            assert_eq!(answer["verdict"], verdict, "{}", file.display());
        }
    }
}

/// What a bare cubin cannot show. Each answer is what cuda-gdb did with such a line on a GPU.
#[test]
fn host_stubs_and_prologues_take_their_breakpoints() {
    let project = Project::copy("differential/headers");
    project.write("main.cpp", "int main() {}");
    let answer = |location: &str, program: &str| {
        let answer = why(&project, "sm_90", location, program);
        let lands_on = answer.get("lands_on").map(|place| format!(" line {}", place["line"]));
        format!("{} {}{}", answer["verdict"], answer["reason"], lands_on.unwrap_or_default()).replace('"', "")
    };
    project.sh("nvcc -arch=sm_90 -g -G *.cu main.cpp -o full; nvcc -arch=sm_90 -lineinfo *.cu main.cpp -o lines");
    assert_eq!(answer("first.cu:5", "full"), "moves heading line 7");
    assert_eq!(answer("first.cu:6", "full"), "misses heading");
    assert_eq!(answer("second.cu:1", "full"), "misses not-code");
    assert_eq!(answer("shared.cuh:15", "full"), "misses no-instructions");
    assert_eq!(answer("shared.cuh:28", "lines"), "moves optimized-away line 30");
    assert!(project.cubreak("why --arch sm_90 first.cu:6 full").stdout.contains("first statement, first.cu:7"));
}
