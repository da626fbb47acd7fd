//! The debuggable translation: x86-64 assembly for one PTX file, with its own DWARF.
//!
//! A function is called with the list of its arguments' addresses in `%rdi`, and its result's address in `%rsi`.
//! That entry lies `ENTRY_OFFSET` bytes after its symbol, where the debugger's calls come in.

use std::{collections::HashMap, ffi::OsStr, fmt::Write, os::unix::ffi::OsStrExt};

use anyhow::{Context, Result};

use super::{
    super::{
        dwarf::{self, Convention, DebugInfo, Places},
        ir::{Function, Line, Operation, Place, Program, Symbol, Value},
        link::Scope,
        ptx::{Type, Unit},
    },
    helpers::access_bits,
    host_call::{self, INTEGER_ARGUMENTS},
    layout::{Frame, UNWRITTEN, symbol_index},
    name_apart_from_stub, quoted,
};
use crate::device;

const ENTRY_OFFSET: u32 = 8;

macro_rules! emit {
    ($writer:expr, $($text:tt)*) => { _ = writeln!($writer.code, $($text)*) };
}

pub fn unit<'t>(program: &Program<'t>, number: usize, unit: &Unit<'t>, scope: &Scope<'t>) -> Result<String> {
    const UNREADABLE: &str = "cannot read the debug info in the PTX";
    let debug = DebugInfo::of(unit).context(UNREADABLE)?;
    let entries = debug.entries().context(UNREADABLE)?;
    let conventions = dwarf::conventions(&entries);

    let mut code = String::from(include_str!("macros.s"));
    for (at, path) in program.files.items.iter().enumerate() {
        // Under the name that ptxas would record, which is the one that breakpoints are set by.
        let recorded = device::as_recorded(OsStr::from_bytes(path).as_ref());
        _ = writeln!(code, ".file {} {}", at + 1, quoted(recorded.as_bytes()));
    }
    code += &format!(".text\n.Ltext:\n{}.Lfunctions:\n", exits(program, number));
    // Each label of the PTX, with its number and its function.
    let mut labels = HashMap::new();
    for (at, function) in program.functions.iter().enumerate().filter(|(_, function)| function.unit == number) {
        let own = function.operations.iter().filter_map(|operation| match operation {
            Operation::DebugLabel(name) => Some(*name),
            _ => None,
        });
        let start = own.clone().find(|name| is_function_start(name));
        let convention = start.and_then(|start| conventions.get(start));
        let convention = convention.filter(|convention| !function.is_kernel && host_call::fits(convention, function));
        for name in own {
            let next = labels.len();
            labels.entry(name).or_insert((next, at));
        }
        let (frame, line_after) = (Frame::of(function), lines_after_labels(function));
        let (labels, code) = (&labels, &mut code);
        Writer { program, function, number: at, frame, convention, labels, line_after, users_line: None, code }
            .function();
    }
    code += ".text\n.Ltext_end:\n";

    let function_at = |label: &str| labels.get(label).map(|label| label.1);
    let label = |label: &str| labels.get(label).map(|label| format!(".Ldebug_{}", label.0));
    let places = Places { program, scope, function_at: &function_at, label: &label };
    Ok(code + &dwarf::write(&entries, &debug, &places).context(UNREADABLE)?)
}

/// The jumps to all that a file's code calls and that has no lines.
fn exits(program: &Program, unit: usize) -> String {
    let mut code = String::from(".cfi_startproc\n");
    for name in ["attend", "breakpoint_ahead", "caller", "overflow", "exit", "cannot_call", "check_access"] {
        _ = writeln!(code, "EXIT .Lto_{name}, cubreak_{name}@PLT");
    }
    for helper in 0..program.helpers.items.len() {
        _ = writeln!(code, "EXIT .Lto_helper_{helper}, cubreak_helper_{helper}");
    }
    for (number, function) in program.functions.iter().enumerate() {
        if function.opening.is_none() && (function.unit == unit || function.is_exported) {
            _ = writeln!(code, "EXIT .Lto_function_{number}, {}", entry_of(program, number, unit));
        }
    }
    code + ".cfi_endproc\n"
}

/// Where a file's code enters a function.
fn entry_of(program: &Program, function: usize, unit: usize) -> String {
    match program.functions[function].unit == unit {
        true => format!(".Lfunction_{function}+{ENTRY_OFFSET}"),
        false => format!("cubreak_entry_{function}"),
    }
}

fn is_function_start(label: &str) -> bool {
    label.contains("func_begin")
}

