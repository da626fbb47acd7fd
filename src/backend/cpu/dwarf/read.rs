//! Reads the `.section` text of a PTX file. gimli cannot: addresses there are labels, and not yet numbers.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use gimli::{DwAt, DwForm, DwTag, constants as dw};

use super::super::ptx::Unit;

/// A section's bytes, with holes where it names a label or a symbol.
#[derive(Default)]
pub struct Section<'t> {
    bytes: Vec<u8>,
    holes: HashMap<usize, &'t str>,
    labels: HashMap<&'t str, usize>,
}

impl<'t> Section<'t> {
    fn named(name: &str, unit: &Unit<'t>) -> Result<Self> {
        let mut section = Self::default();
        let texts = unit.sections.iter().filter(|section| section.0 == name).map(|section| section.1);
        for line in texts.flat_map(str::lines) {
            let line = line.split("//").next().unwrap_or_default().trim();
            if let Some(label) = line.strip_suffix(':') {
                section.labels.insert(label, section.bytes.len());
            } else if !line.is_empty() {
                section.add_data(line).with_context(|| format!("cannot read `{line}` in {name}"))?;
            }
        }
        Ok(section)
    }

    fn add_data(&mut self, line: &'t str) -> Option<()> {
        let (bits, items) = line.strip_prefix(".b")?.split_once([' ', '\t'])?;
        let width = bits.parse::<usize>().ok().filter(|bits| [8, 16, 32, 64].contains(bits))? / 8;
        for item in items.split(',').map(str::trim) {
            let number = item.strip_prefix("0x").map_or_else(|| item.parse(), |hex| i128::from_str_radix(hex, 16));
            if number.is_err() {
                self.holes.insert(self.bytes.len(), item);
            }
            self.bytes.extend(&number.unwrap_or(0).to_le_bytes()[..width]);
        }
        Some(())
    }

    pub fn reader(&self, at: usize) -> Reader<'_, 't> {
        Reader { section: self, at, end: self.bytes.len() }
    }

