//! A PTX module, taken apart only as far as editing its functions needs.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::PathBuf,
    sync::LazyLock,
};

use regex::Regex;

use crate::{base::text, device};

static FUNCTION: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?m)^(?:\.\w+[ \t]+)*?\.(entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)"));

/// A file's number and a line of it, as `.loc` gives them.
pub type Spot = (u32, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    Location { spot: Spot, column: u32 },
    Label,
    Open,
    Close,
    Directive,
    Instruction(Instruction<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction<'a> {
    /// Such as `@!%p1`.
    pub predicate: Option<&'a str>,
    /// Such as `add.rn.f32`.
    pub opcode: &'a str,
    operands: &'a str,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    /// Where it is in the module.
    pub span: Range<usize>,
    /// Up to its opening brace, or all of a declaration.
    pub signature: &'a str,
    /// What is between its braces, each with its text. Empty for a declaration.
    pub body: Vec<(Item<'a>, &'a str)>,
}

pub struct Module<'a> {
    pub functions: Vec<Function<'a>>,
    pub files: BTreeMap<u32, PathBuf>,
}

impl<'a> Module<'a> {
    pub fn read(ptx: &'a str) -> Self {
        let (mut functions, mut at) = (Vec::new(), 0);
        while let Some(found) = FUNCTION.captures_at(ptx, at) {
            let (whole, name) = (found.get_match(), found.get(2).map_or("", |name| name.as_str()));
            let Some(open) = ptx[whole.end()..].find(['{', ';']).map(|length| whole.end() + length + 1) else { break };
            let (body, rest) = if ptx[..open].ends_with('{') { body(&ptx[open..]) } else { (Vec::new(), &ptx[open..]) };
            at = ptx.len() - rest.len();
            let (is_kernel, signature) = (&found[1] == "entry", &ptx[whole.start()..open]);
            functions.push(Function { name, is_kernel, span: whole.start()..at, signature, body });
        }
        let files = memchr::memmem::find_iter(ptx.as_bytes(), ".file").filter_map(|at| file(ptx[at..].lines().next()?));
        Self { functions, files: files.collect() }
    }

    /// The named functions and all that they may call.
    pub fn reached_from(&self, names: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let defined: BTreeMap<_, _> = self.defined().map(|function| (function.name, function)).collect();
        let (mut reached, mut unread) = (BTreeSet::new(), Vec::from_iter(names));
        while let Some(name) = unread.pop() {
            if !reached.insert(name) {
                continue;
            }
            if name.starts_with('%') {
                // A call through a pointer.
                unread.extend(self.defined().filter(|function| !function.is_kernel).map(|function| function.name));
            }
            unread.extend(defined.get(name).into_iter().flat_map(|function| function.callees()));
        }
        reached
    }

    pub fn defined(&self) -> impl Iterator<Item = &Function<'a>> {
        self.functions.iter().filter(|function| !function.body.is_empty())
    }
}

/// Reads a `.file` directive.
pub fn file(line: &str) -> Option<(u32, PathBuf)> {
    let number = line.trim_start().strip_prefix(".file")?.split_whitespace().next()?.parse().ok()?;
    Some((number, device::file_of_ptx(line.trim())?.path))
}

impl<'a> Function<'a> {
    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> {
        self.body.iter().filter_map(|(item, _)| if let Item::Instruction(found) = item { Some(*found) } else { None })
    }

    pub fn callees(&self) -> impl Iterator<Item = &'a str> {
        self.instructions().filter_map(Instruction::callee)
    }

    /// Each row's place and column. The signature's rows have the column 0.
    pub fn rows(&self) -> impl Iterator<Item = (Spot, u32)> {
        self.body.iter().filter_map(|(item, _)| match *item {
            Item::Location { spot, column } => Some((spot, column)),
            _ => None,
        })
    }
}

