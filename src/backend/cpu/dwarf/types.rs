//! Following the entries that describe types.

use std::collections::HashMap;

use gimli::{DwAt, constants as dw};

use super::read::{Attribute, Entry};

/// No real type has this many aliases, or nests this deeply within 16 bytes.
pub const MAX_DEPTH: usize = 64;
/// Structs that only hold a number's bits, each with its name as a type of 2 bytes. gdb knows bf16 by its name alone.
pub const NUMBERS: [(&str, &str); 2] = [("__half", "__half"), ("__nv_bfloat16", "__bf16")];

/// Entries are known by their positions.
pub struct Types<'e, 's, 't>(pub &'e [Entry<'s, 't>]);

impl Types<'_, '_, '_> {
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let depth = self.0[parent].depth;
        let inside = (parent + 1..self.0.len()).take_while(move |&at| self.0[at].depth > depth);
        inside.filter(move |&at| self.0[at].depth == depth + 1)
    }

    fn follow(&self, from: usize, name: DwAt) -> Option<usize> {
        let Attribute::Reference(offset) = self.0[from].get(name)? else { return None };
        self.at_offset(offset)
    }

    pub fn at_offset(&self, offset: usize) -> Option<usize> {
        self.0.binary_search_by_key(&offset, |entry| entry.offset).ok()
    }

    pub fn parameters(&self, function: usize) -> impl Iterator<Item = usize> {
        self.children(function).filter(|&child| self.0[child].tag == dw::DW_TAG_formal_parameter)
    }

    fn name(&self, at: usize) -> Option<&[u8]> {
        if let Attribute::String(name) = self.0[at].get(dw::DW_AT_name)? { Some(name) } else { None }
    }

    /// The floating-point type that one of CUDA's structs is shown as.
    pub fn as_number(&self, at: usize) -> Option<&'static str> {
        let name = self.name(at).filter(|_| self.0[at].tag == dw::DW_TAG_structure_type)?;
        NUMBERS.iter().find(|(wrapper, _)| wrapper.as_bytes() == name).map(|(_, number)| *number)
    }

    /// The member functions of each class. nvcc leaves them out of it, and only their `this` says whose they are.
    pub fn methods(&self) -> HashMap<usize, Vec<usize>> {
        let mut methods = HashMap::<_, Vec<_>>::new();
        for function in (0..self.0.len()).filter(|&at| self.0[at].function_start().is_some()) {
            if let Some(class) = self.class_of(function) {
                methods.entry(class).or_default().push(function);
            }
        }
        methods
    }

    /// `None` for a constructor or destructor too, which would change how gdb passes the class to a call.
    fn class_of(&self, function: usize) -> Option<usize> {
        let this = self.parameters(function).next().filter(|&first| self.name(first) == Some(b"this"))?;
        let class = self.type_of(self.type_of(this)?)?;
        let stem = |at: usize| self.name(at).and_then(|name| name.split(|&byte| byte == b'<').next());
        let is_special = stem(function)?.starts_with(b"~") || stem(function) == stem(class);
        (!is_special).then_some(class)
    }

    /// The type of an entry, without typedefs and qualifiers.
    pub fn type_of(&self, mut at: usize) -> Option<usize> {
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
}
