//! The variable that each site has in the GPU's memory. Its first value can be found and changed in a
//! finished binary, so a guard is aimed at another thread with no compiler.

use memchr::memmem;

use super::Report;
use crate::base::threads::{Index, Threads};

/// Spelt backwards, so that cubreak's own binary holds no tag.
const MARK_REVERSED: &[u8; 12] = b"\x01gat.kaerbuc";
const MARK_WORDS: usize = 3;
/// The mark, the site's number and line, then the block and the thread, each as x, y, z and a mask.
/// The length of the site's report in words follows, and then the report as JSON.
const WORDS: usize = 13;
pub const BLOCK_OFFSET: usize = 20;
pub const THREAD_OFFSET: usize = 36;
/// The bits of a thread's number that tell its warp.
const WARP_BITS: u32 = !31;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag {
    /// The position in the list of sites.
    pub site: usize,
    /// The line that got the code: the site's own, or the next that has any.
    pub line: u32,
    pub aim: Threads,
}

/// How the value is stored: in machine code, or in PTX that the driver compiles.
#[derive(Clone, Copy)]
enum Form {
    Bytes,
    Text,
}

impl Form {
    /// Every word takes the same room, whatever its value.
    fn spell(self, words: &[u32]) -> Vec<u8> {
        match self {
            Self::Bytes => words.iter().flat_map(|word| word.to_le_bytes()).collect(),
            Self::Text => words.iter().map(|word| format!("{word:#010x}")).collect::<Vec<_>>().join(",").into(),
        }
    }

    fn read(self, bytes: &[u8], count: usize) -> Option<Vec<u32>> {
        let bytes = bytes.get(
            ..match self {
                Self::Bytes => count * 4,
                Self::Text => count * "0x00000000,".len() - 1,
            },
        )?;
        match self {
            Self::Bytes => bytes.as_chunks().0.iter().map(|word| Some(u32::from_le_bytes(*word))).collect(),
            Self::Text => str::from_utf8(bytes)
                .ok()?
                .split(',')
                .map(|word| u32::from_str_radix(word.get(2..)?, 16).ok())
                .collect(),
        }
    }
}

fn mark() -> Vec<u32> {
    MARK_REVERSED.as_chunks().0.iter().rev().map(|word| u32::from_be_bytes(*word)).collect()
}

impl Tag {
    pub fn name(site: usize) -> String {
        format!("cubreak_site_{site}")
    }

    /// Its definition in PTX.
    pub fn definition(self, report: &Report) -> String {
        let words = [self.words(), report_words(report)].concat();
        let value = String::from_utf8_lossy(&Form::Text.spell(&words)).into_owned();
        format!(".global .align 16 .u32 {}[{}] = {{{value}}};", Self::name(self.site), words.len())
    }

    /// Code that would read it in a block of no threads, only so that the linker keeps it.
    pub fn reference(site: usize) -> String {
        format!(
            "{{\n.reg .b32 %cubreak_tag;\n.reg .pred %cubreak_never;\nmov.u32 %cubreak_tag, %ntid.x;\n\
             setp.eq.u32 %cubreak_never, %cubreak_tag, 0;\n@%cubreak_never ld.volatile.global.u32 %cubreak_tag, [{}];\n}}\n",
            Self::name(site)
        )
    }

    fn words(self) -> Vec<u32> {
        let masked = |index: Option<Index>, mask| index.map_or([0; 4], |Index([x, y, z])| [x, y, z, mask]);
        [&mark()[..], &[self.site as u32, self.line], &masked(self.aim.block, !0), &masked(self.aim.thread, WARP_BITS)]
            .concat()
    }

    fn from_words(words: &[u32]) -> Self {
        let index = |offset: usize| {
            let words = &words[offset / 4..];
            (words[3] != 0).then_some(Index([words[0], words[1], words[2]]))
        };
        Self {
            site: words[MARK_WORDS] as usize,
            line: words[MARK_WORDS + 1],
            aim: Threads { block: index(BLOCK_OFFSET), thread: index(THREAD_OFFSET) },
        }
    }
}

fn find(binary: &[u8]) -> Vec<(usize, Form, Tag)> {
    let in_form = |form: Form| {
        let mark = form.spell(&mark());
        let read = |at| Some((at, form, Tag::from_words(&form.read(&binary[at..], WORDS)?)));
        memmem::find_iter(binary, &mark).filter_map(read).collect::<Vec<_>>()
    };
    [Form::Bytes, Form::Text].into_iter().flat_map(in_form).collect()
}

fn report_words(report: &Report) -> Vec<u32> {
    let text = serde_json::json!(report).to_string() + "   ";
    let words = text.as_bytes().as_chunks().0;
    [words.len() as u32].into_iter().chain(words.iter().map(|word| u32::from_le_bytes(*word))).collect()
}

/// The tags in a program or library, each with its report.
pub fn tags(binary: &[u8]) -> Vec<(Tag, Report)> {
    let with_report = |(at, form, tag): (usize, Form, Tag)| {
        let length = form.read(&binary[at..], WORDS + 1)?[WORDS] as usize;
        let words = form.read(&binary[at..], WORDS + 1 + length)?;
        Some((tag, serde_json::from_slice(&Form::Bytes.spell(&words[WORDS + 1..])).ok()?))
    };
    find(binary).into_iter().filter_map(with_report).collect()
}

/// The bytes to write, each run at its offset, so that every guard in a binary lets `aim` through.
pub fn aim_at(aim: Threads, binary: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let others = find(binary).into_iter().filter(|(.., tag)| tag.aim != aim);
    others.map(|(at, form, tag)| (at, form.spell(&Tag { aim, ..tag }.words()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_aimed_anew_in_both_forms_and_nothing_else_changes() {
        let first = Tag { site: 3, line: 9, aim: Threads::default() };
        let aim = Threads { block: Some(Index([30000, 1, 0])), thread: Some(Index([0, 0, 0])) };
        let report = Report { probed_line: Some(9), ..Report::default() };
        let binary = |tag: Tag| {
            let bytes = Form::Bytes.spell(&[tag.words(), report_words(&report)].concat());
            [b"<", &bytes[..], tag.definition(&report).as_bytes(), b">"].concat()
        };
        let mut patched = binary(first);
        for (at, bytes) in aim_at(aim, &patched) {
            patched[at..at + bytes.len()].copy_from_slice(&bytes);
        }
        assert_eq!(patched, binary(Tag { aim, ..first }));
        assert_eq!(tags(&patched), vec![(Tag { aim, ..first }, report); 2]);
        assert_eq!(tags(&patched[..30]), []);
    }
}
