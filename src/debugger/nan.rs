//! Reading what a check for NaNs left before it trapped, and keeping it from trapping where no debugger would answer.

use std::path::Path;

use anyhow::Result;

use super::MiClient;
use crate::{
    artifact::loader::Environment,
    instrument::nan::{Found, HEAD_WORDS, LABEL_WORDS, MET, MODE, QUIET, VARIABLE},
    interpose::{LaunchFiles, LaunchHooks},
};

/// Has the ranks without a debugger run on past a NaN. Each that meets one leaves a file.
pub fn quieten_other_ranks(workspace: &Path, environment: &mut Environment, dry_run: bool) -> Result<LaunchFiles> {
    let source = &format!("enum {{ QUIET = {QUIET}, MET = {MET} }};\n{}", include_str!("undebugged.c"));
    LaunchHooks { name: "nans", variable: MODE, source }.install(workspace, environment, dry_run)
}

/// `None` if the trap was not a check's. Each module has a variable, and none has debug info.
pub(super) fn read(mi: &mut MiClient) -> Result<Option<Found>> {
    let listed = mi.printed(&format!("info variables ^{VARIABLE}"))?;
    for address in listed.lines().filter_map(|line| hexadecimal(line.split_whitespace().next()?)) {
        let head = words(mi, address, HEAD_WORDS)?;
        if let Some(label) = Found::label_at(&head) {
            return Ok(Found::read(&head, &words(mi, address + label * 8, LABEL_WORDS)?));
        }
    }
    Ok(None)
}

fn words(mi: &mut MiClient, address: u64, count: usize) -> Result<Vec<u64>> {
    let printed = mi.printed(&format!("x/{count}gx {address:#x}"))?;
    let rows = printed.lines().filter_map(|line| Some(line.rsplit_once(':')?.1));
    Ok(rows.flat_map(str::split_whitespace).filter_map(hexadecimal).collect())
}

fn hexadecimal(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()
}
