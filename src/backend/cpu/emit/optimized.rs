//! The fast translation: C for one kernel and all that it calls, for the compiler to optimise.
//!
//! It has no debug info and never stops. Where it would, the runtime undoes the block and runs it again in assembly.

use std::{collections::BTreeSet, fmt::Write};

use super::{
    super::{
        ir::{Function, Likely, Operation, Place, Program, Symbol, Value},
        ptx::Type,
        reach::CallGraph,
    },
    helpers::{self, access_bits},
    layout::symbol_index,
};

/// A parameter or result up to this size is passed as a value, and a larger one by its address.
const WORD: u64 = 8;

macro_rules! emit {
    ($writer:expr, $($text:tt)*) => { _ = writeln!($writer.code, $($text)*) };
}

pub fn source(program: &Program, kernel: usize) -> String {
    let graph = CallGraph::of(program);
    let reachable = graph.reachable(kernel);
    let mut code = String::from("#include \"generated.h\"\n\n");
    let operations = reachable.iter().flat_map(|&function| &program.functions[function].operations);
    let used = operations.filter_map(|operation| match operation {
        Operation::Compute { helper, .. } => Some(*helper),
        _ => None,
    });
    for number in used.collect::<BTreeSet<_>>() {
        code += &helpers::definition(number, &program.helpers.items[number], "INLINE");
    }
    for &number in &reachable {
        _ = writeln!(code, "{};", signature(number, &program.functions[number]));
    }
    let mut written = BTreeSet::new();
    for &number in &reachable {
        let (function, calls_back) = (&program.functions[number], !graph.callees[number].is_subset(&written));
        Writer { program, graph: &graph, function, calls_back, code: &mut code }.function(number);
        written.insert(number);
    }

    let function = &program.functions[kernel];
    let arguments = function
        .parameters
        .iter()
        .enumerate()
        .map(|(at, &slot)| format!(", {}", argument(&format!("arguments[{at}]"), function.slots[slot].size)));
    let arguments: String = arguments.collect();
    code + &format!("EXPORT void cubreak_kernel(u8 **arguments) {{ function_{kernel}(self->local_top{arguments}); }}\n")
}

fn signature(number: usize, function: &Function) -> String {
    let is_small = |slot: usize| function.slots[slot].size <= WORD;
    let mut parameters = String::from("u64 local");
    for &slot in &function.parameters {
        _ = write!(parameters, ", {} p{slot}", if is_small(slot) { "u64" } else { "const u8 *" });
    }
    match function.result {
        Some(slot) if is_small(slot) => format!("static u64 function_{number}({parameters})"),
        Some(_) => format!("static void function_{number}({parameters}, u8 *result)"),
        None => format!("static void function_{number}({parameters})"),
    }
}

fn argument(address: &str, size: u64) -> String {
    if size <= WORD { format!("READ_WORD({address}, {size})") } else { address.into() }
}

struct Writer<'w, 't> {
    program: &'w Program<'t>,
    graph: &'w CallGraph,
    function: &'w Function<'t>,
    /// Whether it calls a function that may be calling it. Every cycle of calls has one that does.
    calls_back: bool,
    code: &'w mut String,
}

impl Writer<'_, '_> {
    fn function(&mut self, number: usize) {
        let function = self.function;
        // Read once, so that the compiler can cancel it out of the checks.
        emit!(self, "{} {{\nconst u64 window = self->shared;", signature(number, function));
        for (register, of) in function.registers.iter().enumerate() {
            match of {
                Type::F32 | Type::F64 => emit!(self, "f{0} r{register} = to_f{0}((u{0})UNWRITTEN);", of.bits()),
                _ => emit!(self, "u{0} r{register} = (u{0})UNWRITTEN;", of.bits().max(32)),
            }
        }
        for (number, slot) in function.slots.iter().enumerate().filter(|(_, slot)| slot.local.is_none()) {
            emit!(self, "SLOT(slot{number}, {});", slot.size.max(1));
        }
        if self.calls_back {
            emit!(self, "check_stack();");
        }
        if let size @ 1.. = function.local_size() {
            emit!(self, "open_local(local, {size});");
        }
        for &slot in &function.parameters {
            let source = if function.slots[slot].size <= WORD { "&" } else { "" };
            emit!(self, "__builtin_memcpy({}, {source}p{slot}, {});", self.slot(slot), function.slots[slot].size);
        }
        let targets = function.operations.iter().filter_map(|operation| match operation {
            Operation::Jump { to, .. } => Some(*to),
            _ => None,
        });
        let targets: BTreeSet<_> = targets.collect();
        function.operations.iter().for_each(|operation| self.operation(operation, &targets));
        self.operation(&Operation::Return, &targets);
        emit!(self, "}}");
    }

    /// A pointer to its first byte.
    fn slot(&self, slot: usize) -> String {
        self.function.slots[slot]
            .local
            .map_or_else(|| format!("slot{slot}"), |offset| format!("(u8 *)local + {offset}"))
    }

