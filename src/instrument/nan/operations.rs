//! Which results of a module are checked.
//!
//! A maths function is one operation, checked where it is called, so what it makes and discards inside is not seen.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{Format, Sought, chains};
use crate::{
    artifact::symbol,
    base::{paths, text},
    instrument::{
        Kind,
        module::{Function, Instruction, Item, Module, Spot},
    },
};

const ARITHMETIC: [&str; 14] =
    ["add", "sub", "mul", "fma", "mad", "div", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh"];
const HALF_HEADERS: [&str; 2] = ["cuda_fp16.hpp", "cuda_bf16.hpp"];
/// The functions of libdevice that can give a NaN or an infinity for finite arguments. The rest move bits.
static MATHS: LazyLock<Regex> = LazyLock::new(|| {
    let names = r"a?(sin|cos|tan)h?|(sin|cos)pi|exp(2|10|m1)?|log(2|10|1p|b)?|powi?|r?(sqrt|cbrt|hypot)|r?norm[34]d|fmod|
        remainder|remquo|fdim|fdivide|fma|ldexp|scalbl?n|erf(inv|cinv|cx)|[lt]gamma|normcdfinv|[jy][01n]|cyl_bessel_i[01]|
        [fd](add|sub|mul|div|rcp|r?sqrt)|double2float";
    text::pattern(&format!(r"(?x)^(__(nv_)?)?({names})f?(_ieee)?(_r[nzud])?$"))
});

/// The register of a result that is worked out again, since the operation leaves it in memory.
pub const REDONE: &str = "%cubreak_redone";

/// A register or a constant, or one half of a packed one.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    pub text: &'a str,
    pub format: Format,
    pub lane: Option<usize>,
}

/// What gives one value.
#[derive(Clone, Debug)]
pub struct Operation<'a> {
    pub name: String,
    pub predicate: Option<&'a str>,
    pub result: Operand<'a>,
    /// Empty if they are not known.
    pub operands: Vec<Operand<'a>>,
    /// For a load: the address, and whether that may be in any memory.
    pub load: Option<(&'a str, bool)>,
    /// The instruction that gives [`REDONE`] from the first operand and the last.
    pub redone_by: Option<&'static str>,
    /// Those that gave its operands, and are checked only if this result is a NaN.
    pub earlier: Vec<Self>,
}

impl<'a> Operation<'a> {
    /// What its check reads, and those of the earlier ones.
    pub fn registers(&self) -> impl Iterator<Item = &'a str> {
        let address = self.load.and_then(|(address, _)| address.split('+').next());
        let own = self.operands.iter().chain([&self.result]).map(|operand| operand.text).chain(address);
        let earlier: Vec<_> = self.earlier.iter().flat_map(|earlier| earlier.registers().collect::<Vec<_>>()).collect();
        own.chain(earlier)
    }
}

/// The part of a module that is searched.
pub struct Search<'a> {
    /// The functions that are searched all through.
    whole: BTreeSet<&'a str>,
    lines: Vec<Spot>,
    /// The functions that are not looked into, each with the format of its 16-bit values if it has such.
    opaque: BTreeMap<&'a str, Option<Format>>,
}

impl<'a> Search<'a> {
    pub fn new(module: &Module<'a>, sites: &[(Kind, Spot)]) -> Self {
        let of_kind = |wanted| sites.iter().filter(move |(kind, _)| *kind == wanted).map(|&(_, spot)| spot);
        let opaque = module.defined().filter_map(|function| Some((function.name, opacity(function, module)?)));
        let mut search =
            Self { whole: BTreeSet::new(), lines: of_kind(Kind::NanOnLine).collect(), opaque: opaque.collect() };
        let is_named = |function: &&Function| {
            of_kind(Kind::NanAnywhere).next().is_some()
                || function.rows().any(|(spot, _)| of_kind(Kind::NanInFunction).any(|named| named == spot))
        };
        let named = module.defined().filter(is_named).map(|function| function.name);
        let called = module.defined().flat_map(|function| search.instructions(function));
        search.whole = module.reached_from(named.chain(called.filter_map(|(_, found)| found.callee())));
        search
    }

    /// The function's instructions that are searched, with their positions.
    fn instructions(&self, function: &Function<'a>) -> Vec<(usize, Instruction<'a>)> {
        let start = function.rows().next().map(|(spot, _)| spot).filter(|_| !self.opaque.contains_key(function.name));
        let Some((file, first_line)) = start else { return Vec::new() };
        // Inlined code belongs to the last line of the function's own as well.
        let (mut spots, mut found, is_whole) = ([(0, 0); 2], Vec::new(), self.whole.contains(function.name));
        for (at, (item, _)) in function.body.iter().enumerate() {
            match *item {
                Item::Location { spot: (_, 0), .. } => {}
                Item::Location { spot, .. } if spot.0 == file && spot.1 >= first_line => spots = [spot; 2],
                Item::Location { spot, .. } => spots[0] = spot,
                Item::Instruction(own) if is_whole || spots.iter().any(|spot| self.lines.contains(spot)) => {
                    found.push((at, own));
                }
                _ => {}
            }
        }
        found
    }

