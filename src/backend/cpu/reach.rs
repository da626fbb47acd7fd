//! What a kernel can reach.

use std::collections::BTreeSet;

use super::ir::{Operation, Program, Symbol, Value};

pub struct CallGraph {
    pub callees: Vec<BTreeSet<usize>>,
    /// The functions whose addresses are taken, which any call through a pointer may reach.
    pub addressed: BTreeSet<usize>,
}

impl CallGraph {
    pub fn of(program: &Program) -> Self {
        let function_of = |symbol: Symbol| match symbol {
            Symbol::Function(function) if !program.functions[function].is_kernel => Some(function),
            _ => None,
        };
        let relocations = program.variables.iter().flat_map(|variable| &variable.relocations);
        let mut addressed: BTreeSet<_> = relocations.filter_map(|relocation| function_of(relocation.symbol)).collect();
        for operation in program.functions.iter().flat_map(|function| &function.operations) {
            if let Operation::Move { from: Value::Symbol(symbol), .. }
            | Operation::Store { from: Value::Symbol(symbol), .. } = *operation
            {
                addressed.extend(function_of(symbol));
            }
        }
        let callees_of = |operation: &Operation| match *operation {
            Operation::Call { callee: Value::Symbol(Symbol::Function(callee)), .. } => vec![callee],
            Operation::Call { .. } => addressed.iter().copied().collect(),
            _ => Vec::new(),
        };
        let callees =
            program.functions.iter().map(|function| function.operations.iter().flat_map(callees_of).collect());
        Self { callees: callees.collect(), addressed }
    }

    /// `start` and every function that it may call, each after those that it calls unless they recur.
    pub fn reachable(&self, start: usize) -> Vec<usize> {
        let (mut seen, mut ordered) = (BTreeSet::from([start]), Vec::new());
        let mut path = vec![(start, self.callees[start].iter())];
        while let Some((function, callees)) = path.last_mut() {
            match callees.find(|&&callee| seen.insert(callee)) {
                Some(&callee) => path.push((callee, self.callees[callee].iter())),
                None => {
                    ordered.push(*function);
                    path.pop();
                }
            }
        }
        ordered
    }
}