    fn value(&self, value: Value) -> String {
        match value {
            Value::Register(register) => match self.function.registers[register] {
                of @ (Type::F32 | Type::F64) => format!("from_f{}(r{register})", of.bits()),
                _ => format!("r{register}"),
            },
            Value::Constant(bits) => format!("{bits:#x}ul"),
            Value::SharedWindow => "window".into(),
            Value::Symbol(symbol) => format!("self->addresses[{}]", symbol_index(self.program, symbol)),
            Value::Slot(slot, offset) => format!("((u64)({}) + {:#x}ul)", self.slot(slot), offset as u64),
        }
    }

    fn place(&self, place: Place, of: Type) -> String {
        let kind = format!("{}{}", if of.is_signed() { 's' } else { 'u' }, of.bits());
        match place {
            Place::Slot(slot, offset) => format!("AT({kind}, {} + {offset})", self.slot(slot)),
            Place::Pointer(pointer, offset) => format!("AT({kind}, (u8 *)(u64){} + {offset})", self.value(pointer)),
        }
    }

    fn assign(&mut self, to: usize, value: &str) {
        match self.function.registers[to] {
            of @ (Type::F32 | Type::F64) => emit!(self, "r{to} = to_f{}({value});", of.bits()),
            _ => emit!(self, "r{to} = {value};"),
        }
    }

    fn operation(&mut self, operation: &Operation, targets: &BTreeSet<usize>) {
        match *operation {
            Operation::Label(label) if targets.contains(&label) => emit!(self, "l{label}:;"),
            Operation::Line { .. } | Operation::DebugLabel(_) | Operation::Label(_) => {}
            Operation::Move { to, from } => self.assign(to, &self.value(from)),
            Operation::Offset { to, base, offset } => {
                self.assign(to, &format!("(u64){} + {}", self.value(base), self.value(offset)));
            }
            Operation::Compute { to, helper, ref inputs } => {
                let inputs: Vec<_> = inputs.iter().map(|&input| self.value(input)).collect();
                let call = format!("cubreak_helper_{helper}({})", inputs.join(", "));
                match to {
                    Some(to) => self.assign(to, &call),
                    None => emit!(self, "{call};"),
                }
            }
            Operation::Check { address, size, access, likely, stored } => {
                let test = match likely {
                    Likely::Unknown => "unknown(",
                    Likely::Shared => "shared(window, ",
                    Likely::Global => "global(",
                };
                let [address, stored] = [address, stored].map(|value| self.value(value));
                emit!(self, "check_{test}{address}, {size}, {}, {stored});", access_bits(access));
            }
            Operation::Load { to, from, of } => self.assign(to, &self.place(from, of)),
            Operation::Store { to, from, of } => {
                let (to, from) = (self.place(to, of), self.value(from));
                emit!(self, "{to} = {from};");
            }
            Operation::Jump { to, condition: None } => emit!(self, "goto l{to};"),
            Operation::Jump { to, condition: Some((predicate, wanted)) } => {
                let predicate = self.value(predicate);
                emit!(self, "if (({predicate} & 1) == {}) goto l{to};", u8::from(wanted));
            }
            Operation::Call { callee, ref arguments, result } => self.call(callee, arguments, result),
            Operation::Return => {
                match self.function.result.map(|slot| (self.slot(slot), self.function.slots[slot].size)) {
                    Some((result, size @ ..=WORD)) => emit!(self, "return READ_WORD({result}, {size});"),
                    Some((result, size)) => emit!(self, "__builtin_memcpy(result, {result}, {size}); return;"),
                    None => emit!(self, "return;"),
                }
            }
        }
    }

    fn call(&mut self, callee: Value, arguments: &[usize], result: Option<usize>) {
        let (functions, wanted) = (&self.program.functions, self.function.signature(arguments, result));
        let fits = |&number: &usize| {
            let callee = &functions[number];
            callee.signature(&callee.parameters, callee.result) == wanted
        };
        match callee {
            Value::Symbol(Symbol::Function(number)) if fits(&number) => {
                return self.direct_call(number, arguments, result);
            }
            Value::Symbol(_) => {}
            _ => {
                for number in self.graph.addressed.iter().copied().filter(fits) {
                    let [callee, address] =
                        [callee, Value::Symbol(Symbol::Function(number))].map(|value| self.value(value));
                    emit!(self, "if ({callee} == {address})");
                    self.direct_call(number, arguments, result);
                    emit!(self, "else");
                }
            }
        }
        emit!(self, "cubreak_abandon(self);");
    }

    fn direct_call(&mut self, callee: usize, arguments: &[usize], result: Option<usize>) {
        let mut call = format!("function_{callee}(local + {}", self.function.local_size());
        for &slot in arguments {
            _ = write!(call, ", {}", argument(&self.slot(slot), self.function.slots[slot].size));
        }
        match result.map(|slot| (self.slot(slot), self.function.slots[slot].size)) {
            Some((result, size @ ..=WORD)) => emit!(self, "WRITE_WORD({result}, {size}, {call}));"),
            Some((result, _)) => emit!(self, "{call}, {result});"),
            None => emit!(self, "{call});"),
        }
    }
}
