//! The table from which a debugger finds a function's stack frame.
//!
//! For relocatable code ptxas can miscount, so that an entry (FDE) points beside its common part (CIE), which is always
//! the entry before it. cuda-gdb then drops the rest of the table, and silently misreads every variable on the stack.

use object::{LittleEndian as LE, read::elf::SectionHeader};

use super::cubin::{self, Cubin};

/// Starts an entry of 64-bit DWARF. Its length follows, and then its pointer.
const LONG_FORMAT: [u8; 4] = [0xff; 4];
const POINTER_OFFSET: usize = 12;
/// What a CIE has in the pointer's place.
const CIE: u64 = u64::MAX;

/// The bytes to write, each run at its offset, so that the table of a linked cubin with debug info can be read.
pub fn repairs(data: &[u8]) -> Vec<(usize, Vec<u8>)> {
    cubin::parse(data).ok().and_then(|cubin| repairs_of(&cubin)).unwrap_or_default()
}

/// `None` if it needs none.
pub(super) fn repairs_of(cubin: &Cubin) -> Option<Vec<(usize, Vec<u8>)>> {
    cubin.section(".debug_info").ok()??;
    let (_, section) = cubin.sections.section_by_name(LE, b".debug_frame")?;
    let table = section.data(LE, cubin.data).ok()?;
    let number = |at: usize| Some(u64::from_le_bytes(*table.get(at..)?.first_chunk()?));

    let (mut at, mut cies, mut repairs, mut is_broken) = (0, Vec::new(), Vec::new(), false);
    while table.get(at..)?.starts_with(&LONG_FORMAT) {
        match number(at + POINTER_OFFSET)? {
            CIE => cies.push(at as u64),
            pointer if pointer != *cies.last()? => {
                // Until a link it is 0, which is a CIE too.
                is_broken |= cies.binary_search(&pointer).is_err();
                let offset = section.sh_offset(LE) as usize + at + POINTER_OFFSET;
                repairs.push((offset, cies.last()?.to_le_bytes().into()));
            }
            _ => {}
        }
        at = (at + POINTER_OFFSET).checked_add(usize::try_from(number(at + LONG_FORMAT.len())?).ok()?)?;
    }
    is_broken.then_some(repairs)
}
