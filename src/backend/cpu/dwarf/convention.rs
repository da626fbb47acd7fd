//! How the host's calling convention would pass each function's arguments and result.
//!
//! gdb assumes it for `print f(4)` and `finish`. PTX gives only sizes, so the types come from the DWARF.

use std::collections::HashMap;

use gimli::{DwAt, constants as dw};

use super::read::{Attribute, Entry};

/// The kind of register that holds eight bytes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Float,
    Integer,
}

/// A value with no classes is passed in memory.
pub struct Convention {
    pub parameters: Vec<Vec<Class>>,
    pub result: Vec<Class>,
}

/// No real type nests this deeply within 16 bytes.
const MAX_DEPTH: usize = 64;

/// By the label at which the function starts. One with a type that cannot be classed is left out.
pub fn conventions<'t>(entries: &[Entry<'_, 't>]) -> HashMap<&'t str, Convention> {
    let types = Types(entries);
    let of_function = |at: usize| {
        let start = entries[at].function_start()?;
        let parameters = types.children(at).filter(|&child| entries[child].tag == dw::DW_TAG_formal_parameter);
        let parameters = parameters.map(|parameter| types.classes(parameter)).collect::<Option<_>>()?;
        Some((start, Convention { parameters, result: types.classes(at).unwrap_or_default() }))
    };
    (0..entries.len()).filter_map(of_function).collect()
}

/// Entries are known by their positions.
struct Types<'e, 's, 't>(&'e [Entry<'s, 't>]);

impl Types<'_, '_, '_> {
    fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let depth = self.0[parent].depth;
        let inside = (parent + 1..self.0.len()).take_while(move |&at| self.0[at].depth > depth);
        inside.filter(move |&at| self.0[at].depth == depth + 1)
    }

    fn follow(&self, from: usize, name: DwAt) -> Option<usize> {
        let Attribute::Reference(offset) = self.0[from].get(name)? else { return None };
        self.0.binary_search_by_key(&offset, |entry| entry.offset).ok()
    }

    /// The type of an entry, without typedefs and qualifiers.
    fn type_of(&self, mut at: usize) -> Option<usize> {
        const ALIASES: [gimli::DwTag; 4] =
            [dw::DW_TAG_typedef, dw::DW_TAG_const_type, dw::DW_TAG_volatile_type, dw::DW_TAG_restrict_type];
        for _ in 0..MAX_DEPTH {
            let own = self.follow(at, dw::DW_AT_type);
            let origin = || self.follow(at, dw::DW_AT_abstract_origin).or(self.follow(at, dw::DW_AT_specification));
            at = own.or_else(origin)?;
            if own.is_some() && !ALIASES.contains(&self.0[at].tag) {
                return Some(at);
            }
        }
        None
    }

    /// The classes of the value that an entry declares.
    fn classes(&self, of: usize) -> Option<Vec<Class>> {
        let of = self.type_of(of)?;
        let size = self.0[of].number(dw::DW_AT_byte_size).unwrap_or(8);
        let mut classes = vec![Class::Float; if size > 16 { 0 } else { size.div_ceil(8) as usize }];
        if !classes.is_empty() {
            self.mark_integers(of, 0..size, &mut classes, 0)?;
        }
        Some(classes)
    }

    fn mark_integers(&self, of: usize, bytes: std::ops::Range<u64>, classes: &mut [Class], depth: usize) -> Option<()> {
        let entry = self.0.get(of).filter(|_| depth < MAX_DEPTH)?;
        match entry.tag {
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
                let mut members: Vec<_> =
                    self.children(of).filter_map(|at| Some((self.member_offset(at)?, at))).collect();
                members.sort_unstable();
                for &(offset, member) in &members {
                    let next = members.iter().map(|other| other.0).find(|&other| other > offset);
                    let end = next.map_or(bytes.end, |next| bytes.start.saturating_add(next));
                    let inside = bytes.start.saturating_add(offset)..end.min(bytes.end);
                    self.mark_integers(self.type_of(member)?, inside, classes, depth + 1)?;
                }
            }
            dw::DW_TAG_array_type => self.mark_integers(self.type_of(of)?, bytes, classes, depth + 1)?,
            _ if entry.number(dw::DW_AT_encoding) == Some(dw::DW_ATE_float.0.into()) => {}
            _ => classes.get_mut(bytes.start as usize / 8..bytes.end.div_ceil(8) as usize)?.fill(Class::Integer),
        }
        Some(())
    }

    fn member_offset(&self, member: usize) -> Option<u64> {
        match self.0[member].get(dw::DW_AT_data_member_location)? {
            Attribute::Block(mut expression) => {
                let is_plain = expression.number(1).ok()? == u64::from(dw::DW_OP_plus_uconst.0);
                expression.unsigned().ok().filter(|_| is_plain).map(|offset| offset as u64)
            }
            other => other.number(),
        }
    }
}
