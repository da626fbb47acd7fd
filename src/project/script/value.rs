//! What a script's expressions come to.

use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    mem,
    rc::Rc,
};

use super::{Expr, MAX_NESTING, tree::drop_unless_deep};
use crate::{
    base::place::Place,
    project::flow::{Flag, UNKNOWN, Unknown, is_device_debug},
};

/// The most [weight](Value::weight) that one value is flattened to. A list can hold itself.
const MAX_FLATTENED: usize = 500_000;

#[derive(Clone, Debug)]
pub struct Value {
    pub kind: Kind,
    pub at: Place,
    /// Why it may be absent, or why it is wholly or partly unknown.
    pub unknown: Option<Rc<Unknown>>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Nothing,
    Unknown,
    Truth(bool),
    Number(i64),
    Text(String),
    List(Rc<Shared<Value>>),
    Map(Rc<Shared<(String, Value)>>),
    Object(Rc<Object>),
    Function(Expr),
}

/// Items that several variables may refer to, and change.
#[derive(Debug)]
pub struct Shared<T> {
    pub items: RefCell<Vec<T>>,
    /// The unknown that it was made under. A change under the same unknown is as sure as the thing itself.
    pub made_under: Option<Rc<Unknown>>,
}

impl<T> Shared<T> {
    pub fn new(items: Vec<T>, made_under: Option<Rc<Unknown>>) -> Self {
        Self { items: items.into(), made_under }
    }

    pub fn unknown_of_change(&self, now: &Option<Rc<Unknown>>) -> Option<Rc<Unknown>> {
        now.clone().filter(|_| *now != self.made_under)
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        drop_unless_deep(self.items.take());
    }
}

/// A call that the interpreter does not follow.
#[derive(Clone, Debug)]
pub struct Call {
    pub name: String,
    pub arguments: Vec<Value>,
    pub named: Vec<(String, Value)>,
    pub at: Place,
    /// Why it may not happen.
    pub unknown: Option<Rc<Unknown>>,
}

impl Call {
    pub fn named(&self, name: &str) -> Option<&Value> {
        self.named.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// The last part of its name: `new` for `cc::Build::new`, and `load` for `cpp_extension.load`.
    pub fn short_name(&self) -> &str {
        self.name.rsplit([':', '.']).next().unwrap_or_default()
    }

    pub fn text(&self, position: usize) -> Option<&str> {
        self.arguments.get(position)?.sure_text()
    }

    /// Why nothing can be said of what it returns.
    pub fn unknown_result(&self) -> Rc<Unknown> {
        Value::unknown(&self.name, &self.at).reason()
    }

    /// The words of all its positional arguments.
    pub fn flags(&self) -> Vec<Flag> {
        let flags = self.arguments.iter().flat_map(Value::flags);
        flags.map(|flag| Flag { unknown: flag.unknown.or_else(|| self.unknown.clone()), ..flag }).collect()
    }
}

/// The result of such a call, with the methods that were then called on it.
#[derive(Debug)]
pub struct Object {
    pub made_by: Call,
    pub calls: Shared<Call>,
}

impl Drop for Object {
    fn drop(&mut self) {
        drop_unless_deep((mem::take(&mut self.made_by.arguments), mem::take(&mut self.made_by.named)));
    }
}

impl Object {
    pub fn calls_of(&self, names: &[&str]) -> Vec<Call> {
        self.calls.items.borrow().iter().filter(|call| names.contains(&call.name.as_str())).cloned().collect()
    }

    pub fn flags_of(&self, names: &[&str]) -> Vec<Flag> {
        self.calls_of(names).iter().flat_map(Call::flags).collect()
    }
}

impl Value {
    pub fn new(kind: Kind, at: &Place) -> Self {
        Self { kind, at: at.clone(), unknown: None }
    }

    pub fn text(text: impl Into<String>, at: &Place) -> Self {
        Self::new(Kind::Text(text.into()), at)
    }

    /// Text, or nothing: what reading a setting gives.
    pub fn optional(text: Option<String>, at: &Place) -> Self {
        Self::new(text.map_or(Kind::Nothing, Kind::Text), at)
    }

    pub fn list(items: Vec<Value>, at: &Place) -> Self {
        Self::new(Kind::List(Shared::new(items, None).into()), at)
    }

    pub fn unknown(about: &str, at: &Place) -> Self {
        let unknown = Some(Rc::new(Unknown { about: format!("`{about}`"), at: at.clone() }));
        Self { kind: Kind::Unknown, at: at.clone(), unknown }
    }

    pub fn depending_on(self, unknown: &Option<Rc<Unknown>>) -> Self {
        Self { unknown: self.unknown.or_else(|| unknown.clone()), ..self }
    }

    /// What copying it and its items takes: one for each, and one for every 32 bytes of text.
    pub fn weight(&self) -> usize {
        let own = |value: &Value| 1 + if let Kind::Text(text) = &value.kind { text.len() / 32 } else { 0 };
        match &self.kind {
            Kind::List(list) => 1 + list.items.borrow().iter().map(own).sum::<usize>(),
            Kind::Map(map) => 1 + map.items.borrow().iter().map(|(_, value)| own(value)).sum::<usize>(),
            _ => own(self),
        }
    }

    /// Why nothing can be concluded from it.
    pub fn reason(&self) -> Rc<Unknown> {
        let about = if let Kind::Object(object) = &self.kind {
            format!("`{}`", object.made_by.name)
        } else {
            "this value".into()
        };
        self.unknown.clone().unwrap_or_else(|| Rc::new(Unknown { about, at: self.at.clone() }))
    }

    /// Something unknown that is worked out from this.
    pub fn derived(&self) -> Self {
        Self { kind: Kind::Unknown, at: self.at.clone(), unknown: Some(self.reason()) }
    }