fn is_function_end(label: &str) -> bool {
    label.contains("func_end")
}

/// For each label that stands at the start of a line, that line.
fn lines_after_labels(function: &Function) -> HashMap<usize, usize> {
    let (mut lines, mut next) = (HashMap::new(), None);
    for operation in function.operations.iter().rev() {
        match *operation {
            Operation::Line { index, .. } => next = Some(index),
            Operation::Label(label) => lines.extend(next.map(|line| (label, line))),
            Operation::DebugLabel(_) => {}
            _ => next = None,
        }
    }
    lines
}

struct Writer<'w, 't> {
    program: &'w Program<'t>,
    function: &'w Function<'t>,
    number: usize,
    frame: Frame,
    convention: Option<&'w Convention>,
    labels: &'w HashMap<&'t str, (usize, usize)>,
    line_after: HashMap<usize, usize>,
    users_line: Option<usize>,
    code: &'w mut String,
}

impl Writer<'_, '_> {
    fn function(&mut self) {
        let (function, number) = (self.function, self.number);
        // Code with no lines is kept apart, or it would seem to continue the line before it.
        emit!(self, "{}", if function.opening.is_some() { ".text" } else { ".section .text.no_lines, \"ax\"" });
        let name = quoted(function.name.as_bytes());
        emit!(self, ".p2align 4\n.type {name}, @function\n{name}:\n.Lfunction_{number}:");
        self.debug_labels(&function.operations, is_function_start);
        self.prologue();

        let mut falls_through = true;
        for run in function.operations.split_inclusive(|operation| !operation.is_label()) {
            // The test for a breakpoint belongs to the line and the scope that are being left.
            if let (Some(Operation::Line { index, .. }), true) = (run.last(), falls_through) {
                emit!(self, "ENTER_LINE {index}");
            }
            self.debug_labels(run, |label| !is_function_start(label) && !is_function_end(label));
            run.iter().for_each(|operation| self.operation(operation));
            falls_through = !matches!(run.last(), Some(Operation::Return | Operation::Jump { condition: None, .. }));
        }
        self.epilogue();
        self.debug_labels(&function.operations, is_function_end);
        emit!(self, ".cfi_endproc\n.size {name}, . - {name}");
        if function.is_kernel {
            let body = quoted(name_apart_from_stub(function.name).as_bytes());
            emit!(self, ".set {body}, {name} + {ENTRY_OFFSET}\n.type {body}, @function\n.size {body}, . - {body}");
        }

        emit!(self, ".section cubreak_functions, \"aw\"\n.quad .Lfunction_{number}\n.section cubreak_lines, \"a\"");
        function.lines.clone().for_each(|line| emit!(self, ".long .Lline_{line} - ."));
    }

    fn debug_labels(&mut self, operations: &[Operation], is_wanted: fn(&str) -> bool) {
        for operation in operations {
            if let Operation::DebugLabel(name) = operation
                && let Some(&(label, function)) = self.labels.get(name)
                && function == self.number
                && is_wanted(name)
            {
                emit!(self, ".Ldebug_{label}:");
            }
        }
    }

    fn location(&mut self, Line { file, number, .. }: Line, flags: &str) {
        emit!(self, ".loc {} {number} {flags}", file + 1);
    }

