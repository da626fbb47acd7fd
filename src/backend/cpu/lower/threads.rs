//! Barriers, and the instructions in which the lanes of a warp meet.

use std::fmt::Display;

use super::{Lowered, Lowering, Modifiers, Operand, Type, U32, UNSUPPORTED, Value};

const NOTHING: Value = Value::Constant(0);

impl<'t> Lowering<'t, '_> {
    pub(super) fn barrier(&mut self, modifiers: &mut Modifiers, operands: &[Operand<'t>]) -> Lowered {
        if modifiers.take("warp") && modifiers.take("sync") && operands.len() == 1 {
            let mask = self.values(operands, U32)?;
            self.wait("cubreak_meet(self, SYNC_WARP, a, 0, 0)", mask);
            return Ok(());
        }
        modifiers.take("cta");
        modifiers.take("aligned");
        let (kind, to, operands, vote) = match (modifiers.take_any(&["sync", "arrive", "red"]), operands) {
            (Some("red"), [to, operands @ .., vote]) => {
                let kind = modifiers.take_any(&["popc", "and", "or"]).ok_or(UNSUPPORTED)?;
                modifiers.take_type();
                (kind, Some(to), operands, self.value(vote, Type::Predicate)?)
            }
            (Some(kind @ ("sync" | "arrive")), _) => (kind, None, operands, NOTHING),
            _ => return Err(UNSUPPORTED),
        };
        let inputs = match self.values(operands, U32)?[..] {
            [barrier] => vec![barrier, NOTHING, vote],
            [barrier, threads] => vec![barrier, threads, vote],
            _ => return Err(UNSUPPORTED),
        };
        self.wait(format!("cubreak_barrier(self, BARRIER_{}, a, b, c & 1)", kind.to_uppercase()), inputs);
        to.map_or(Ok(()), |to| self.take_result(to))
    }

    pub(super) fn warp(&mut self, name: &str, modifiers: &mut Modifiers, operands: &[Operand<'t>]) -> Lowered {
        let of = modifiers.take_type().unwrap_or(U32);
        if let ("activemask", [to]) = (name, operands) {
            self.wait("cubreak_active_mask(self, self->path + a)", vec![self.site()]);
            return self.take_result(to);
        }
        // Without `.sync` they rely on lockstep.
        let ([to, inputs @ .., mask], true) = (operands, modifiers.take("sync")) else { return Err(UNSUPPORTED) };
        let value = format!("({}{})b", if of.is_signed() { 's' } else { 'u' }, of.bits());
        let (modes, count, given): (&[&str], _, _) = match name {
            "shfl" => (&["up", "down", "bfly", "idx"], 3, "(u32)b, (c & 31) | (d & 0x1f1f) << 8".into()),
            "vote" => (&["ballot", "all", "any", "uni"], 1, "b & 1, 0".into()),
            "match" => (&["any", "all"], 1, format!("{value}, 0")),
            "redux" if of.is_integer() => (&["add", "min", "max", "and", "or", "xor"], 1, format!("{value}, 0")),
            "elect" => (&[], 0, "0, 0".into()),
            _ => return Err(UNSUPPORTED),
        };
        let mode = if modes.is_empty() { Some("one") } else { modifiers.take_any(modes) };
        let mode = mode.filter(|_| inputs.len() == count).ok_or(UNSUPPORTED)?;
        let inputs = [vec![self.value(mask, U32)?], self.values(inputs, of)?].concat();
        let kind = format!("{name}_{mode}").to_uppercase();
        self.wait(format!("cubreak_meet(self, {kind}, a, {given})"), inputs);
        self.take_result(to)
    }

    /// For a call of the runtime after which another thread may run.
    pub(super) fn wait(&mut self, call: impl Display, inputs: Vec<Value>) {
        self.call_runtime(format!("switch_to({call})"), inputs);
    }

    /// The runtime gives `d` in the low half of its result, and the `p` of `d|p` above that.
    fn take_result(&mut self, to: &Operand<'t>) -> Lowered {
        let (first, second) = self.destinations(to)?;
        self.compute(first, "(u32)self->result", Vec::new());
        if let Some(second) = second {
            self.compute(second, "self->result >> 32", Vec::new());
        }
        Ok(())
    }
}
