//! Where the threads of an interrupted kernel are.

use std::collections::BTreeMap;

use anyhow::Result;

use super::fault::line_of;
use crate::{
    base::threads::Index,
    debugger::{LaunchSpec, MiClient, Waiting, mi::Value, values},
};

/// Each instruction costs a switch of focus and a call stack, so only this many are looked into.
const MAX_INSTRUCTIONS: usize = 48;
/// The size of an instruction, since Volta.
const INSTRUCTION: u64 = 16;

/// How many instructions back a barrier is looked for.
const MAX_RUN_ON: u64 = 64;
const BLOCKED_BY_BARRIER: [&str; 16] = [
    "LD", "LDG", "LDS", "ST", "STG", "STS", "ATOM", "ATOMG", "ATOMS", "RED", "REDG", "BRA", "BRX", "CALL", "RET",
    "EXIT",
];

/// The threads that are at one instruction.
struct Range<'a> {
    first: &'a Value,
    threads: u64,
}

pub fn waiting(mi: &mut MiClient, spec: &LaunchSpec) -> Result<Vec<Waiting>> {
    let Ok(table) = mi.ask("-cuda-info-threads")? else { return Ok(Vec::new()) };
    let mut by_address: BTreeMap<u64, Range> = BTreeMap::new();
    for row in table.with_descendants() {
        let address = row.text("virtual_pc").and_then(|pc| u64::from_str_radix(pc.strip_prefix("0x")?, 16).ok());
        if let Some(address) = address {
            let count = row.text("count").and_then(|count| count.parse().ok()).unwrap_or(1);
            by_address.entry(address).or_insert(Range { first: row, threads: 0 }).threads += count;
        }
    }
    let mut ranges: Vec<_> = by_address.into_iter().collect();
    ranges.sort_by_key(|(_, range)| range.threads);

    let (mut all, mut kernels) = (Vec::new(), Vec::new());
    for (at, (address, Range { first, threads })) in ranges.into_iter().enumerate() {
        let index = |name: &str| first.text(&format!("from_{name}")).or(first.text(name))?.parse().ok();
        let mut one = Waiting {
            threads,
            device: true,
            block: index("blockIdx"),
            thread: index("threadIdx"),
            ..Waiting::default()
        };
        let kernel = first.text("kernel").unwrap_or("0");
        if at < MAX_INSTRUCTIONS {
            focus(mi, kernel, &one)?;
            look_into(mi, spec, address, &mut one)?;
        } else {
            one.frame.file = first.text("filename").map(Into::into);
            one.frame.line = first.text("line").and_then(|line| line.parse().ok());
            let is_same = |other: &&Waiting| {
                let files = other.frame.file.as_ref().zip(one.frame.file.as_ref());
                other.frame.line == one.frame.line && files.is_some_and(|(whole, end)| whole.ends_with(end))
            };
            one.frame = all.iter().find(is_same).map_or(one.frame.clone(), |other| other.frame.clone());
        }
        kernels.push(((one.block, one.thread), kernel));
        all.push(one);
    }
    let groups = Waiting::grouped(all);
    if let Some(odd) = groups.first() {
        let kernel = kernels.iter().find(|(indexes, _)| *indexes == (odd.block, odd.thread));
        focus(mi, kernel.map_or("0", |(_, kernel)| kernel), odd)?;
    }
    Ok(groups)
}

fn focus(mi: &mut MiClient, kernel: &str, on: &Waiting) -> Result<()> {
    let [block, thread] = [on.block, on.thread].map(Option::<Index>::unwrap_or_default);
    mi.printed(&format!("cuda kernel {kernel} block {block} thread {thread}")).map(drop)
}

/// Finds the user's line, and whether the thread in focus is at a barrier.
fn look_into(mi: &mut MiClient, spec: &LaunchSpec, address: u64, one: &mut Waiting) -> Result<()> {
    let (level, frame) = values::own_frame(&values::frames(mi, "")?, spec).unwrap_or_default();
    one.frame = frame;
    let Some(barrier) = barrier_before(mi, address)? else { return Ok(()) };
    one.barrier = true;
    if let Some(place) = line_of(mi, &format!("{barrier:#x}"))?.filter(|_| level == 0) {
        (one.frame.file, one.frame.line) = (Some(place.file), place.line);
    }
    Ok(())
}

/// The barrier that holds a warp at this address. A warp runs on past one, up to its next branch or access to memory.
fn barrier_before(mi: &mut MiClient, address: u64) -> Result<Option<u64>> {
    for back in 1..=MAX_RUN_ON {
        let at = address.saturating_sub(back * INSTRUCTION);
        let listed = mi.printed(&format!("x/i {at:#x}"))?;
        let instruction = listed.rsplit_once(">:").map_or("", |(_, instruction)| instruction);
        let opcode =
            instruction.split_whitespace().find(|word| !word.starts_with('@')).and_then(|word| word.split('.').next());
        match opcode {
            Some("BAR") => return Ok(Some(at)),
            Some(opcode) if !BLOCKED_BY_BARRIER.contains(&opcode) => {}
            _ => break,
        }
    }
    Ok(None)
}
