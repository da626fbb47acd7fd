//! How the host's calling convention would pass each function's arguments and result.
//!
//! gdb assumes it for `print f(4)` and `finish`. PTX gives only sizes, so the types come from the DWARF.

use std::collections::HashMap;

use gimli::constants as dw;

use super::{
    read::{Attribute, Entry},
    types::{MAX_DEPTH, Types},
};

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

/// By the label at which the function starts. One with a type that cannot be classed is left out.
pub fn conventions<'t>(entries: &[Entry<'_, 't>]) -> HashMap<&'t str, Convention> {
    let types = Types(entries);
    let of_function = |at: usize| {
        let start = entries[at].function_start()?;
        let parameters = types.parameters(at).map(|parameter| types.classes(parameter)).collect::<Option<_>>()?;
        Some((start, Convention { parameters, result: types.classes(at).unwrap_or_default() }))
    };
    (0..entries.len()).filter_map(of_function).collect()
}

impl Types<'_, '_, '_> {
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
            _ if self.as_number(of).is_some() => {}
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
