//! What names and operands stand for, and `mov`.

use super::{Lowered, Lowering, Modifiers, Named, Operand, Operation, Refused, Type, U64, UNSUPPORTED, Value};

/// What the GPU keeps for itself at the start of shared memory. Cooperative groups use it.
const RESERVED_SHARED: (&str, u64) = ("reserved shared memory", 1024);

impl<'t> Lowering<'t, '_> {
    pub(super) fn find(&mut self, name: &'t str) -> Option<Named> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        for at in (0..self.blocks.len()).rev() {
            let block = &self.blocks[at];
            if let Some(&named) = block.names.get(name) {
                return Some(named);
            }
            let numbered = || block.numbered_registers.get(stem).filter(|_| stem != name);
            if let Some(&of) = block.registers.get(name).or_else(numbered) {
                let named = Named::Register(self.new_register(of));
                self.blocks[at].names.insert(name, named);
                return Some(named);
            }
        }
        self.scope.names.get(name).copied()
    }

    pub(super) fn value(&mut self, operand: &Operand<'t>, of: Type) -> Lowered<Value> {
        match *operand {
            Operand::Number(number) => Ok(Value::Constant(number.bits(of))),
            Operand::Name(name, offset) => self.named_value(name, offset, of),
            Operand::Not(name) => {
                let predicate = self.named_value(name, 0, of)?;
                Ok(self.computed("~a & 1", vec![predicate]))
            }
            _ => Err(UNSUPPORTED),
        }
    }

    pub(super) fn values(&mut self, operands: &[Operand<'t>], of: Type) -> Lowered<Vec<Value>> {
        operands.iter().map(|operand| self.value(operand, of)).collect()
    }

    pub(super) fn named_value(&mut self, name: &'t str, offset: i64, of: Type) -> Lowered<Value> {
        let depot = self.depot.filter(|_| ["%SP", "%SPL"].contains(&name)).map(Named::Slot);
        let value = match depot.or_else(|| self.find(name)) {
            Some(Named::Slot(_) | Named::Symbol(_)) if of.bits() < 64 => {
                return Err(Refused(Some(format!("a {}-bit address of {name}", of.bits()))));
            }
            Some(Named::Slot(slot)) => return Ok(Value::Slot(slot, offset)),
            Some(Named::Shared(shared)) => return Ok(self.shared_address(shared, offset)),
            Some(Named::Register(register)) => Value::Register(register),
            Some(Named::Symbol(symbol)) => Value::Symbol(symbol),
            Some(Named::DynamicShared) => self.computed("self->launch->dynamic_start", Vec::new()),
            None => self.special_register(name)?,
        };
        Ok(self.offset_by(value, offset))
    }

    fn shared_address(&mut self, shared: usize, offset: i64) -> Value {
        if !self.function.shared.contains(&shared) {
            self.function.shared.push(shared);
        }
        Value::Constant(self.program.shared[shared].offset.wrapping_add_signed(offset))
    }

    pub(super) fn offset_by(&mut self, base: Value, offset: i64) -> Value {
        if offset == 0 {
            return base;
        }
        let to = self.new_register(U64);
        self.offset(to, base, Value::Constant(offset as u64));
        Value::Register(to)
    }

    pub(super) fn offset(&mut self, to: usize, base: Value, offset: Value) {
        self.inherit_likely(to, &[base, offset]);
        self.push(Operation::Offset { to, base, offset });
    }

    pub(super) fn copy(&mut self, to: usize, from: Value) {
        self.inherit_likely(to, &[from]);
        self.push(Operation::Move { to, from });
    }

    fn special_register(&mut self, name: &str) -> Lowered<Value> {
        let (stem, axis) =
            name.split_once('.').filter(|(_, axis)| ["x", "y", "z"].contains(axis)).unwrap_or((name, ""));
        let expression = match (stem, axis.is_empty()) {
            ("%tid", false) => &format!("self->thread_index.{axis}"),
            ("%ntid", false) => &format!("self->block_size.{axis}"),
            ("%ctaid", false) => &format!("self->block_index.{axis}"),
            ("%nctaid", false) => &format!("self->grid_size.{axis}"),
            ("WARP_SZ", _) => return Ok(Value::Constant(32)),
            // A launch that is not cooperative has no workspace, whose address the two `%envreg` would hold.
            ("%smid" | "%envreg1" | "%envreg2", _) => return Ok(Value::Constant(0)),
            ("%nsmid", _) => "MULTIPROCESSORS",
            ("%laneid", _) => "self->index % 32",
            ("%warpid", _) => "self->index / 32",
            ("%nwarpid", _) => return Ok(Value::Constant(64)),
            ("%lanemask_eq", _) => "1u << self->index % 32",
            ("%lanemask_lt", _) => "(1u << self->index % 32) - 1",
            ("%lanemask_le", _) => "(2u << self->index % 32) - 1",
            ("%lanemask_gt", _) => "~((2u << self->index % 32) - 1)",
            ("%lanemask_ge", _) => "~((1u << self->index % 32) - 1)",
            ("%dynamic_smem_size", _) => "self->launch->dynamic_size",
            ("%gridid", _) => "self->launch->number",
            ("%clock" | "%clock64" | "%globaltimer", _) => {
                self.call_runtime("cubreak_clock(self)", Vec::new());
                "self->result"
            }
            ("%reserved_smem_offset_1", _) => {
                let (name, size) = RESERVED_SHARED;
                let known = self.program.shared.iter().position(|shared| shared.name == name);
                let reserved = known.unwrap_or_else(|| self.program.add_shared(name, size, 16));
                return Ok(self.shared_address(reserved, 0));
            }
            _ if name.starts_with('%') => return Err(Refused(Some(format!("the register {name}")))),
            _ => return Err(Refused(Some(format!("the symbol {name}")))),
        };
        Ok(self.computed(expression, Vec::new()))
    }

    pub(super) fn destination(&mut self, operand: &Operand<'t>) -> Lowered<usize> {
        match *operand {
            Operand::Name("_", 0) => Ok(self.new_register(U64)),
            Operand::Name(name @ ("%SP" | "%SPL"), 0) if self.depot.is_some() => {
                Err(Refused(Some(format!("a change to {name}"))))
            }
            Operand::Name(name, 0) => match self.find(name) {
                Some(Named::Register(register)) => Ok(register),
                _ => Err(UNSUPPORTED),
            },
            _ => Err(UNSUPPORTED),
        }
    }

    /// Of `d` or `d|p`.
    pub(super) fn destinations(&mut self, operand: &Operand<'t>) -> Lowered<(usize, Option<usize>)> {
        let Operand::Pair(first, second) = *operand else { return Ok((self.destination(operand)?, None)) };
        Ok((self.destination(&Operand::Name(first, 0))?, Some(self.destination(&Operand::Name(second, 0))?)))
    }

    /// Up to four values of so many bits, side by side with the first lowest.
    pub(super) fn packed(&mut self, parts: &[Value], bits: u32) -> Value {
        let names = (0..).zip(&["a", "b", "c", "d"][..parts.len()]);
        let shifted: Vec<_> = names.map(|(at, part)| format!("(u64)(u{bits}){part} << {}", at * bits)).collect();
        self.computed(shifted.join(" | "), parts.to_vec())
    }

    pub(super) fn mov(&mut self, modifiers: &mut Modifiers, operands: &[Operand<'t>]) -> Lowered {
        let of = modifiers.take_type().ok_or(UNSUPPORTED)?;
        let part_of = |parts: &[Operand]| match parts.len() {
            count @ (1 | 2 | 4) if of.bytes() >= count as u32 => Ok(of.bits() / count as u32),
            _ => Err(UNSUPPORTED),
        };
        match operands {
            // nvcc's prologue points `%SPL` and then `%SP` at the locals. Knowing that spares their accesses a check.
            &[Operand::Name("%SPL", 0), Operand::Name(depot, 0)] => match self.find(depot) {
                Some(Named::Slot(slot)) => self.depot = Some(slot),
                _ => return Err(UNSUPPORTED),
            },
            [to, Operand::Vector(parts)] => {
                let bits = part_of(parts)?;
                let (to, parts) = (self.destination(to)?, self.values(parts, Type::Bits(bits))?);
                let from = self.packed(&parts, bits);
                self.copy(to, from);
            }
            [Operand::Vector(parts), from] => {
                let (bits, from) = (part_of(parts)?, self.value(from, of)?);
                let whole = self.computed("a", vec![from]);
                for (at, part) in (0..).zip(parts) {
                    let to = self.destination(part)?;
                    self.compute(to, format!("(u{bits})(a >> {})", at * bits), vec![whole]);
                }
            }
            [to, from] => {
                let (to, from) = (self.destination(to)?, self.value(from, of)?);
                self.copy(to, from);
            }
            _ => return Err(UNSUPPORTED),
        }
        Ok(())
    }
}
