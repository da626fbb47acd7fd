//! Saving the checks of results that go straight into more arithmetic.
//!
//! A NaN in an operand gives a NaN. So in `a[i] * b[i] + c` only the sum is tested, and the loads and the product are
//! looked at only if that is a NaN. It does not hold for an infinity.

use std::collections::BTreeMap;

use super::operations::Operation;
use crate::instrument::module::{Function, Item};

/// What leaves the straight line, or would change memory before the stop.
const ENDS_CHAIN: [&str; 10] = ["bra", "brx", "call", "ret", "exit", "st", "atom", "red", "bar", "barrier"];

/// Moves each operation that can wait into [`Operation::earlier`] of the one that takes its result.
pub fn join<'a>(function: &Function<'a>, operations: &mut BTreeMap<usize, Vec<Operation<'a>>>) {
    // The positions of the operations that may still wait, each with a register that holds its result.
    let (mut waiting, mut line) = (Vec::<(usize, &str)>::new(), None);
    for (at, &(item, text)) in function.body.iter().enumerate() {
        match item {
            Item::Location { spot, .. } if spot.1 == 0 || line.replace(spot) == Some(spot) => {}
            Item::Label if text.starts_with("$L__tmp") => {}
            Item::Instruction(own) if own.predicate.is_none() && !ENDS_CHAIN.contains(&own.name()) => {
                let operands = own.operands();
                let is_written =
                    |register: &str| operands[0].split(['{', '}', ',', '|', ' ']).any(|own| own == register);
                waiting.retain(|(from, held)| !is_written(held) && !operations[from][0].registers().any(is_written));
                let copied = waiting.iter().find(|(_, held)| own.name() == "mov" && operands.get(1) == Some(held));
                waiting.extend(copied.map(|&(from, _)| (from, operands[0])));

                let passes_nan = !own.modifiers().any(|modifier| modifier.starts_with("sat"));
                let taker = operations.get(&at).filter(|own| passes_nan && own.len() == 1).map(|own| &own[0]);
                let is_taken = |held: &str| taker.is_some_and(|own| own.operands.iter().any(|it| it.text == held));
                let taken: Vec<_> = waiting.iter().filter(|(_, held)| is_taken(held)).map(|&(from, _)| from).collect();
                waiting.retain(|(from, _)| !taken.contains(from));
                let earlier: Vec<_> = taken.iter().filter_map(|from| operations.remove(from)).flatten().collect();
                operations.entry(at).and_modify(|own| own.iter_mut().for_each(|own| own.earlier = earlier.clone()));
            }
            _ => waiting.clear(),
        }
        if let Some([operation]) = operations.get(&at).map(Vec::as_slice) {
            let result = operation.result.text;
            let is_intact = operation.registers().filter(|&register| register == result).count() == 1;
            waiting.extend((is_intact && operation.predicate.is_none()).then_some((at, result)));
        }
    }
}