    pub fn sure_text(&self) -> Option<&str> {
        if let (Kind::Text(text), None) = (&self.kind, &self.unknown) { Some(text) } else { None }
    }

    /// It as text, with [`UNKNOWN`] for what is not known.
    pub fn spelled(&self) -> String {
        match &self.kind {
            Kind::Text(text) => text.clone(),
            Kind::Truth(truth) => truth.to_string(),
            Kind::Number(number) => number.to_string(),
            _ => UNKNOWN.into(),
        }
    }

    pub fn truth(&self) -> Result<bool, Rc<Unknown>> {
        match &self.kind {
            _ if self.unknown.is_some() => Err(self.reason()),
            Kind::Nothing => Ok(false),
            Kind::Truth(truth) => Ok(*truth),
            Kind::Number(number) => Ok(*number != 0),
            Kind::Text(text) => Ok(!text.is_empty()),
            Kind::List(list) => {
                match list.items.borrow().iter().map(|item| item.unknown.clone()).min_by_key(Option::is_some) {
                    Some(Some(unknown)) => Err(unknown),
                    sure => Ok(sure.is_some()),
                }
            }
            _ => Err(self.reason()),
        }
    }

    /// The items of a list. Anything else is taken for one item.
    pub fn items(&self) -> Vec<Value> {
        match &self.kind {
            Kind::List(list) => {
                list.items.borrow().iter().map(|item| item.clone().depending_on(&self.unknown)).collect()
            }
            Kind::Nothing => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// Its items, with lists inside lists opened.
    pub fn leaves(&self) -> Vec<Value> {
        let (mut leaves, mut pending) = (Vec::new(), vec![(self.clone(), 0)]);
        let mut weight = 0;
        while weight <= MAX_FLATTENED {
            let Some((value, depth)) = pending.pop() else { return leaves };
            weight += value.weight();
            match value.kind {
                Kind::List(_) if depth < MAX_NESTING => {
                    pending.extend(value.items().into_iter().rev().map(|item| (item, depth + 1)))
                }
                Kind::Nothing => {}
                _ => leaves.push(value),
            }
        }
        vec![self.derived()]
    }

    pub fn flags(&self) -> Vec<Flag> {
        let flag = |leaf: Value| {
            let unknown = if matches!(leaf.kind, Kind::Text(_) | Kind::Number(_)) {
                leaf.unknown.clone()
            } else {
                Some(leaf.reason())
            };
            Flag { unknown, ..Flag::new(&leaf.spelled(), Some(leaf.at)) }
        };
        self.leaves().into_iter().map(flag).collect()
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        let Kind::Map(map) = &self.kind else { return None };
        map.items
            .borrow()
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value.clone().depending_on(&self.unknown))
    }

    /// A value that is this or the other, depending on something unknown.
    pub fn either(self, other: Value, unknown: Rc<Unknown>) -> Self {
        match (&self.kind, &other.kind) {
            (Kind::Text(one), Kind::Text(two)) if one == two => self.depending_on(&other.unknown),
            (Kind::Truth(one), Kind::Truth(two)) if one == two => self.depending_on(&other.unknown),
            (Kind::Nothing, Kind::Nothing) => self,
            (Kind::Object(one), Kind::Object(two)) if Rc::ptr_eq(one, two) => self,
            (Kind::List(one), Kind::List(two)) if Rc::ptr_eq(one, two) => self,
            (Kind::List(_), Kind::List(_) | Kind::Nothing) | (Kind::Nothing, Kind::List(_)) => {
                let (mut rest, unknown): (Vec<_>, _) = (other.items().into_iter().map(Some).collect(), Some(unknown));
                let mut positions: HashMap<String, VecDeque<usize>> = HashMap::new();
                for (position, item) in rest.iter().flatten().enumerate() {
                    positions.entry(item.spelled()).or_default().push_back(position);
                }
                let mut keep = |item: Value| {
                    let position = positions.get_mut(&item.spelled()).and_then(VecDeque::pop_front);
                    let counterpart = position.and_then(|position| rest[position].take());
                    item.depending_on(counterpart.as_ref().map_or(&unknown, |counterpart| &counterpart.unknown))
                };
                let mut items: Vec<_> = self.items().into_iter().map(&mut keep).collect();
                items.extend(rest.into_iter().flatten().map(|item| item.depending_on(&unknown)));
                Self::list(items, &self.at)
            }
            (Kind::Map(one), Kind::Map(two)) => {
                let mut keys: Vec<_> =
                    one.items.borrow().iter().chain(&*two.items.borrow()).map(|(key, _)| key.clone()).collect();
                keys.sort();
                keys.dedup();
                let side = |map: &Value, key: &str| map.get(key).unwrap_or_else(|| Self::new(Kind::Nothing, &map.at));
                // A map inside a map is not merged, since it could be the same map.
                let merged = |key: String| match (side(&self, &key), side(&other, &key)) {
                    (inner @ Value { kind: Kind::Map(_), .. }, _) => (key, inner.derived()),
                    (one, two) => (key, one.either(two, unknown.clone())),
                };
                Self::new(Kind::Map(Shared::new(keys.into_iter().map(merged).collect(), None).into()), &self.at)
            }
            // What they start with alike is known, so a choice between `-O2` and `-O3` is not taken for a possible -G.
            (Kind::Text(one), Kind::Text(two)) if !is_device_debug(one) && !is_device_debug(two) => {
                let alike = one.chars().zip(two.chars()).take_while(|(one, two)| one == two).map(|(c, _)| c);
                Self { kind: Kind::Text(alike.chain([UNKNOWN]).collect()), unknown: Some(unknown), ..self }
            }
            _ => Self { kind: Kind::Unknown, unknown: Some(unknown), ..self },
        }
    }
}