    fn prologue(&mut self) {
        let (function, number, size) = (self.function, self.number, self.frame.size);
        emit!(self, ".cfi_startproc");
        if function.is_kernel {
            // Nothing of the runtime's shows in a backtrace.
            emit!(self, ".cfi_undefined %rip");
        }
        function.opening.into_iter().for_each(|opening| self.location(opening, ""));
        // The carry flag tells the two entries apart.
        emit!(self, "OPEN_FRAME\nstc\njmp 1f\n.org .Lfunction_{number} + {ENTRY_OFFSET}, 0x90");
        if function.is_exported && self.program.functions.last().is_some_and(|last| last.unit > 0) {
            emit!(
                self,
                ".globl cubreak_entry_{number}\n.hidden cubreak_entry_{number}\n.set cubreak_entry_{number}, ."
            );
        }
        emit!(self, "OPEN_FRAME\nclc\n1: setc %r11b\nsub ${size}, %rsp\nCHECK_STACK\ntest %r11b, %r11b\njz 2f");
        match self.convention {
            Some(convention) => {
                *self.code += &host_call::gather_arguments(convention, function, &self.frame);
                emit!(self, "CHOOSE_CALLER");
            }
            None => emit!(self, "call .Lto_cannot_call"),
        }
        emit!(self, "2: mov %rsi, {}(%rbp)\nmov %rdi, %r8\nmovabs ${UNWRITTEN}, %rax", Frame::RESULT);
        let registers_and_slots = self.frame.gathered + 24 * function.parameters.len() as i64 + 16;
        self.fill(&format!("{registers_and_slots}(%rbp)"), (Frame::RESULT - registers_and_slots) as u64);

        emit!(self, "mov LOCAL_TOP(%rbx), %rdx\nmov %rdx, {}(%rbp)", Frame::LOCAL);
        if let size @ 1.. = function.local_size() {
            emit!(self, "movabs ${size}, %rcx\nadd %rdx, %rcx\nmov %rcx, LOCAL_TOP(%rbx)\ncmp LOCAL_END(%rbx), %rcx");
            emit!(self, "jbe 3f\nmov %rbx, %rdi\ncall .Lto_overflow\nATTEND\n3:");
            self.fill("(%rdx)", size);
        }
        for (at, &slot) in function.parameters.iter().enumerate() {
            emit!(self, "mov {}(%r8), %rsi", 8 * at);
            self.load(Value::Slot(slot, 0), "%rdi");
            self.copy(function.slots[slot].size);
        }
        if function.is_kernel {
            // This is where a thread that has not started is seen.
            emit!(self, "ATTEND");
        }
    }

    /// With `%rax`.
    fn fill(&mut self, start: &str, bytes: u64) {
        emit!(self, "lea {start}, %rdi");
        match bytes / 8 {
            words @ ..16 => (0..words).for_each(|word| emit!(self, "mov %rax, {}(%rdi)", 8 * word)),
            words => emit!(self, "mov ${words}, %rcx\nrep stosq"),
        }
    }

    /// From `%rsi` to `%rdi`.
    fn copy(&mut self, bytes: u64) {
        match bytes {
            4 => emit!(self, "mov (%rsi), %eax\nmov %eax, (%rdi)"),
            8 => emit!(self, "mov (%rsi), %rax\nmov %rax, (%rdi)"),
            _ => emit!(self, "mov ${bytes}, %rcx\nrep movsb"),
        }
    }

    /// It is written out at each `ret`, so that the variables' scopes still cover it.
    fn epilogue(&mut self) {
        if self.function.is_kernel {
            emit!(self, "mov %rbx, %rdi\ncall .Lto_exit\nATTEND");
            return;
        }
        if let Some(slot) = self.function.result {
            self.load(Value::Slot(slot, 0), "%rsi");
            emit!(self, "mov {}(%rbp), %rdi", Frame::RESULT);
            self.copy(self.function.slots[slot].size);
            *self.code += &self.convention.map(host_call::expose_result).unwrap_or_default();
        }
        emit!(self, "mov {}(%rbp), %rcx\nmov %rcx, LOCAL_TOP(%rbx)\nCLOSE_FRAME", Frame::LOCAL);
    }

    fn register(&self, register: usize) -> String {
        format!("{}(%rbp)", self.frame.register(register))
    }

    fn load(&mut self, value: Value, to: &str) {
        match value {
            Value::Register(register) => emit!(self, "mov {}(%rbp), {to}", self.frame.register(register)),
            Value::Constant(bits) => emit!(self, "mov ${}, {to}", bits as i64),
            Value::SharedWindow => emit!(self, "mov SHARED(%rbx), {to}"),
            Value::Symbol(symbol) => {
                emit!(self, "mov ADDRESSES(%rbx), {to}\nmov {}({to}), {to}", 8 * symbol_index(self.program, symbol));
            }
            Value::Slot(slot, offset) => match self.function.slots[slot].local {
                Some(start) => {
                    emit!(self, "mov ${}, {to}\nadd {}(%rbp), {to}", offset.wrapping_add_unsigned(start), Frame::LOCAL)
                }
                None => emit!(self, "lea {}(%rbp), {to}", self.frame.slots[slot] + offset),
            },
        }
    }

    fn store(&mut self, to: usize) {
        let to = self.register(to);
        emit!(self, "mov %rax, {to}");
    }

    /// An operand for a place, which may use `%rcx`.
    fn memory(&mut self, place: Place) -> String {
        let (base, offset) = match place {
            Place::Slot(slot, offset) if self.function.slots[slot].local.is_none() => {
                return format!("{}(%rbp)", self.frame.slots[slot] + offset as i64);
            }
            Place::Slot(slot, offset) => (Value::Slot(slot, 0), offset),
            Place::Pointer(pointer, offset) => (pointer, offset),
        };
        self.load(base, "%rcx");
        format!("{offset}(%rcx)")
    }

