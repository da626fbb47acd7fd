//! A cubin's `.nv.info` sections, which say what each kernel needs to launch.

use std::collections::HashMap;

use anyhow::Result;
use object::{LittleEndian as LE, read::elf::SectionHeader};

use super::cubin::Cubin;

/// The record format whose last header field is the length of its data.
const SIZED: u8 = 4;
const MAX_THREADS: u8 = 0x05;
const REQUIRED_THREADS: u8 = 0x10;
const MIN_STACK_SIZE: u8 = 0x12;
const REGISTER_COUNT: u8 = 0x2f;

#[derive(Default)]
pub struct Resources {
    /// By symbol index.
    pub registers: HashMap<usize, u32>,
    pub stacks: HashMap<usize, u32>,
    /// By kernel symbol.
    pub launch_bounds: HashMap<String, u32>,
}

pub fn read(cubin: &Cubin) -> Result<Resources> {
    let mut resources = Resources::default();
    for section in cubin.sections.iter() {
        let Some(kernel) = cubin.sections.section_name(LE, section)?.strip_prefix(b".nv.info") else { continue };
        let mut rest = section.data(LE, cubin.data)?;
        while let Some((&[format, attribute, low, high], tail)) = rest.split_first_chunk() {
            let length = if format == SIZED { u16::from_le_bytes([low, high]) } else { 0 };
            let Some((data, tail)) = tail.split_at_checked(length.into()) else { break };
            rest = tail;
            let word = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes);
            match (attribute, data.as_chunks().0) {
                (REGISTER_COUNT, [symbol, count]) => {
                    resources.registers.insert(word(symbol) as usize, word(count));
                }
                // All ones stands for a recursion.
                (MIN_STACK_SIZE, [symbol, size]) if word(size) != u32::MAX => {
                    resources.stacks.insert(word(symbol) as usize, word(size));
                }
                (MAX_THREADS | REQUIRED_THREADS, sides @ [_, _, _]) => {
                    let name = String::from_utf8_lossy(kernel).trim_start_matches('.').into();
                    resources.launch_bounds.insert(name, sides.iter().map(word).fold(1, u32::saturating_mul));
                }
                _ => {}
            }
        }
    }
    Ok(resources)
}
