//! Functions that only compute values. On unknown text some run for very long, and their results are then unknown.

use anyhow::Result;

use super::{Evaluator, limits::PastLimit};
use crate::project::cmake::language::{
    syntax::{Command, Statement},
    value::Hole,
};

/// What one call may cost, in about the time of one command.
const MAX_WORK: usize = 10_000;
/// How deeply the functions that it calls are looked into.
const MAX_CALL_DEPTH: usize = 4;
const COMPUTING: [&str; 16] = [
    "break",
    "cmake_parse_arguments",
    "continue",
    "else",
    "elseif",
    "foreach",
    "if",
    "list",
    "math",
    "message",
    "return",
    "separate_arguments",
    "set",
    "string",
    "unset",
    "while",
];

fn commands<'a>(body: &'a [Statement], found: &mut Vec<&'a Command>) {
    for clause in body.iter().flat_map(|statement| &statement.clauses) {
        found.push(&clause.head);
        commands(&clause.body, found);
    }
}

impl Evaluator<'_> {
    /// Runs the body of a function, in its own scope.
    pub(super) fn run_function(&mut self, name: &str, body: &[Statement]) -> Result<()> {
        if self.helper_deadline.is_some() || !self.only_computes(name, body, 0) {
            return self.run(body);
        }
        let (before, unknowns) = (self.checkpoint(), self.asked);
        self.helper_deadline = Some((self.model.work + MAX_WORK, unknowns));
        let result = self.run(body);
        let is_late = self.is_helper_late();
        self.helper_deadline = None;
        if !is_late || !result.as_ref().is_err_and(|error| error.is::<PastLimit>()) {
            return result;
        }
        self.restore(before);
        let mut all = Vec::new();
        commands(body, &mut all);
        let returns = |command: &&Command| command.arguments.last().is_some_and(|last| last.raw == "PARENT_SCOPE");
        for command in all.into_iter().filter(returns) {
            let (output, anything) = (self.expand(&command.arguments[0])?, self.hole(Hole::Wild));
            self.assign_in_parent(output.text(), Some(&anything));
        }
        Ok(())
    }

    /// Whether the running function has taken too long, and has met an unknown on its way.
    pub(super) fn is_helper_late(&self) -> bool {
        self.helper_deadline.is_some_and(|(deadline, unknowns)| self.model.work > deadline && self.asked > unknowns)
    }

    fn only_computes(&self, name: &str, body: &[Statement], depth: usize) -> bool {
        let mut all = Vec::new();
        commands(body, &mut all);
        all.into_iter().all(|command| match self.definitions.get(&command.name).and_then(|all| all.last()) {
            _ if command.name == name => true,
            Some(callee) => {
                !callee.is_macro && depth < MAX_CALL_DEPTH && self.only_computes(&command.name, &callee.body, depth + 1)
            }
            None => {
                let reaches_further = command.arguments.iter().any(|it| ["CACHE", "PROPAGATE"].contains(&&*it.raw));
                command.name.starts_with("get_") || COMPUTING.contains(&&*command.name) && !reaches_further
            }
        })
    }
}
