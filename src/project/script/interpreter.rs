//! Following a script's statements.

use std::{collections::HashMap, mem, rc::Rc};

use anyhow::{Result, bail, ensure};

use super::{Binding, Call, Expr, Kind, MAX_NESTING, Node, Object, Value, library, value::Shared};
use crate::{
    base::{files::WildcardMeter, place::Place},
    facts::unit::{Cause, CauseKind},
    project::flow::{Flag, Unknown},
};

/// How much work a script may ask for: the [weight](Value::weight) of each expression's value, summed.
const MAX_WORK: usize = 5_000_000;

/// What a build system gives to its scripts.
pub trait Host {
    /// The value of a function that it provides, if this is one.
    fn call(&mut self, call: &Call) -> Result<Option<Value>>;
}

/// What a script did.
#[derive(Default)]
pub struct Effects {
    /// The objects that it made, in order.
    pub objects: Vec<Rc<Object>>,
    /// Each assignment that replaced flags which held `-G`.
    pub strays: Vec<Cause>,
}

pub fn run(script: &Expr, host: &mut dyn Host) -> Result<Effects> {
    let scopes = vec![HashMap::new()];
    let mut interpreter = Interpreter {
        host,
        scopes,
        outcome: Effects::default(),
        unknown: None,
        exit: Exit::default(),
        running: Vec::new(),
        depth: 0,
        work: 0,
        wildcards: WildcardMeter::default(),
    };
    interpreter.evaluate(script)?;
    Ok(interpreter.outcome)
}

struct Variable {
    value: Value,
    made_under: Option<Rc<Unknown>>,
}

/// How the function that is being followed ends.
#[derive(Default)]
struct Exit {
    /// The unknown that it was called under.
    called_under: Option<Rc<Unknown>>,
    /// What it may have returned so far, and on what that depends.
    maybe: Option<(Value, Rc<Unknown>)>,
    /// What the branch that is being followed has returned.
    value: Option<Value>,
    skips: bool,
}

struct Interpreter<'a> {
    host: &'a mut dyn Host,
    scopes: Vec<HashMap<String, Variable>>,
    outcome: Effects,
    /// The unknown condition that the code being followed is under.
    unknown: Option<Rc<Unknown>>,
    exit: Exit,
    /// Where the functions that are being followed are defined.
    running: Vec<Place>,
    depth: usize,
    work: usize,
    wildcards: WildcardMeter,
}

