//! Branches, loops, functions and macros.

use std::{collections::HashMap, mem, rc::Rc};

use anyhow::{Result, ensure};

use super::{Arguments, Evaluator, limits::MAX_STEPS, scope::Scope};
use crate::project::cmake::language::{
    files::Origin,
    guard::Guard,
    syntax::{self, Clause, Statement},
    value::{Hole, Value, has_holes},
};

/// How often a loop or a recursion is followed when it is not known where it ends.
const UNCERTAIN_ROUNDS: usize = 2;

/// A function or a macro.
pub struct Definition {
    pub is_macro: bool,
    parameters: Vec<String>,
    pub body: Rc<[Statement]>,
    at: Origin,
    guard: Guard,
    /// The arguments of the macro that defined it, which CMake has already put into its text.
    enclosing: Rc<HashMap<String, Value>>,
}

impl Evaluator<'_> {
    pub(super) fn run_if(&mut self, clauses: &[Clause]) -> Result<()> {
        let (mut rest, mut after) = (self.guard, Guard::NEVER);
        for clause in clauses {
            if !rest.is_possible() {
                break;
            }
            (self.guard, self.event.at) = (rest, clause.head.start);
            let holds =
                if clause.head.name == "else" { Guard::ALWAYS } else { self.condition(&clause.head.arguments)? };
            (self.guard, rest) = (rest & holds, rest & !holds);
            self.run(&clause.body)?;
            after = after | self.guard;
        }
        self.guard = after | rest;
        Ok(())
    }

    /// Runs one round of a loop where `runs` holds, and gives the guard under which the loop was left.
    fn round(&mut self, clause: &Clause, runs: Guard, bindings: &[(String, Value)]) -> Result<Guard> {
        self.step(clause.head.start)?;
        let skipped = self.guard & !runs;
        let outer = mem::replace(&mut self.loop_exits, (Guard::NEVER, Guard::NEVER));
        self.guard = self.guard & runs;
        bindings.iter().for_each(|(name, value)| self.set(name, value));
        self.run(&clause.body)?;
        let (broken, continued) = mem::replace(&mut self.loop_exits, outer);
        self.guard = self.guard | continued | skipped;
        Ok(broken)
    }

    pub(super) fn run_foreach(&mut self, clause: &Clause) -> Result<()> {
        let arguments = self.expand_all(&clause.head.arguments)?;
        let positional = if Arguments(&arguments).word(1) == "RANGE" { usize::MAX } else { 0 };
        self.for_each_case(&arguments, positional, |this, arguments| {
            let rounds = this.rounds(Arguments(arguments))?;
            let names = rounds.first().into_iter().flatten().map(|(name, _)| name);
            let before: Vec<_> = names.map(|name| (name, this.is_bound(name), this.value(name))).collect();
            let mut broken = Guard::NEVER;
            for bindings in &rounds {
                let item = &bindings[0].1;
                let runs = match item.text().chars().collect::<Vec<_>>()[..] {
                    [] => Guard::ALWAYS,
                    [only] if Hole::of(only).is_some() => item.exists() & this.ask(format!("true {only}")),
                    _ => item.exists(),
                };
                broken = broken | this.round(clause, runs, bindings)?;
            }
            this.guard = this.guard | broken;
            for (name, bound, value) in before {
                this.bind(this.scopes.len(), name, bound.is_possible().then_some(&value));
            }
            Ok(())
        })
    }

    /// The loop variables of each round of a `foreach`.
    fn rounds(&mut self, arguments: Arguments) -> Result<Vec<Vec<(String, Value)>>> {
        let name = arguments.word(0);
        if let Some(lists) = arguments.position("ZIP_LISTS") {
            let lists: Vec<_> =
                arguments.from(lists + 1).iter().map(|list| self.read(list.text()).all_items()).collect();
            let names = arguments.until(0, &["IN"]);
            let name = |at: usize| {
                names.get(at).filter(|_| names.len() > 1).map_or(format!("{name}_{at}"), |n| n.text().into())
            };
            let round = |row| (0..).zip(&lists).map(|(at, list)| (name(at), Arguments(list).value(row))).collect();
            return Ok((0..lists.iter().map(Vec::len).max().unwrap_or_default()).map(round).collect());
        }
        let items = match arguments.word(1) {
            "RANGE" => self.range(arguments.from(2))?,
            "IN" => {
                let lists = arguments.section("LISTS", &["ITEMS"]).iter();
                let mut items: Vec<_> = lists.flat_map(|list| self.list_items(list)).collect();
                items.extend_from_slice(arguments.section("ITEMS", &["LISTS"]));
                items
            }
            _ => arguments.from(1).to_vec(),
        };
        Ok(items.into_iter().map(|item| vec![(name.into(), item)]).collect())
    }

    fn list_items(&mut self, name: &Value) -> Vec<Value> {
        if has_holes(name.text()) { vec![self.hole(Hole::Wild)] } else { self.read(name.text()).all_items() }
    }

    fn range(&mut self, bounds: &[Value]) -> Result<Vec<Value>> {
        let numbers: Option<Vec<i32>> = bounds.iter().map(|bound| bound.known()?.trim().parse().ok()).collect();
        let (start, stop, step) = match numbers.as_deref() {
            Some(&[stop]) => (0, stop, 0),
            Some(&[start, stop]) => (start, stop, 0),
            Some(&[start, stop, step]) => (start, stop, step),
            _ => return Ok(vec![self.hole(Hole::Harmless)]),
        };
        let step = i64::from(if step != 0 {
            step
        } else if start > stop {
            -1
        } else {
            1
        });
        let count = (i64::from(stop) - i64::from(start)) / step + 1;
        ensure!(count <= MAX_STEPS as i64, self.past_limit(&format!("a loop has more than {MAX_STEPS} rounds")));
        Ok((0..count).map(|round| (i64::from(start) + round * step).to_string().as_str().into()).collect())
    }

    pub(super) fn run_while(&mut self, clause: &Clause) -> Result<()> {
        let (mut left, mut uncertain) = (Guard::NEVER, 0);
        while self.guard.is_possible() && uncertain <= UNCERTAIN_ROUNDS {
            self.event.at = clause.head.start;
            let (before, asked) = (self.guard, self.asked);
            let holds = self.condition(&clause.head.arguments)?;
            // The same question has the same answer in each round, though the body works to change it.
            let is_guess = self.asked > asked;
            self.guard = before & holds;
            left = left | (before & !holds) | self.round(clause, Guard::ALWAYS, &[])?;
            uncertain += usize::from(is_guess || self.guard != before);
        }
        self.guard = self.guard | left;
        Ok(())
    }

    pub(super) fn run_block(&mut self, clause: &Clause) -> Result<()> {
        let arguments = self.expand_all(&clause.head.arguments)?;
        let arguments = Arguments(&arguments);
        if arguments.has("SCOPE_FOR") && !arguments.has("VARIABLES") {
            return self.run(&clause.body);
        }
        let (entry, at) = (self.guard, self.event.at);
        self.scopes.push(Scope::local(entry));
        self.run(&clause.body)?;
        let after = mem::replace(&mut self.guard, entry);
        self.event.at = at;
        self.close_block(arguments);
        self.guard = after;
        Ok(())
    }

    pub(super) fn close_block(&mut self, opening: Arguments) {
        self.propagate(opening);
        self.scopes.pop();
    }

    pub(super) fn propagate(&mut self, arguments: Arguments) {
        for name in arguments.section("PROPAGATE", &["SCOPE_FOR"]).iter().map(Value::text) {
            let value = self.value(name);
            self.assign_in_parent(name, self.is_bound(name).is_possible().then_some(&value));
        }
    }

    pub(super) fn leave(&mut self, how: &str, arguments: Arguments) {
        match how {
            "break" => self.loop_exits.0 = self.loop_exits.0 | self.guard,
            "continue" => self.loop_exits.1 = self.loop_exits.1 | self.guard,
            _ => self.propagate(arguments),
        }
        self.guard = Guard::NEVER;
    }

    pub(super) fn define(&mut self, clause: &Clause) -> Result<()> {
        let arguments = self.expand_all(&clause.head.arguments)?;
        let definition = Definition {
            is_macro: clause.head.name == "macro",
            parameters: arguments.iter().skip(1).map(|name| name.text().into()).collect(),
            body: clause.body.clone(),
            at: clause.head.start,
            guard: self.guard,
            enclosing: self.macro_arguments.clone(),
        };
        let name = Arguments(&arguments).word(0).to_ascii_lowercase();
        self.definitions.entry(name).or_default().push(definition.into());
        Ok(())
    }

    pub(super) fn named_parameters(&self, name: &str) -> Option<usize> {
        Some(self.definitions.get(name)?.last()?.parameters.len())
    }

    /// Calls whichever definition is the newest where the call runs.
    pub(super) fn call_defined(
        &mut self,
        name: &str,
        definitions: &[Rc<Definition>],
        arguments: &[Value],
    ) -> Result<()> {
        let running = self.calls.iter().filter(|call| *call == name).count();
        if running >= UNCERTAIN_ROUNDS && arguments.iter().any(|argument| has_holes(argument.text())) {
            return Ok(());
        }
        let (event, mut rest, mut after) = (self.event, self.guard, Guard::NEVER);
        self.calls.push(name.into());
        for (index, definition) in definitions.iter().enumerate().rev() {
            self.guard = if index == 0 { rest } else { rest & definition.guard };
            rest = rest & !self.guard;
            if self.guard.is_possible() {
                self.invoke(name, definition, arguments)?;
                after = after | self.guard;
            }
        }
        self.calls.pop();
        (self.guard, self.event) = (after, event);
        Ok(())
    }

    fn invoke(&mut self, name: &str, definition: &Definition, arguments: &[Value]) -> Result<()> {
        let extra = Arguments(arguments).from(definition.parameters.len());
        let is_countable = arguments.iter().all(|argument| argument.is_empty() || argument.exists() == Guard::ALWAYS);
        let count = if is_countable { arguments.len().to_string().as_str().into() } else { self.hole(Hole::Harmless) };
        let lists = [("ARGC", count), ("ARGV", Value::join(arguments, ";")), ("ARGN", Value::join(extra, ";"))];
        let numbered = arguments.iter().enumerate().map(|(at, argument)| (format!("ARGV{at}"), argument.clone()));
        let named = definition.parameters.iter().cloned().zip(arguments.iter().cloned());
        let bindings = lists.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(numbered).chain(named);
        let outer = mem::replace(&mut self.macro_arguments, definition.enclosing.clone());
        if definition.is_macro {
            let enclosing = definition.enclosing.iter().map(|(name, value)| (name.clone(), value.clone()));
            self.macro_arguments = Rc::new(bindings.chain(enclosing).collect());
            self.run(&definition.body)?;
        } else {
            let (guard, file) = (self.guard, self.files.get(definition.at));
            self.scopes.push(Scope::local(guard));
            bindings.for_each(|(name, value)| self.set(&name, &value));
            self.set_text("CMAKE_CURRENT_FUNCTION", name);
            self.set_path("CMAKE_CURRENT_FUNCTION_LIST_DIR", file.path.parent().unwrap_or(&file.path));
            self.run_function(name, &definition.body)?;
            self.scopes.pop();
            self.guard = guard;
        }
        self.macro_arguments = outer;
        Ok(())
    }

    pub(super) fn cmake_language(&mut self, arguments: Arguments) -> Result<()> {
        let call = arguments.position("CALL").map_or(&[][..], |at| arguments.from(at + 1));
        match arguments.word(0) {
            "CALL" => return self.call_named(call),
            "DEFER" if !call.is_empty() => {
                let directory = arguments.after("DIRECTORY").and_then(|folder| self.directory_named(folder));
                self.deferred.push((directory.unwrap_or(self.event.directory), self.guard, self.event.at, call.into()));
            }
            "EVAL" => return self.run_code(&Value::join(arguments.from(2), " ")),
            _ => self.unknown_outputs(arguments, Hole::Harmless),
        }
        Ok(())
    }

    fn call_named(&mut self, call: &[Value]) -> Result<()> {
        match call.first().and_then(Value::known).map(str::to_ascii_lowercase) {
            Some(name) if name != "cmake_language" => self.call(&name, &call[1..])?,
            _ => self.run_unread_code(),
        }
        Ok(())
    }

    /// Runs code that the project made up. It stands in no file, so all of it counts as written at this command.
    pub(super) fn run_code(&mut self, code: &Value) -> Result<()> {
        let is_plain =
            |text: &&str| !text.split(['\n', ')']).any(|line| line.trim_start().starts_with(|c| Hole::of(c).is_some()));
        match Some(code.text())
            .filter(|_| code.is_settled())
            .filter(is_plain)
            .map(|text| syntax::parse(text, self.event.at.pinned()))
        {
            Some(Ok(syntax)) => {
                let (guard, event) = (self.guard, self.event);
                self.run(&syntax.statements)?;
                (self.guard, self.event) = (guard, event);
            }
            _ => self.run_unread_code(),
        }
        Ok(())
    }

    pub(super) fn run_deferred(&mut self) -> Result<()> {
        let outer = self.guard;
        while let Some(index) = self.deferred.iter().position(|call| call.0 == self.event.directory) {
            let (_, guard, at, call) = self.deferred.remove(index);
            self.step(at)?;
            self.guard = guard;
            self.call_named(&call)?;
        }
        self.guard = outer;
        Ok(())
    }
}