    /// Tells the runtime which of the user's lines it is called from.
    fn note_line(&mut self) {
        self.users_line.into_iter().for_each(|line| emit!(self, "movl ${}, LINE(%rbx)", line + 1));
    }

    fn operation(&mut self, operation: &Operation) {
        let number = self.number;
        match *operation {
            Operation::DebugLabel(_) => {}
            Operation::Label(label) => emit!(self, ".Llabel_{number}_{label}:"),
            Operation::Line { index, ends_prologue } => {
                let line = self.program.lines[index];
                self.users_line = if line.is_users { Some(index) } else { self.users_line };
                self.location(line, if ends_prologue { "prologue_end" } else { "" });
                emit!(self, ".Lline_{index}: nop");
            }
            Operation::Move { to, from } => {
                self.load(from, "%rax");
                self.store(to);
            }
            Operation::Offset { to, base, offset } => {
                self.load(base, "%rax");
                self.load(offset, "%rcx");
                emit!(self, "add %rcx, %rax");
                self.store(to);
            }
            Operation::Compute { to, helper, ref inputs } => {
                inputs.iter().zip(INTEGER_ARGUMENTS).for_each(|(&input, register)| self.load(input, register));
                if let Some(to) = to {
                    emit!(self, "call .Lto_helper_{helper}");
                    self.store(to);
                } else {
                    self.note_line();
                    emit!(self, "call .Lto_helper_{helper}\nATTEND");
                }
            }
            Operation::Check { address, size, access, stored, .. } => {
                self.note_line();
                self.load(address, "%rdi");
                self.load(stored, "%rcx");
                emit!(self, "mov ${size}, %esi\nmov ${}, %edx\ncall .Lto_check_access\nATTEND", access_bits(access));
            }
            Operation::Load { to, from, of } => {
                let from = self.memory(from);
                let (instruction, register) = match (of.bits(), of) {
                    (8, Type::Signed(_)) => ("movsbq", "%rax"),
                    (16, Type::Signed(_)) => ("movswq", "%rax"),
                    (32, Type::Signed(_)) => ("movslq", "%rax"),
                    (8, _) => ("movzbl", "%eax"),
                    (16, _) => ("movzwl", "%eax"),
                    (32, _) => ("mov", "%eax"),
                    _ => ("mov", "%rax"),
                };
                emit!(self, "{instruction} {from}, {register}");
                self.store(to);
            }
            Operation::Store { to, from, of } => {
                self.load(from, "%rax");
                let to = self.memory(to);
                emit!(self, "mov {}, {to}", ["%al", "%ax", "%eax", "%rax"][of.bytes().ilog2() as usize]);
            }
            Operation::Jump { to, condition } => self.jump(to, condition),
            Operation::Call { callee, ref arguments, result } => self.call(callee, arguments, result),
            Operation::Return => {
                self.note_line();
                self.epilogue();
            }
        }
    }

    fn jump(&mut self, to: usize, condition: Option<(Value, bool)>) {
        if let Some((predicate, wanted)) = condition {
            self.load(predicate, "%rax");
            emit!(self, "test $1, %al\n{} 4f", if wanted { "jz" } else { "jnz" });
        }
        if let Some(line) = self.line_after.get(&to) {
            emit!(self, "ENTER_LINE {line}");
        }
        emit!(self, "jmp .Llabel_{}_{to}\n4:", self.number);
    }

    fn call(&mut self, callee: Value, arguments: &[usize], result: Option<usize>) {
        self.note_line();
        for (at, &slot) in arguments.iter().enumerate() {
            self.load(Value::Slot(slot, 0), "%rax");
            emit!(self, "mov %rax, {}(%rsp)", 8 * at);
        }
        result.into_iter().for_each(|slot| self.load(Value::Slot(slot, 0), "%rsi"));
        emit!(self, "mov %rsp, %rdi");
        match callee {
            Value::Symbol(Symbol::Function(callee)) => match self.program.functions[callee].opening {
                Some(_) => emit!(self, "call {}", entry_of(self.program, callee, self.function.unit)),
                None => emit!(self, "call .Lto_function_{callee}"),
            },
            _ => {
                self.load(callee, "%rax");
                emit!(self, "add ${ENTRY_OFFSET}, %rax\ncall *%rax");
            }
        }
    }
}
