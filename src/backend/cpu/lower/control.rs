//! Branches, calls and the ways in which a thread ends.

use super::{
    super::ir::{Place, Symbol},
    Lowered, Lowering, Modifiers, Named, Operand, Operation, Refused, Type, U32, U64, UNSUPPORTED, Value,
};

/// The functions that the driver supplies on a GPU and the runtime does here, each with its number of arguments.
const SYSTEM_CALLS: [(&str, usize, &str); 4] = [
    ("vprintf", 2, "cubreak_printf(self, a, b)"),
    ("__assertfail", 5, "cubreak_assert(self, a, b, c, d)"),
    ("malloc", 1, "cubreak_malloc(self, a)"),
    ("free", 1, "cubreak_free(self, a)"),
];

impl<'t> Lowering<'t, '_> {
    pub(super) fn control(&mut self, name: &str, modifiers: &mut Modifiers, operands: &[Operand<'t>]) -> Lowered {
        modifiers.take("uni");
        match (name, operands) {
            ("bra", &[Operand::Name(label, 0)]) => self.branch(label)?,
            ("brx", [index, Operand::Name(list, 0)]) if modifiers.take("idx") => self.branch_by_index(index, list)?,
            ("call", _) => self.call(operands)?,
            ("ret", []) => self.push(Operation::Return),
            ("exit", []) => self.call_runtime("cubreak_exit(self)", Vec::new()),
            ("trap", []) => self.call_runtime("cubreak_trap(self)", Vec::new()),
            ("brkpt", []) => self.call_runtime("cubreak_break(self)", Vec::new()),
            ("nanosleep", [_]) if modifiers.take("u32") => self.wait("cubreak_next_turn(self)", Vec::new()),
            ("pmevent", [_]) => self.probe(),
            // Kernels run one after the other, so there is never one to wait for.
            ("griddepcontrol", []) if modifiers.take_any(&["wait", "launch_dependents"]).is_some() => {}
            _ => return Err(UNSUPPORTED),
        }
        Ok(())
    }

    /// `pmevent` does nothing here. cubreak compiles it in to hold a breakpoint that few threads reach.
    fn probe(&mut self) {
        let previous = self.function.operations.iter().rfind(|operation| !operation.is_label());
        if let Some(&Operation::Line { index, .. }) = previous {
            self.program.lines[index].is_probed = true;
            self.call_runtime("cubreak_probe(self, a)", vec![Value::Constant(index as u64)]);
        }
        // What follows gets a start of its own, even on the same line.
        self.place = None;
    }

    pub(super) fn place_label(&mut self, name: &'t str) {
        let label = self.label(name).ok().filter(|&label| self.passed_labels.insert(label));
        self.function.operations.extend(label.map(Operation::Label));
        if self.blocks.len() == 1 || name.contains("__tmp") {
            self.push(Operation::DebugLabel(name));
        }
    }

    fn label(&self, name: &'t str) -> Lowered<usize> {
        let found = self.blocks.iter().rev().find_map(|block| self.labels.get(&(block.number, name)));
        found.copied().ok_or(UNSUPPORTED)
    }

    fn branch(&mut self, label: &'t str) -> Lowered {
        let to = self.label(label)?;
        if self.passed_labels.contains(&to) {
            // A loop may be waiting for another thread, so it must let that one run.
            self.call_runtime("count_iteration()", Vec::new());
        }
        self.push(Operation::Jump { to, condition: None });
        Ok(())
    }

    fn branch_by_index(&mut self, index: &Operand<'t>, list: &str) -> Lowered {
        let labels = self.blocks.iter().rev().find_map(|block| block.branch_targets.get(list)).cloned();
        let index = self.value(index, U32)?;
        for (at, label) in (0..).zip(labels.ok_or(UNSUPPORTED)?) {
            let (is_chosen, next) = (self.computed("(u32)a == b", vec![index, Value::Constant(at)]), self.new_label());
            self.push(Operation::Jump { to: next, condition: Some((is_chosen, false)) });
            self.branch(label)?;
            self.push(Operation::Label(next));
        }
        self.call_runtime("cubreak_trap(self)", Vec::new());
        Ok(())
    }

    fn call(&mut self, operands: &[Operand<'t>]) -> Lowered {
        let (results, operands) = match operands {
            [Operand::List(results), rest @ ..] => (self.slots(results)?, rest),
            _ => (Vec::new(), operands),
        };
        let (name, arguments) = match operands {
            [Operand::Name(name, 0), Operand::List(arguments), ..] => (*name, self.slots(arguments)?),
            [Operand::Name(name, 0), ..] => (*name, Vec::new()),
            _ => return Err(UNSUPPORTED),
        };
        let result = results.first().copied();
        let (callee, converges) = match self.find(name) {
            Some(Named::Symbol(symbol @ Symbol::Function(_))) => {
                (Value::Symbol(symbol), self.scope.converging.contains(name))
            }
            Some(Named::Register(register)) => {
                self.call_runtime("cubreak_check_callee(self, a)", vec![Value::Register(register)]);
                (Value::Register(register), !self.scope.converging.is_empty())
            }
            _ => return self.system_call(name, &arguments, result),
        };
        let site = self.site();
        if converges {
            self.call_runtime("self->path += a", vec![site]);
        }
        self.push(Operation::Call { callee, arguments, result });
        if converges {
            self.call_runtime("self->path -= a", vec![site]);
        }
        Ok(())
    }

    /// A number for this place in the program, so well mixed that the sums along two chains of calls differ.
    pub(super) fn site(&self) -> Value {
        let place = (self.program.functions.len() as u64) << 32 | self.function.operations.len() as u64;
        let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Value::Constant(mix(mix(mix(place))))
    }

    fn slots(&mut self, operands: &[Operand<'t>]) -> Lowered<Vec<usize>> {
        let slot = |operand| match self.value(operand, U64) {
            Ok(Value::Slot(slot, 0)) => Ok(slot),
            _ => Err(Refused(Some("a call with arguments in registers".into()))),
        };
        operands.iter().map(slot).collect()
    }

    fn system_call(&mut self, name: &str, arguments: &[usize], result: Option<usize>) -> Lowered {
        let known = SYSTEM_CALLS.iter().find(|known| (known.0, known.1) == (name, arguments.len()));
        let (_, _, statement) = known.ok_or_else(|| Refused(Some(format!("the device function {name}"))))?;
        let type_of = |own: &Self, slot: usize| match own.function.slots[slot].size {
            size @ (4 | 8) => Ok(Type::Bits(size as u32 * 8)),
            _ => Err(UNSUPPORTED),
        };
        let mut inputs = Vec::new();
        for &slot in arguments {
            let to = self.new_register(U64);
            self.push(Operation::Load { to, from: Place::Slot(slot, 0), of: type_of(self, slot)? });
            inputs.push(Value::Register(to));
        }
        self.call_runtime(*statement, inputs);
        if let Some(slot) = result {
            let from = self.computed("self->result", Vec::new());
            self.push(Operation::Store { to: Place::Slot(slot, 0), from, of: type_of(self, slot)? });
        }
        Ok(())
    }
}
