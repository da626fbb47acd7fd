//! Finds the reads that the checks must excuse, since correct programs make them.

use std::collections::{HashMap, HashSet};

use super::super::{
    ir::{Access, Function, Operation, Place, Value},
    ptx::Type,
};

/// How the names of functions start whose reads race by design. In Kokkos's reductions, the lanes that take no part
/// copy a partial result, which is never used.
const RACY: [&str; 1] = ["_ZN6Kokkos4Impl"];

/// How many operations the loop of a `memcpy` takes, with some to spare.
const MAX_BYTE_LOOP: usize = 32;

/// `swaps` says whether the function can reach a compare-and-swap.
pub fn mark(function: &mut Function, swaps: bool) {
    let uses = Uses::of(function);
    let mut copies = copies(&function.operations, &uses);
    copies.extend(byte_loops(&function.operations, &uses));
    let is_racy = RACY.iter().any(|start| function.name.starts_with(start));
    for at in 1..function.operations.len() {
        if let [Operation::Check { access: access @ Access::Read, .. }, Operation::Load { to, .. }] =
            &mut function.operations[at - 1..=at]
        {
            if is_racy {
                *access = Access::RacyRead;
            } else if copies.contains(&(at - 1)) {
                *access = Access::CopyRead;
            } else if swaps || uses.is_only_compared(*to) {
                // As in `if (x > *most) atomicMax(most, x)`, or before a loop round `atomicCAS`.
                *access = Access::PeekRead;
            }
        }
    }
}

/// Sets of registers, by what is done with them.
#[derive(Default)]
struct Uses {
    stored: HashSet<usize>,
    compared: HashSet<usize>,
    otherwise: HashSet<usize>,
}

impl Uses {
    fn of(function: &mut Function) -> Self {
        let mut uses = Self::default();
        let register = |value: &Value| if let Value::Register(register) = *value { Some(register) } else { None };
        for operation in &mut function.operations {
            match operation {
                Operation::Store { to, from, .. } => {
                    uses.stored.extend(register(from));
                    if let Place::Pointer(address, _) = to {
                        uses.otherwise.extend(register(address));
                    }
                }
                Operation::Check { address, .. } => uses.otherwise.extend(register(address)),
                Operation::Compute { to: Some(to), inputs, .. } if function.registers[*to] == Type::Predicate => {
                    uses.compared.extend(inputs.iter().filter_map(register));
                }
                _ => uses.otherwise.extend(operation.inputs_mut().into_iter().filter_map(|value| register(value))),
            }
        }
        uses
    }

    fn is_only_stored(&self, register: usize) -> bool {
        !self.compared.contains(&register) && !self.otherwise.contains(&register)
    }

    fn is_only_compared(&self, register: usize) -> bool {
        !self.stored.contains(&register) && !self.otherwise.contains(&register)
    }
}

/// The positions of the checks with which nvcc copies a struct, padding and all: two or more loads of integers from
/// one base, with no store between, whose values are only stored.
fn copies(operations: &[Operation], uses: &Uses) -> HashSet<usize> {
    let (mut bases, mut found) = (HashMap::new(), HashSet::new());
    let mut pending = HashMap::<usize, Vec<usize>>::new();
    for (at, pair) in operations.windows(2).enumerate() {
        let base_of = |register: usize| bases.get(&register).copied().unwrap_or(register);
        match *pair {
            [
                Operation::Move { to, from: Value::Register(base) }
                | Operation::Offset { to, base: Value::Register(base), offset: Value::Constant(_) },
                _,
            ] => _ = bases.insert(to, base_of(base)),
            [Operation::Check { address: Value::Register(address), .. }, Operation::Load { to, of, .. }]
                if of.is_integer() && uses.is_only_stored(to) =>
            {
                pending.entry(base_of(address)).or_default().push(at);
            }
            [Operation::Store { .. } | Operation::Line { .. }, _] => {
                found.extend(pending.drain().map(|(_, checks)| checks).filter(|checks| checks.len() > 1).flatten());
            }
            _ => {}
        }
    }
    found
}

/// The same for a `memcpy` that is long or of unknown length: a loop within one line, which only copies a byte.
fn byte_loops(operations: &[Operation], uses: &Uses) -> impl Iterator<Item = usize> {
    let loop_at = |start: usize| {
        let Operation::Label(label) = operations[start] else { return None };
        let rest = &operations[start..operations.len().min(start + MAX_BYTE_LOOP)];
        let end = rest.iter().position(|operation| matches!(operation, Operation::Jump { to, .. } if *to == label))?;
        let is_telling = |at: &usize| matches!(rest[*at], Operation::Load { .. } | Operation::Line { .. });
        let [only] = (0..end).filter(is_telling).collect::<Vec<_>>()[..] else { return None };
        let Operation::Load { to, of, .. } = rest[only] else { return None };
        (of.bytes() == 1 && uses.is_only_stored(to)).then_some(start + only - 1)
    };
    (0..operations.len()).filter_map(loop_at)
}
