//! A program with swapped device code runs as it did, and stops.

use crate::{
    support::Project,
    swap::{LINE, launch},
};

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn every_kind_of_link_prints_the_same_and_stops_in_a_chosen_thread() {
    let project = Project::copy("builds/swap");
    project.sh("make -j4");
    for program in ["stripped", "relocatable", "dead-code", "by-library"] {
        let copy = project.cubreak(&format!("build --format json -b {LINE} {program}"));
        assert!(copy.stderr.contains("device code only"), "{copy:#?}");
        let printed = project.sh(&format!("./{program}"));
        assert!(launch(&copy.json()) == printed && !printed.contains("-1"), "{program}: {printed}");
        let run =
            project.cubreak(&format!("debug --batch --format json -b {LINE} --thread 7 --print i -- ./{program}"));
        assert_eq!(run.json()["stops"][0]["values"]["i"], "7", "{run:#?}");
    }
}
