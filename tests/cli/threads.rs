//! Stopping in one thread, as far as that can be shown with no GPU.

use std::sync::LazyLock;

use crate::support::{Project, Run};

pub static RELEASE: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::copy("projects/threads");
    project.sh("cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release && ninja -C build");
    project
});

/// The locations whose line has this comment.
pub fn marked(mark: &str) -> Vec<String> {
    let in_file = |file: &'static str| {
        let text = RELEASE.read(file);
        let lines = text.lines().zip(1..).filter(|(line, _)| line.contains(&format!("// {mark}")));
        lines.map(|(_, number)| format!("{file}:{number}")).collect::<Vec<_>>()
    };
    ["shapes.cu", "shapes.cuh", "faults.cu"].into_iter().flat_map(in_file).collect()
}

fn build(options: &str) -> Run {
    let run = RELEASE.cubreak(&format!("build --format json --arch sm_90 {options} build/shapes"));
    assert_eq!(run.code, 0, "{run:#?}");
    run
}

#[test]
fn every_breakpoint_binds_behind_its_guard_and_a_new_aim_needs_no_compiler() {
    /// The low bits of sm_90's `PMTRIG`, the idle instruction that only the chosen warp comes to.
    const IDLE: &str = "801";
    let locations = [marked("stop"), vec!["finish".into()]].concat();
    let breaks = format!("-b {}", locations.join(" -b "));
    let (first, second) =
        (build(&format!("{breaks} --block 9")), build(&format!("{breaks} --block 500,15 --thread 3")));
    assert!(first.stderr.contains("Compiling") && !second.stderr.contains("Compiling"), "{first:#?}{second:#?}");
    let [first, second] = [first, second].map(|run| run.json()["program"].as_str().unwrap().to_owned());
    assert_ne!(std::fs::read(&first).unwrap(), std::fs::read(&second).unwrap());

    let refused = RELEASE.cubreak(&format!("build --arch sm_90 -b finish {first}"));
    assert!(refused.code == 2 && refused.stderr.contains("stops only in block (9,0,0)"), "{refused:#?}");

    if crate::support::lacks("cuda-gdb") {
        return;
    }
    let scratch = Project::of(&[]);
    let breaks: String =
        [marked("stop"), marked("first")].concat().iter().map(|location| format!(" -ex 'break {location}'")).collect();
    let gdb = "cuda-gdb -nx -batch shapes.sm_90.cubin";
    let listed = scratch.sh(&format!("cuobjdump -xelf all '{second}' && {gdb} {breaks} -ex 'info breakpoints'"));
    let addresses: Vec<_> = listed.split_whitespace().filter(|word| word.starts_with("0x0000")).collect();
    assert!(addresses.len() >= locations.len(), "{listed}");
    // A bare cubin's functions all start at 0, so the instruction is looked for in each of them.
    let cubin = std::fs::read(scratch.root.join("shapes.sm_90.cubin")).unwrap();
    let file = object::read::elf::ElfFile64::<object::Endianness>::parse(&*cubin).unwrap();
    for address in addresses {
        use object::{Object, ObjectSection};
        let offset = usize::from_str_radix(&address[2..], 16).unwrap();
        let code = file.sections().filter(|section| section.name().unwrap().starts_with(".text."));
        let mut words =
            code.filter_map(|section| Some(u16::from_le_bytes(*section.data().ok()?.get(offset..)?.first_chunk()?)));
        assert!(words.any(|word| format!("{word:04x}").ends_with(IDLE)), "{address} is not guarded:\n{listed}");
    }
}

#[test]
fn a_dry_run_shows_the_condition_and_bad_numbers_are_refused() {
    let run = RELEASE.cubreak("debug --dry-run --arch sm_90 -b shapes.cu:12 --block 3,1 --if '$n == 2' build/shapes");
    assert!(run.stdout.contains("blockIdx.x == 3 && blockIdx.y == 1 && blockIdx.z == 0 && ($n == 2)"), "{run:#?}");
    for options in ["-b finish --block=-1", "-b finish --thread 1,2,3,4", "--block 1"] {
        assert_eq!(RELEASE.cubreak(&format!("debug --dry-run {options} build/shapes")).code, 2, "{options}");
    }
}
