//! Turns a PTX function into operations. Whatever is not supported becomes a refusal in its place.

mod control;
mod memory;
mod operands;
mod reads;
mod threads;

use std::collections::{HashMap, HashSet};

use super::{
    forms::{self, Form, Modifiers},
    ir::{Function, Helper, LOCAL_ALIGN, Likely, Line, Named, Operation, Program, Refusal, Slot, Value},
    link::Scope,
    ptx::{self, Instruction, Linkage, Operand, Space, Statement, Type},
};

/// What is wrong beyond the instruction itself, if anything.
struct Refused(Option<String>);

type Lowered<T = ()> = Result<T, Refused>;

const UNSUPPORTED: Refused = Refused(None);
const U32: Type = Type::Unsigned(32);
const U64: Type = Type::Unsigned(64);

/// What one pair of braces declares.
#[derive(Default)]
struct Block<'t> {
    number: usize,
    names: HashMap<&'t str, Named>,
    /// Registers get their numbers when they are first used.
    registers: HashMap<&'t str, Type>,
    numbered_registers: HashMap<&'t str, Type>,
    branch_targets: HashMap<&'t str, Vec<&'t str>>,
}

struct Lowering<'t, 'p> {
    program: &'p mut Program<'t>,
    scope: &'p Scope<'t>,
    function: Function<'t>,
    blocks: Vec<Block<'t>>,
    /// By the number of the block and the name.
    labels: HashMap<(usize, &'t str), usize>,
    passed_labels: HashSet<usize>,
    /// The slot that `%SP` and `%SPL` point at.
    depot: Option<usize>,
    carry: Option<usize>,
    likely: HashMap<usize, Likely>,
    /// The file and line that the code so far belongs to.
    place: Option<(usize, u32)>,
    /// The latest of [`Program::lines`] that is the user's.
    users_line: Option<usize>,
}

/// Adds a function to the program.
pub fn function<'t>(source: &ptx::Function<'t>, unit: usize, scope: &Scope<'t>, program: &mut Program<'t>) {
    let first_line = program.lines.len();
    let is_exported = source.linkage != Linkage::Internal;
    let function =
        Function { name: source.name, unit, is_kernel: source.is_kernel, is_exported, ..Function::default() };
    let mut lowering = Lowering {
        program,
        scope,
        labels: labels(&source.body),
        function: Function { lines: first_line..first_line, ..function },
        blocks: vec![Block::default()],
        passed_labels: HashSet::new(),
        depot: None,
        carry: None,
        likely: HashMap::new(),
        place: None,
        users_line: None,
    };
    lowering.function.labels = lowering.labels.len();
    lowering.signature(source);
    lowering.body(&source.body);

    let Lowering { mut function, mut blocks, .. } = lowering;
    function.names = blocks.swap_remove(0).names;
    function.lines.end = program.lines.len();
    place_addressed_slots(&mut function);
    reads::mark(&mut function, scope.swapping.contains(source.name));
    program.functions.push(function);
}

fn labels<'t>(body: &[Statement<'t>]) -> HashMap<(usize, &'t str), usize> {
    let (mut labels, mut open) = (HashMap::new(), vec![0]);
    for (at, statement) in body.iter().enumerate() {
        match statement {
            Statement::Open => open.push(at + 1),
            Statement::Close => _ = open.pop(),
            Statement::Label(name) => {
                let next = labels.len();
                labels.entry((open[open.len() - 1], *name)).or_insert(next);
            }
            _ => {}
        }
    }
    labels
}

/// A slot whose address is taken goes to the thread's local memory, where an overrun cannot reach our own frames.
fn place_addressed_slots(function: &mut Function) {
    let mut end = 0_u64;
    for value in function.operations.iter_mut().flat_map(Operation::inputs_mut) {
        if let Value::Slot(slot, _) = *value
            && let slot @ Slot { local: None, .. } = &mut function.slots[slot]
        {
            let start = end.next_multiple_of(slot.align.min(LOCAL_ALIGN));
            (slot.local, end) = (Some(start), start + slot.size);
        }
    }
}