    /// The place that `label`, `label+4` or `.section+4` means.
    pub fn offset_of(&self, reference: &str) -> Result<usize> {
        let (name, added) = reference.split_once('+').unwrap_or((reference, "0"));
        let start = self.labels.get(name).copied().or(name.starts_with('.').then_some(0));
        Ok(start.with_context(|| format!("{name} is not defined"))?.saturating_add(added.trim().parse()?))
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'s, 't> {
    section: &'s Section<'t>,
    at: usize,
    end: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Word<'t> {
    Number(u64),
    Name(&'t str),
}

impl<'s, 't> Reader<'s, 't> {
    pub fn is_empty(&self) -> bool {
        self.at >= self.end
    }

    pub fn rest(&self) -> &'s [u8] {
        self.section.bytes.get(self.at..self.end).unwrap_or_default()
    }

    /// Passes some bytes, and gives a reader of them.
    pub fn split(&mut self, length: u64) -> Result<Self> {
        ensure!(length <= self.rest().len() as u64, "it is cut short");
        let start = self.at;
        self.at += length as usize;
        Ok(Self { section: self.section, at: start, end: self.at })
    }

    pub fn number(&mut self, width: u64) -> Result<u64> {
        Ok(self.split(width)?.rest().iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub fn word(&mut self, width: u64) -> Result<Word<'t>> {
        let hole = self.section.holes.get(&self.at);
        self.number(width).map(|number| hole.map_or(Word::Number(number), |name| Word::Name(name)))
    }

    /// The bytes of a LEB128 number.
    pub fn leb(&mut self) -> Result<&'s [u8]> {
        let last = self.rest().iter().position(|byte| byte & 0x80 == 0).context("it is cut short")?;
        Ok(self.split(last as u64 + 1)?.rest())
    }

    /// It is wide because nvcc gives a register's name as its number.
    pub fn unsigned(&mut self) -> Result<u128> {
        Ok(self.leb()?.iter().rev().fold(0, |number, byte| number << 7 | u128::from(byte & 0x7f)))
    }

    fn string(&mut self) -> Result<&'s [u8]> {
        let length = self.rest().iter().position(|&byte| byte == 0).context("it is cut short")?;
        Ok(&self.split(length as u64 + 1)?.rest()[..length])
    }
}

#[derive(Clone, Copy)]
pub enum Attribute<'s, 't> {
    /// A number, with the form that says how wide it is and whether it has a sign.
    Number(DwForm, u64),
    /// The same in LEB128, left as it is.
    Encoded(DwForm, &'s [u8]),
    Label(&'t str),
    String(&'s [u8]),
    Block(Reader<'s, 't>),
    /// The offset of another entry.
    Reference(usize),
}

pub struct Entry<'s, 't> {
    pub offset: usize,
    /// 0 for a compilation unit.
    pub depth: usize,
    pub tag: DwTag,
    pub has_children: bool,
    pub attributes: Vec<(DwAt, Attribute<'s, 't>)>,
}

impl<'s, 't> Entry<'s, 't> {
    pub fn get(&self, name: DwAt) -> Option<Attribute<'s, 't>> {
        self.attributes.iter().find(|attribute| attribute.0 == name).map(|attribute| attribute.1)
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.get(name)?.number()
    }

    /// The label at which a function's code starts.
    pub fn function_start(&self) -> Option<&'t str> {
        match self.get(dw::DW_AT_low_pc)? {
            Attribute::Label(label) if self.tag == dw::DW_TAG_subprogram => Some(label),
            _ => None,
        }
    }
}

impl Attribute<'_, '_> {
    pub fn number(self) -> Option<u64> {
        match self {
            Self::Number(_, number) => Some(number),
            Self::Encoded(_, bytes) => {
                Some(bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
            }
            _ => None,
        }
    }
}

struct Abbreviation {
    tag: DwTag,
    has_children: bool,
    attributes: Vec<(DwAt, DwForm)>,
}

pub struct DebugInfo<'t> {
    abbreviations: Section<'t>,
    info: Section<'t>,
    strings: Section<'t>,
    pub locations: Section<'t>,
    pub ranges: Section<'t>,
}

impl<'t> DebugInfo<'t> {
    pub fn of(unit: &Unit<'t>) -> Result<Self> {
        Ok(Self {
            abbreviations: Section::named(".debug_abbrev", unit)?,
            info: Section::named(".debug_info", unit)?,
            strings: Section::named(".debug_str", unit)?,
            locations: Section::named(".debug_loc", unit)?,
            ranges: Section::named(".debug_ranges", unit)?,
        })
    }

    /// All of them, in order.
    pub fn entries(&self) -> Result<Vec<Entry<'_, 't>>> {
        let (mut reader, mut entries) = (self.info.reader(0), Vec::new());
        while reader.rest().len() >= 4 {
            let (start, length) = (reader.at, reader.number(4)?);
            let mut unit = reader.split(length)?;
            let version = unit.number(2)?;
            ensure!((2..=4).contains(&version), "DWARF version {version} is not supported");
            let abbreviations = self.abbreviations(match unit.word(4)? {
                Word::Number(offset) => offset as usize,
                Word::Name(name) => self.abbreviations.offset_of(name)?,
            })?;
            ensure!(unit.number(1)? == 8, "its addresses do not have 64 bits");
            let mut depth = 0_usize;
            while !unit.is_empty() {
                let (offset, code) = (unit.at, unit.unsigned()?);
                if code == 0 {
                    depth = depth.saturating_sub(1);
                    continue;
                }
                let Abbreviation { tag, has_children, attributes } =
                    abbreviations.get(&code).context("an entry has no abbreviation")?;
                let attributes =
                    attributes.iter().map(|&(name, form)| Ok((name, self.attribute(form, &mut unit, start, version)?)));
                let attributes = attributes.collect::<Result<_>>()?;
                entries.push(Entry { offset, depth, tag: *tag, has_children: *has_children, attributes });
                depth += usize::from(*has_children);
            }
        }
        Ok(entries)
    }

    fn abbreviations(&self, offset: usize) -> Result<HashMap<u128, Abbreviation>> {
        let (mut reader, mut all) = (self.abbreviations.reader(offset), HashMap::new());
        while let code @ 1.. = reader.unsigned()? {
            let (tag, has_children) = (DwTag(reader.unsigned()? as u16), reader.number(1)? != 0);
            let mut attributes = Vec::new();
            while let (name @ 1.., form) = (reader.unsigned()?, reader.unsigned()?) {
                attributes.push((DwAt(name as u16), DwForm(form as u16)));
            }
            all.insert(code, Abbreviation { tag, has_children, attributes });
        }
        Ok(all)
    }

    fn attribute<'s>(
        &'s self,
        form: DwForm,
        reader: &mut Reader<'s, 't>,
        unit: usize,
        version: u64,
    ) -> Result<Attribute<'s, 't>> {
        let block = |reader: &mut Reader<'s, 't>, length| reader.split(length).map(Attribute::Block);
        let offset_in = |section: &Section, word| match word {
            Word::Number(offset) => Ok(offset as usize),
            Word::Name(name) => section.offset_of(name),
        };
        let width = match form {
            dw::DW_FORM_data1 | dw::DW_FORM_flag => 1,
            dw::DW_FORM_data2 => 2,
            dw::DW_FORM_data4 | dw::DW_FORM_sec_offset => 4,
            dw::DW_FORM_data8 | dw::DW_FORM_addr => 8,
            dw::DW_FORM_flag_present => return Ok(Attribute::Number(dw::DW_FORM_flag, 1)),
            dw::DW_FORM_udata | dw::DW_FORM_sdata => return Ok(Attribute::Encoded(form, reader.leb()?)),
            dw::DW_FORM_string => return reader.string().map(Attribute::String),
            dw::DW_FORM_strp => {
                return self.strings.reader(offset_in(&self.strings, reader.word(4)?)?).string().map(Attribute::String);
            }
            dw::DW_FORM_block1 => return reader.number(1).and_then(|length| block(reader, length)),
            dw::DW_FORM_block2 => return reader.number(2).and_then(|length| block(reader, length)),
            dw::DW_FORM_block4 => return reader.number(4).and_then(|length| block(reader, length)),
            dw::DW_FORM_block | dw::DW_FORM_exprloc => {
                return reader.unsigned().and_then(|length| block(reader, length as u64));
            }
            dw::DW_FORM_ref4 => return Ok(Attribute::Reference(unit + reader.number(4)? as usize)),
            dw::DW_FORM_ref_addr => {
                return offset_in(&self.info, reader.word(if version == 2 { 8 } else { 4 })?).map(Attribute::Reference);
            }
            _ => bail!("the form {form} is not supported"),
        };
        Ok(match reader.word(width)? {
            Word::Number(number) => Attribute::Number(form, number),
            Word::Name(name) => Attribute::Label(name),
        })
    }
}
