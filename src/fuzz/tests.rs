//! A short, repeatable run of each target.

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::FuzzTarget;

#[derive(Clone, Debug)]
enum Change {
    Overwrite(Index, Vec<u8>),
    Remove(Index, usize),
    Repeat(Index, usize),
    InsertWord(Index, Index),
    CutShort(Index),
}

fn change() -> impl Strategy<Value = Change> {
    let (at, byte) = (any::<Index>, prop_oneof![any::<u8>(), Just(0), Just(0xff)]);
    prop_oneof![
        8 => (at(), prop::collection::vec(byte, 1..5)).prop_map(|(at, bytes)| Change::Overwrite(at, bytes)),
        1 => (at(), 1..40usize).prop_map(|(at, length)| Change::Remove(at, length)),
        1 => (at(), 1..40usize).prop_map(|(at, length)| Change::Repeat(at, length)),
        2 => (at(), at()).prop_map(|(at, word)| Change::InsertWord(at, word)),
        1 => at().prop_map(Change::CutShort),
    ]
}

fn apply(change: &Change, input: &mut Vec<u8>, words: &[&str]) {
    let span = |at: &Index, length: usize| {
        let start = at.index(input.len() + 1);
        start..input.len().min(start + length)
    };
    let (range, bytes) = match change {
        Change::Overwrite(at, bytes) => (span(at, bytes.len()), bytes.clone()),
        Change::Remove(at, length) => (span(at, *length), Vec::new()),
        Change::Repeat(at, length) => (span(at, 0), input[span(at, *length)].to_vec()),
        Change::InsertWord(at, word) => (span(at, 0), format!(" {}", word.get(words)).into()),
        Change::CutShort(at) => (span(at, input.len()), Vec::new()),
    };
    input.splice(range, bytes);
}

fn survives(name: &str, cases: u32) {
    let target = FuzzTarget::named(name);
    let (examples, words) = ((target.examples)(), Vec::from_iter(target.words.split(' ')));
    examples.iter().for_each(|example| (target.run)(example));
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let inputs = (0..examples.len(), prop::collection::vec(change(), 1..4));
    let run = |(example, changes): (usize, Vec<Change>)| {
        let mut input = examples[example].clone();
        changes.iter().for_each(|change| apply(change, &mut input, &words));
        (target.run)(&input);
        Ok(())
    };
    TestRunner::new(config).run(&inputs, run).unwrap();
}

#[test]
fn changed_fatbins() {
    survives("fatbin", 300);
}

#[test]
fn changed_cubins() {
    survives("cubin", 500);
}

#[test]
fn changed_ptx() {
    survives("ptx", 200);
}

#[test]
fn changed_mi_records() {
    survives("mi", 2000);
}

#[test]
fn changed_commands() {
    survives("command", 2000);
}

#[test]
fn changed_cmake_projects() {
    survives("cmake", 300);
}