impl Interpreter<'_> {
    fn evaluate(&mut self, expression: &Expr) -> Result<Value> {
        let at = &expression.at;
        ensure!(self.depth < MAX_NESTING, "{at}: this calls itself, or nests over {MAX_NESTING} deep");
        self.depth += 1;
        let value = self.node(expression)?;
        self.depth -= 1;
        self.spend(value.weight(), at)?;
        Ok(value)
    }

    fn spend(&mut self, work: usize, at: &Place) -> Result<()> {
        self.work = self.work.saturating_add(work);
        ensure!(self.work <= MAX_WORK, "{at}: the script takes over {MAX_WORK} steps");
        self.wildcards.excess().map_or(Ok(()), |excess| bail!("{at}: {excess}"))
    }

    fn evaluate_all(&mut self, expressions: &[Expr]) -> Result<Vec<Value>> {
        expressions.iter().map(|expression| self.evaluate(expression)).collect()
    }

    fn node(&mut self, expression: &Expr) -> Result<Value> {
        let at = &expression.at;
        let kind = match &*expression.node {
            Node::Nothing => Kind::Nothing,
            Node::Truth(truth) => Kind::Truth(*truth),
            Node::Number(number) => Kind::Number(*number),
            Node::Text(text) => Kind::Text(text.clone()),
            Node::Function { .. } => Kind::Function(expression.clone()),
            Node::List(items) => Kind::List(Shared::new(self.evaluate_all(items)?, self.unknown.clone()).into()),
            Node::Map(entries) => self.map(entries)?,
            Node::Name(name) => return Ok(self.variable(name).unwrap_or_else(|| Value::unknown(name, at))),
            Node::Opaque(inside) => {
                let result = Value::unknown("this code", at);
                return self.perhaps(result.reason(), |this| this.sequence(inside, at)).and(Ok(result));
            }
            Node::Call { receiver, name, arguments, named } => {
                return self.call(receiver.as_ref(), name, arguments, named, at);
            }
            Node::If { condition, then, otherwise } => return self.choose(condition, then, otherwise),
            Node::Each { name, list, body } => return self.each(name, list, body),
            Node::Sequence(statements) => return self.sequence(statements, at),
            Node::Scope(inside) => return self.scoped(Vec::new(), inside),
            Node::Assign(binding, name, value) => {
                let value = self.evaluate(value)?;
                let old = self.variable(name);
                self.spend(old.iter().flat_map(Value::leaves).map(|leaf| leaf.weight()).sum::<usize>() / 8, at)?;
                self.note_replacement(old, &value, at);
                self.assign(*binding, name, value);
                Kind::Nothing
            }
            Node::Return(value) => {
                self.exit.value = Some(self.evaluate(value)?);
                Kind::Nothing
            }
            Node::Skip => {
                self.exit.skips = true;
                Kind::Nothing
            }
        };
        Ok(Value::new(kind, at))
    }

    fn map(&mut self, entries: &[(Expr, Expr)]) -> Result<Kind> {
        let entry = |(key, value): &(Expr, Expr)| Ok((self.evaluate(key)?.spelled(), self.evaluate(value)?));
        let entries = entries.iter().map(entry).collect::<Result<_>>()?;
        Ok(Kind::Map(Shared::new(entries, self.unknown.clone()).into()))
    }

    fn variable(&self, name: &str) -> Option<Value> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name)).map(|variable| variable.value.clone())
    }

    fn assign(&mut self, binding: Binding, name: &str, value: Value) {
        let nearest = self.scopes.iter().rposition(|scope| scope.contains_key(name));
        let depth = nearest.filter(|_| binding == Binding::Nearest).unwrap_or(self.scopes.len() - 1);
        let old = self.scopes[depth].remove(name).filter(|_| binding != Binding::Fresh);
        let variable = match (old, &self.unknown) {
            (Some(old), Some(unknown)) if old.made_under != self.unknown => {
                Variable { value: old.value.either(value, unknown.clone()), ..old }
            }
            _ => Variable { value, made_under: self.unknown.clone() },
        };
        self.scopes[depth].insert(name.into(), variable);
    }

    fn note_replacement(&mut self, old: Option<Value>, new: &Value, at: &Place) {
        let asked = |value: &Value| value.flags().into_iter().find(Flag::asks_for_device_debug);
        if let Some(lost) = old.as_ref().and_then(asked).filter(|_| self.unknown.is_none() && asked(new).is_none()) {
            let stray = Cause { kind: CauseKind::Overwritten, at: Some(at.clone()), with: lost.at, ..Cause::default() };
            self.outcome.strays.push(stray);
        }
    }

    fn sequence(&mut self, statements: &[Expr], at: &Place) -> Result<Value> {
        let mut last = Value::new(Kind::Nothing, at);
        for statement in statements {
            if self.exit.value.is_some() || self.exit.skips {
                break;
            }
            last = self.evaluate(statement)?;
        }
        Ok(last)
    }

    fn scoped(&mut self, variables: Vec<(String, Value)>, body: &Expr) -> Result<Value> {
        let variable = |(name, value)| (name, Variable { value, made_under: self.unknown.clone() });
        self.scopes.push(variables.into_iter().map(variable).collect());
        let value = self.evaluate(body);
        self.scopes.pop();
        value
    }

    /// Follows code that may not run. If it returns, so may all that comes after it not run.
    fn perhaps(&mut self, reason: Rc<Unknown>, work: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        // Each branch has an unknown of its own, so that what one makes is not sure in the other.
        let own = || Some(Rc::new(Unknown { about: reason.about.clone(), at: reason.at.clone() }));
        let outer = mem::replace(&mut self.unknown, own());
        let value = work(self)?;
        self.exit.skips = false;
        self.unknown = outer;
        if let Some(returned) = self.exit.value.take() {
            self.exit.maybe = Some((self.exit.or_earlier(returned), reason.clone()));
            self.unknown = own();
        }
        Ok(value)
    }

    fn choose(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Result<Value> {
        match self.evaluate(condition)?.truth() {
            Ok(holds) => self.evaluate(if holds { then } else { otherwise }),
            Err(unknown) => {
                let one = self.perhaps(unknown.clone(), |this| this.evaluate(then))?;
                let other = self.perhaps(unknown.clone(), |this| this.evaluate(otherwise))?;
                Ok(one.either(other, unknown))
            }
        }
    }

    fn each(&mut self, name: &str, list: &Expr, body: &Expr) -> Result<Value> {
        let list = self.evaluate(list)?;
        self.for_items(&list, |this, item| {
            this.assign(Binding::Fresh, name, item);
            this.evaluate(body)
        })
    }

    /// The list of what `work` gives for each item. What is no list is taken to hold one unknown item, perhaps.
    fn for_items(&mut self, list: &Value, mut work: impl FnMut(&mut Self, Value) -> Result<Value>) -> Result<Value> {
        let mut results = Vec::new();
        for item in if matches!(list.kind, Kind::List(_) | Kind::Nothing) { list.items() } else { vec![list.derived()] }
        {
            let result = match item.unknown.clone() {
                Some(unknown) => self.perhaps(unknown.clone(), |this| work(this, item))?.depending_on(&Some(unknown)),
                None => work(self, item)?,
            };
            results.extend((!matches!(result.kind, Kind::Nothing)).then_some(result));
            self.exit.skips = false;
            if self.exit.value.is_some() {
                break;
            }
        }
        Ok(Value::list(results, &list.at))
    }

    fn call(
        &mut self,
        receiver: Option<&Expr>,
        name: &str,
        arguments: &[Expr],
        named: &[(String, Expr)],
        at: &Place,
    ) -> Result<Value> {
        let receiver = receiver.map(|receiver| self.evaluate(receiver)).transpose()?;
        if let (Some(left), "&&" | "||", [right]) = (&receiver, name, arguments) {
            return self.logical(left, name == "||", right);
        }
        let arguments = self.evaluate_all(arguments)?;
        let mut call =
            Call { name: name.into(), arguments, named: Vec::new(), at: at.clone(), unknown: self.unknown.clone() };
        for (key, value) in named {
            match self.evaluate(value)? {
                Value { kind: Kind::Map(map), .. } if key == "**" => {
                    call.named.extend(map.items.borrow().iter().cloned())
                }
                value => call.named.push((key.clone(), value)),
            }
        }
        match receiver {
            Some(receiver) => self.method(receiver, call),
            None => self.function(call),
        }
    }

    fn logical(&mut self, left: &Value, settles_on: bool, right: &Expr) -> Result<Value> {
        match left.truth() {
            Ok(holds) if holds == settles_on => Ok(left.clone()),
            Ok(_) => self.evaluate(right),
            Err(_) => {
                let right = self.evaluate(right)?;
                let settles = matches!(right.kind, Kind::Truth(_)) && right.truth() == Ok(settles_on);
                Ok(if settles { right } else { left.derived() })
            }
        }
    }

    fn function(&mut self, call: Call) -> Result<Value> {
        if let Some(function) = self.variable(&call.name).filter(|value| matches!(value.kind, Kind::Function(_))) {
            return self.apply(&function, call.arguments, &call.named);
        }
        match self.host.call(&call)? {
            // A host answers with a function to have code run in the caller's scope.
            Some(Value { kind: Kind::Function(code), .. }) => self.evaluate(&code),
            Some(value) => Ok(value),
            None => Ok(self.keep(call, Vec::new())),
        }
    }

    fn keep(&mut self, made_by: Call, calls: Vec<Call>) -> Value {
        let at = made_by.at.clone();
        let object = Rc::new(Object { made_by, calls: Shared::new(calls, self.unknown.clone()) });
        self.outcome.objects.push(object.clone());
        Value::new(Kind::Object(object), &at)
    }

    fn apply(&mut self, function: &Value, arguments: Vec<Value>, named: &[(String, Value)]) -> Result<Value> {
        let Kind::Function(code) = &function.kind else { return Ok(function.derived()) };
        let Node::Function { parameters, body } = &*code.node else { return Ok(function.derived()) };
        // Where an unknown condition decides whether a function calls itself, one round stands for all.
        if self.unknown.is_some() && self.running.contains(&code.at) {
            return Ok(Value::unknown("a function that calls itself", &code.at));
        }
        let (mut variables, mut arguments) = (Vec::new(), arguments.into_iter());
        for (name, default) in parameters {
            let given =
                arguments.next().or_else(|| named.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone()));
            variables.push((name.clone(), given.map_or_else(|| self.evaluate(default), Ok)?));
        }
        let outer = mem::replace(&mut self.exit, Exit { called_under: self.unknown.clone(), ..Exit::default() });
        self.running.push(code.at.clone());
        let last = self.scoped(variables, body)?;
        self.running.pop();
        let mut exit = mem::replace(&mut self.exit, outer);
        self.unknown = exit.called_under.take();
        let returned = exit.value.take().unwrap_or(last);
        Ok(exit.or_earlier(returned))
    }

    fn method(&mut self, receiver: Value, mut call: Call) -> Result<Value> {
        if let ("[]=", [key, new]) = (call.name.as_str(), &call.arguments[..]) {
            self.note_replacement(receiver.get(&key.spelled()), new, &call.at);
        }
        self.spend(library::cost(&receiver, &call), &call.at)?;
        if let Some(value) = library::method(&receiver, &call, &self.unknown) {
            return Ok(value);
        }
        if let Kind::Object(object) = &receiver.kind {
            if call.name == "clone" {
                let calls = object.calls.items.borrow().clone();
                self.spend(
                    calls.iter().flat_map(|call| &call.arguments).map(Value::weight).sum::<usize>() + calls.len(),
                    &call.at,
                )?;
                return Ok(self.keep(object.made_by.clone(), calls));
            }
            call.unknown = object.calls.unknown_of_change(&self.unknown);
            object.calls.items.borrow_mut().push(call);
            return Ok(receiver);
        }
        if let Some(own) = self.variable(&call.name).filter(|_| matches!(receiver.kind, Kind::Map(_))) {
            return self.apply(&own, [vec![receiver], call.arguments].concat(), &call.named);
        }
        let on_item = |this: &mut Self, function, item| this.apply(function, vec![item], &[]);
        match (&receiver.kind, call.name.as_str(), &call.arguments[..]) {
            (Kind::List(_), "map" | "flat_map", [function]) | (_, "for_each", [function]) => {
                self.for_items(&receiver, |this, item| on_item(this, function, item))
            }
            (Kind::Nothing, "map" | "and_then" | "filter", _) => Ok(receiver),
            (Kind::Nothing, "is_ok_and" | "is_some_and", _) => Ok(Value::new(Kind::Truth(false), &call.at)),
            (Kind::Nothing, "map_or", [fallback, _]) => Ok(fallback.clone()),
            (Kind::Nothing, "unwrap_or_else" | "or_else", [function]) => on_item(self, function, receiver.clone()),
            (_, "unwrap_or_else" | "or_else", _) => Ok(receiver),
            (
                Kind::Text(_) | Kind::Truth(_),
                "map" | "and_then" | "is_ok_and" | "is_some_and" | "map_or",
                [.., function],
            ) => on_item(self, function, receiver.clone()),
            (Kind::Unknown, ..) => Ok(receiver),
            _ => {
                call.arguments.insert(0, receiver);
                call.name.insert(0, '.');
                Ok(self.host.call(&call)?.unwrap_or_else(|| Value::unknown(&call.name, &call.at)))
            }
        }
    }
}

impl Exit {
    fn or_earlier(&mut self, returned: Value) -> Value {
        match self.maybe.take() {
            Some((earlier, unknown)) => earlier.either(returned, unknown),
            None => returned,
        }
    }
}
