//! Links the PTX files of one module, as nvlink would, and lowers them to a [`Program`].

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    ir::{Named, Program, Relocation, SharedVariable, Symbol, Variable},
    lower,
    ptx::{self, Initial, Instruction, Linkage, Operand, Space, Statement, Type, Unit},
};

/// The least that lies unused on each side of a shared variable, so that an overrun cannot land in the next.
const SHARED_GAP: u64 = 1024;
/// The room for static shared memory. It and the dynamic part must fit `SHARED_WINDOW` of `runtime/device.h`.
const MAX_STATIC_SHARED: u64 = 240 << 20;

/// What the names and numbers of one file mean.
#[derive(Default)]
pub struct Scope<'t> {
    pub names: HashMap<&'t str, Named>,
    /// For each `.file`, its place in [`Program::files`] and whether it is the user's.
    pub files: HashMap<u32, (usize, bool)>,
    /// The functions whose calls lead to `activemask`, which must know how each thread got there.
    pub converging: HashSet<&'t str>,
    /// Those whose calls lead to a compare-and-swap.
    pub swapping: HashSet<&'t str>,
}

/// `toolkit` is the real path of the folder of CUDA's own headers.
pub fn link<'t>(units: &[Unit<'t>], toolkit: &Path) -> Result<(Program<'t>, Vec<Scope<'t>>)> {
    let mut program = Program::default();
    let mut scopes: Vec<_> = units.iter().map(|unit| files(unit, toolkit, &mut program)).collect();
    let (mut exported, mut definitions, mut functions) = (HashMap::new(), Vec::new(), 0);
    for (at, unit) in units.iter().enumerate() {
        let mut define = |name, linkage, named| {
            scopes[at].names.insert(name, named);
            match linkage {
                Linkage::Visible => _ = exported.insert(name, named),
                Linkage::Weak => _ = exported.entry(name).or_insert(named),
                _ => {}
            }
        };
        for function in &unit.functions {
            define(function.name, function.linkage, Named::Symbol(Symbol::Function(functions)));
            functions += 1;
        }
        for variable in &unit.variables {
            let named = match (variable.space, variable.linkage) {
                (Space::Shared, Linkage::External) if variable.size == 0 => Named::DynamicShared,
                (Space::Global | Space::Constant | Space::Shared, Linkage::External) => continue,
                (Space::Shared, _) => Named::Shared(program.add_shared(variable.name, variable.size, variable.align)),
                (Space::Global | Space::Constant, _) if variable.element.is_some() => {
                    definitions.push((at, variable));
                    Named::Symbol(Symbol::Variable(definitions.len() - 1))
                }
                // Whatever uses it is refused.
                _ => continue,
            };
            define(variable.name, variable.linkage, named);
        }
    }

    let converging = leading_to(units, |opcode| opcode.starts_with("activemask"));
    let swapping = leading_to(units, |opcode| opcode.starts_with("atom") && opcode.contains(".cas"));
    for (unit, scope) in units.iter().zip(&mut scopes) {
        let internal = unit.functions.iter().map(|function| (function.name, function.linkage));
        let internal = internal.chain(unit.variables.iter().map(|variable| (variable.name, variable.linkage)));
        let internal: HashSet<_> = internal.filter(|named| named.1 == Linkage::Internal).map(|named| named.0).collect();
        scope.names.extend(exported.iter().filter(|(name, _)| !internal.contains(*name)));
        for (alias, function) in &unit.aliases {
            scope.names.extend(scope.names.get(function).map(|&named| (*alias, named)));
        }
        scope.converging.clone_from(&converging);
        scope.swapping.clone_from(&swapping);
    }
    for (at, definition) in definitions {
        program.variables.push(variable(definition, &scopes[at])?);
    }
    for (at, unit) in units.iter().enumerate() {
        unit.functions.iter().for_each(|function| lower::function(function, at, &scopes[at], &mut program));
    }
    program.dynamic_shared = program.free_shared().next_multiple_of(SHARED_GAP);
    ensure!(program.dynamic_shared <= MAX_STATIC_SHARED, "the module's kernels have too much shared memory in all");
    Ok((program, scopes))
}

impl<'t> Program<'t> {
    pub fn add_shared(&mut self, name: &'t str, size: u64, align: u64) -> usize {
        let offset = self.free_shared().next_multiple_of(align.max(16));
        self.shared.push(SharedVariable { name, offset, size });
        self.shared.len() - 1
    }

    fn free_shared(&self) -> u64 {
        self.shared.last().map_or(SHARED_GAP, |last| last.offset + last.size + last.size.max(SHARED_GAP))
    }
}

fn files<'t>(unit: &Unit, toolkit: &Path, program: &mut Program) -> Scope<'t> {
    let files = unit.files.iter().map(|(number, path)| {
        let real = Path::new(OsStr::from_bytes(path)).canonicalize().unwrap_or_default();
        (*number, (program.files.number(path.clone()), !real.starts_with(toolkit) && !real.starts_with("/usr/include")))
    });
    Scope { files: files.collect(), ..Scope::default() }
}

fn variable<'t>(definition: &ptx::Variable<'t>, scope: &Scope) -> Result<Variable<'t>> {
    let (name, element) = (definition.name, definition.element.unwrap_or(Type::Bits(8)));
    let (mut initial, mut relocations) = (Vec::new(), Vec::new());
    for item in &definition.initial {
        let bits = match *item {
            Initial::Number(number) => number.bits(element),
            Initial::Address { symbol, offset, shift } => {
                let named =
                    scope.names.get(symbol).with_context(|| format!("{name} refers to {symbol}, which has no PTX"));
                let &Named::Symbol(symbol) = named? else { bail!("{name} holds an address in shared memory") };
                relocations.push(Relocation {
                    offset: initial.len(),
                    size: element.bytes(),
                    symbol,
                    addend: offset,
                    shift,
                });
                0
            }
        };
        initial.extend(&bits.to_le_bytes()[..element.bytes() as usize]);
    }
    let (size, is_managed, is_constant) = (definition.size, definition.is_managed, definition.space == Space::Constant);
    Ok(Variable { name, size, is_managed, is_constant, initial, relocations })
}

/// The functions that have some instruction, or call one that does.
fn leading_to<'t>(units: &[Unit<'t>], is_sought: fn(&str) -> bool) -> HashSet<&'t str> {
    let (mut callers, mut pending) = (HashMap::<&str, Vec<&str>>::new(), Vec::new());
    for function in units.iter().flat_map(|unit| &unit.functions) {
        for statement in &function.body {
            let Statement::Instruction(Instruction { opcode, operands: Some(operands), .. }) = statement else {
                continue;
            };
            if is_sought(opcode) {
                pending.push(function.name);
            }
            for operand in operands.iter().filter(|_| opcode.starts_with("call")) {
                if let Operand::Name(callee, _) = operand {
                    callers.entry(callee).or_default().push(function.name);
                }
            }
        }
    }
    let mut found = HashSet::new();
    while let Some(name) = pending.pop() {
        found.insert(name);
        pending.extend(callers.remove(name).unwrap_or_default());
    }
    found
}