    /// The operations of a function, by the position of the item that each one's check follows.
    pub fn operations(&self, function: &Function<'a>, sought: Option<Sought>) -> BTreeMap<usize, Vec<Operation<'a>>> {
        let of = |(at, instruction): (usize, Instruction<'a>)| match instruction.callee() {
            Some(callee) => self.call(function, at, callee).map(|(end, call)| (end, vec![call])),
            None => Some((at, operations_of(instruction)?)),
        };
        let mut all = self.instructions(function).into_iter().filter_map(of).collect();
        if sought == Some(Sought::Nan) {
            chains::join(function, &mut all);
        }
        all
    }

    /// A call is a scope that stores the arguments, calls, and loads the result.
    fn call(&self, function: &Function<'a>, at: usize, callee: &str) -> Option<(usize, Operation<'a>)> {
        let half = *self.opaque.get(callee)?;
        let is_atomic = callee.starts_with("__fAtomicAdd") || callee.starts_with("__dAtomicAdd");
        let is_sincos = callee.trim_start_matches('_').starts_with("sincos");
        if half.is_none() && !is_atomic && !is_sincos && !MATHS.is_match(callee) {
            return None;
        }
        let start = function.body[..at].iter().rposition(|(item, _)| *item == Item::Open)?;
        let end = at + function.body[at..].iter().position(|(item, _)| *item == Item::Close)?;
        let passed = |name: &'static str, register: usize| {
            function.body[start..end].iter().filter_map(move |(item, _)| match item {
                Item::Instruction(own) if own.name() == name => {
                    Some((own.modifiers().last()?, *own.operands().get(register)?))
                }
                _ => None,
            })
        };
        let (returned, register) = if is_sincos { passed("st", 1).next()? } else { passed("ld", 0).next()? };
        // Newer compilers pass floats as plain bits.
        let format = |kind: &str| match kind {
            "b16" => half,
            "b32" | "b64" if half.is_none() && kind == returned => Format::of(&kind.replace('b', "f")).map(|own| own.0),
            _ => Format::of(kind).map(|(format, _)| format),
        };
        let operand = |(kind, text)| Some(Operand { text, format: format(kind)?, lane: None });
        let mut operands: Vec<_> = passed("st", 1).filter_map(operand).take(3).collect();
        let mut name = symbol::unqualified(&symbol::plain(&symbol::readable(callee))).to_owned();
        let mut result = operand((returned, register)).filter(|_| !operands.is_empty())?;
        let redone_by = if is_atomic {
            // It returns what was there before.
            (name, operands) = ("atomicAdd".into(), vec![result, *operands.last()?]);
            Some("add")
        } else {
            // Only an infinity has no sine, and only an infinity less itself is a NaN.
            operands.truncate(if is_sincos { 1 } else { 3 });
            is_sincos.then_some("sub")
        };
        result.text = redone_by.map_or(result.text, |_| REDONE);
        Some((end, Operation { name, predicate: None, result, operands, load: None, redone_by, earlier: Vec::new() }))
    }
}

/// Whether a function is libdevice's, which has no lines, or one of the half headers' that takes no pointer.
fn opacity(function: &Function, module: &Module) -> Option<Option<Format>> {
    let Some(((file, _), _)) = function.rows().next() else { return Some(None) };
    let header =
        HALF_HEADERS.iter().position(|name| module.files.get(&file).is_some_and(|own| paths::name(own) == *name))?;
    let takes_pointer = function.signature.contains(".b64") && !function.name.ends_with("Ed");
    (!takes_pointer).then_some(Some([Format::Half, Format::Bfloat][header]))
}

/// One for each value that an instruction gives.
fn operations_of(instruction: Instruction<'_>) -> Option<Vec<Operation<'_>>> {
    let (name, has) = (instruction.name(), |wanted: &str| instruction.modifiers().any(|own| own.starts_with(wanted)));
    let formats: Vec<_> = instruction.modifiers().filter_map(Format::of).collect();
    let (&(format, is_packed), given) = (formats.first()?, instruction.operands());
    let (&result, sources) = given.split_first()?;
    let is_matrix = name == "mma" || name == "wmma" && has("mma");
    let is_packed = is_packed || is_matrix && format == Format::Half;
    let (mut source_format, mut load) = (None, None);
    match name {
        _ if ARITHMETIC.contains(&name) => source_format = (formats.len() == 1).then_some((format, is_packed)),
        "cvt" if formats.len() == 2 => source_format = Some(formats[1]),
        "ld" | "ldu" if !["param", "local", "shared"].into_iter().any(has) && !sources.first()?.contains("%SP") => {
            load = Some((sources[0].trim_matches(['[', ']']), !has("global") && !has("const")));
        }
        _ if is_matrix => {}
        _ => return None,
    }
    let lanes = if is_packed { &[Some(0), Some(1)][..] } else { &[None] };
    let registers = result.trim_matches(['{', '}']).split(',').map(str::trim).filter(|&register| register != "_");
    let operation = |text, lane: Option<usize>| {
        let operands = source_format.into_iter().flat_map(|(format, is_packed)| {
            // A conversion that packs two values puts its first in the upper half.
            let is_own = move |&(at, _): &(usize, _)| is_packed || lane.is_none_or(|lane| at == 1 - lane);
            let operand = move |(_, &text)| Operand { text, format, lane: lane.filter(|_| is_packed) };
            sources.iter().enumerate().filter(is_own).map(operand)
        });
        let (result, predicate) = (Operand { text, format, lane }, instruction.predicate);
        Operation {
            name: name.into(),
            predicate,
            result,
            operands: operands.collect(),
            load,
            redone_by: None,
            earlier: Vec::new(),
        }
    };
    Some(
        registers
            .flat_map(|text| lanes.iter().map(move |&lane| (text, lane)))
            .map(|(text, lane)| operation(text, lane))
            .collect(),
    )
}