impl<'a> Instruction<'a> {
    fn read(text: &'a str) -> Self {
        let split = |text: &'a str| text.split_at(text.find([' ', '\t', '\n', '{', ';']).unwrap_or(text.len()));
        let (first, rest) = split(text);
        let predicate = first.starts_with('@').then_some(first);
        let (opcode, operands) = if predicate.is_some() { split(rest.trim_start()) } else { (first, rest) };
        Self { predicate, opcode, operands: operands.trim_end_matches(';') }
    }

    /// Such as `add`.
    pub fn name(self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    pub fn modifiers(self) -> impl Iterator<Item = &'a str> {
        self.opcode.split('.').skip(1)
    }

    /// A vector, an address or a list of parameters is one operand.
    pub fn operands(self) -> Vec<&'a str> {
        let mut depth = 0;
        let ends_operand = |c: char| {
            depth += i32::from("{([".contains(c)) - i32::from("})]".contains(c));
            c == ',' && depth == 0
        };
        self.operands.split(ends_operand).map(str::trim).collect()
    }

    /// The function that it calls, or the register that points to one.
    pub fn callee(self) -> Option<&'a str> {
        (self.name() == "call").then(|| self.operands().into_iter().find(|operand| !operand.starts_with('(')))?
    }
}

/// Reads up to the brace that closes a function, and gives the text after that too.
fn body(mut text: &str) -> (Vec<(Item<'_>, &str)>, &str) {
    let (mut items, mut depth) = (Vec::new(), 0);
    loop {
        text = text.trim_start();
        let through = |ending: &str| text.find(ending).map_or(text.len(), |at| at + ending.len());
        let name = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_$%".contains(c)).unwrap_or(text.len());
        let (length, item) = match text.as_bytes() {
            [] => return (items, text),
            [b'}', ..] if depth == 0 => return (items, &text[1..]),
            [b'/', b'/', ..] => (through("\n"), None),
            [b'/', b'*', ..] => (through("*/"), None),
            [b'{', ..] => (1, Some(Item::Open)),
            [b'}', ..] => (1, Some(Item::Close)),
            [b'.', b'l', b'o', b'c', b' ' | b'\t', ..] => (through("\n"), Some(location(&text[4..through("\n")]))),
            [b'.', ..] => (through(";"), Some(Item::Directive)),
            _ if name > 0 && text[name..].trim_start().starts_with(':') => (through(":"), Some(Item::Label)),
            _ => (through(";"), Some(Item::Instruction(Instruction::read(&text[..through(";")])))),
        };
        depth += i32::from(item == Some(Item::Open)) - i32::from(item == Some(Item::Close));
        items.extend(item.map(|item| (item, text[..length].trim_end())));
        text = &text[length..];
    }
}

fn location(numbers: &str) -> Item<'static> {
    let mut numbers = numbers.split([' ', '\t', ',', '\n']).filter_map(|word| word.parse().ok());
    let mut next = || numbers.next().unwrap_or_default();
    Item::Location { spot: (next(), next()), column: next() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inline_assembly_and_calls_are_split_into_statements() {
        let ptx = ".extern .func f\n()\n;\n.weak .func (.param .b32 r) g(\n.param .b32 a\n)\n{\n.loc 1 2 3\n\
                   {.reg.b16 l,h; mov.b32 {l,h},%r1; L: @!p add.f16 l,l,h;} // }\ncall.uni (r), \nf, \n(\na\n);\n}\n.file 1 \"/k.cu\"";
        let module = Module::read(ptx);
        let [declared, defined] = &module.functions[..] else { panic!("two functions were expected") };
        let operands: Vec<_> = defined.instructions().map(|found| (found.predicate, found.operands())).collect();
        assert_eq!(operands[..2], [(None, vec!["{l,h}", "%r1"]), (Some("@!p"), vec!["l", "l", "h"])]);
        assert_eq!((declared.body.len(), defined.rows().collect()), (0, vec![((1, 2), 3)]));
        assert_eq!(module.reached_from(["g"]), ["f", "g"].into());
        assert_eq!(module.files, [(1, "/k.cu".into())].into());
    }
}