impl<'t> Lowering<'t, '_> {
    fn signature(&mut self, source: &ptx::Function<'t>) {
        self.function.parameters = source.parameters.iter().map(|parameter| self.add_slot(parameter)).collect();
        self.function.result = source.results.first().map(|result| self.add_slot(result));
        let is_unusual = |parameter: &ptx::Variable| parameter.space != Space::Parameter || parameter.element.is_none();
        if source.results.len() > 1 || source.results.iter().chain(&source.parameters).any(is_unusual) {
            self.refuse("a parameter in a register, or of an opaque type".into());
        }
        for (name, numbers) in &source.directives {
            let sizes = [0, 1, 2].map(|axis| numbers.get(axis).copied().unwrap_or(1));
            match *name {
                "maxntid" => self.function.max_threads = Some(sizes.into_iter().fold(1, u64::saturating_mul)),
                "reqntid" => self.function.required_block = Some(sizes),
                // These only guide ptxas.
                "minnctapersm" | "maxnctapersm" | "maxnreg" | "maxclusterrank" | "noreturn" | "abi_preserve" => {}
                _ => self.refuse(format!("the directive .{name}")),
            }
        }
    }

    fn body(&mut self, body: &[Statement<'t>]) {
        for (at, statement) in body.iter().enumerate() {
            match statement {
                Statement::Open => self.blocks.push(Block { number: at + 1, ..Block::default() }),
                Statement::Close => _ = self.blocks.pop(),
                &Statement::Location { file, line, column } => self.location(file, line, column),
                Statement::Label(name) => self.place_label(name),
                Statement::BranchTargets(name, labels) => _ = self.block().branch_targets.insert(name, labels.clone()),
                Statement::Declaration(variable) => self.declare(variable),
                Statement::Instruction(instruction) => self.guarded(instruction),
            }
        }
    }

    fn block(&mut self) -> &mut Block<'t> {
        self.blocks.last_mut().expect("the parser matches braces")
    }

    fn push(&mut self, operation: Operation<'t>) {
        self.function.operations.push(operation);
    }

    fn location(&mut self, file: u32, number: u32, column: u32) {
        let Some(&(file, is_users)) = self.scope.files.get(&file).filter(|_| number != 0) else { return };
        let (line, index) = (Line { file, number, is_users, is_probed: false }, self.program.lines.len());
        let is_in_prologue = index == self.function.lines.start;
        // nvcc gives a function's opening line, with no column, twice. A body on that line has a column.
        let is_same = self.place.replace((file, number)) == Some((file, number));
        if self.function.opening.is_none() {
            self.function.opening = Some(line);
        } else if !is_same || is_in_prologue && column != 0 {
            self.program.lines.push(line);
            self.users_line = if is_users { Some(index) } else { self.users_line };
            self.push(Operation::Line { index, ends_prologue: is_in_prologue });
        }
    }

    fn declare(&mut self, variable: &ptx::Variable<'t>) {
        match (variable.space, variable.element) {
            // Whatever uses it is refused.
            (Space::Global | Space::Constant, _) | (_, None) => {}
            (Space::Register, Some(of)) if variable.is_numbered => {
                self.block().numbered_registers.insert(variable.name, of);
            }
            (Space::Register, Some(of)) => _ = self.block().registers.insert(variable.name, of),
            (Space::Shared, _) => {
                let shared = self.program.add_shared(variable.name, variable.size, variable.align);
                self.block().names.insert(variable.name, Named::Shared(shared));
            }
            (Space::Local | Space::Parameter, _) => _ = self.add_slot(variable),
        }
    }

    fn add_slot(&mut self, variable: &ptx::Variable<'t>) -> usize {
        let slot = self.function.slots.len();
        self.function.slots.push(Slot { size: variable.size, align: variable.align, local: None });
        self.block().names.insert(variable.name, Named::Slot(slot));
        slot
    }

    fn guarded(&mut self, instruction: &Instruction<'t>) {
        let start = self.function.operations.len();
        let Err(Refused(detail)) = self.under_guard(instruction, |own| own.instruction(instruction)) else { return };
        self.function.operations.truncate(start);
        let what = detail.unwrap_or_else(|| format!("the instruction {}", instruction.opcode));
        let refusal = |own: &mut Self| {
            own.refuse(what.clone());
            Ok(())
        };
        if self.under_guard(instruction, refusal).is_err() {
            self.refuse(what);
        }
    }

    fn under_guard(&mut self, instruction: &Instruction<'t>, lower: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        let Some((predicate, wanted)) = instruction.guard else { return lower(self) };
        let (predicate, after) = (self.named_value(predicate, 0, Type::Predicate)?, self.new_label());
        self.push(Operation::Jump { to: after, condition: Some((predicate, !wanted)) });
        lower(self)?;
        self.push(Operation::Label(after));
        Ok(())
    }

    fn refuse(&mut self, what: String) {
        let number = self.program.refusals.len() as u64;
        self.program.refusals.push(Refusal { function: self.program.functions.len(), what, line: self.users_line });
        self.call_runtime("cubreak_refuse(self, a)", vec![Value::Constant(number)]);
    }

    fn instruction(&mut self, instruction: &Instruction<'t>) -> Lowered {
        let operands = instruction.operands.as_deref().ok_or(UNSUPPORTED)?;
        let (name, mut modifiers) = Modifiers::of(instruction.opcode);
        let modifiers = &mut modifiers;
        match name {
            "mov" => self.mov(modifiers, operands),
            "ld" | "ldu" | "st" => self.transfer(name == "st", modifiers, operands),
            "atom" | "red" => self.atomic(name == "atom", modifiers, operands),
            "cvta" | "isspacep" => self.address_space(name, modifiers, operands),
            "membar" | "fence" | "prefetch" | "prefetchu" => self.ordering(name, modifiers),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "pmevent" | "nanosleep" | "griddepcontrol" => {
                self.control(name, modifiers, operands)
            }
            "bar" | "barrier" => self.barrier(modifiers, operands),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => self.warp(name, modifiers, operands),
            _ => {
                let (to, inputs) = operands.split_first().ok_or(UNSUPPORTED)?;
                return self.arithmetic(forms::form(instruction.opcode, inputs.len()).ok_or(UNSUPPORTED)?, to, inputs);
            }
        }?;
        modifiers.are_all_taken().then_some(()).ok_or(UNSUPPORTED)
    }

    fn arithmetic(&mut self, form: Form, to: &Operand<'t>, operands: &[Operand<'t>]) -> Lowered {
        let inputs = operands.iter().zip(&form.inputs).map(|(operand, &of)| self.value(operand, of));
        let mut inputs = inputs.collect::<Lowered<Vec<_>>>()?;
        if form.reads_carry {
            inputs.push(Value::Register(self.carry()));
        }
        let (first, second) = self.destinations(to)?;
        // The other results come first, since the destination may be one of the inputs.
        let mut others = Vec::new();
        if let Some(to) = second {
            others.push((to, self.computed(form.second.ok_or(UNSUPPORTED)?, inputs.clone())));
        }
        if let Some(carry) = form.carry {
            others.push((self.carry(), self.computed(carry, inputs.clone())));
        }
        match (form.result.as_str(), &inputs[..]) {
            ("(u64)(a + b)", &[base, offset]) => self.offset(first, base, offset),
            _ => self.compute(first, form.result, inputs),
        }
        others.into_iter().for_each(|(to, from)| self.push(Operation::Move { to, from }));
        Ok(())
    }

    fn carry(&mut self) -> usize {
        let carry = self.carry.unwrap_or_else(|| self.new_register(U32));
        *self.carry.insert(carry)
    }

    fn new_register(&mut self, of: Type) -> usize {
        self.function.registers.push(of);
        self.function.registers.len() - 1
    }

    fn new_label(&mut self) -> usize {
        self.function.labels += 1;
        self.function.labels - 1
    }

    fn helper(&mut self, expression: impl Into<String>, inputs: &[Value], is_pure: bool) -> usize {
        self.program.helpers.number(Helper { expression: expression.into(), inputs: inputs.len(), is_pure })
    }

    fn compute(&mut self, to: usize, expression: impl Into<String>, inputs: Vec<Value>) {
        let helper = self.helper(expression, &inputs, true);
        self.push(Operation::Compute { to: Some(to), helper, inputs });
    }

    fn computed(&mut self, expression: impl Into<String>, inputs: Vec<Value>) -> Value {
        let to = self.new_register(U64);
        self.compute(to, expression, inputs);
        Value::Register(to)
    }

    /// For a statement that has an effect. Anything that it gives is then in `self->result`.
    fn call_runtime(&mut self, statement: impl Into<String>, inputs: Vec<Value>) {
        let helper = self.helper(statement, &inputs, false);
        self.push(Operation::Compute { to: None, helper, inputs });
    }
}
