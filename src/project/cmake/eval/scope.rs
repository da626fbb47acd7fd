//! Variables, their scopes and the cache.

use std::{path::Path, rc::Rc};

use super::Evaluator;
use crate::project::cmake::{
    language::{guard::Guard, value::Value},
    model::{Holder, Move, Variable, Variables, debug_flag_origins},
    setup::BUILD_TYPE,
};

pub struct Scope {
    /// A folder's scope has all its variables. Any other has only those that it changed.
    variables: Variables,
    directory: Option<usize>,
    /// When the scope exists at all.
    guard: Guard,
}

impl Scope {
    pub fn of_directory(index: usize, variables: Variables, guard: Guard) -> Self {
        Self { variables, directory: Some(index), guard }
    }

    pub fn local(guard: Guard) -> Self {
        Self { variables: Variables::new(), directory: None, guard }
    }
}

impl Evaluator<'_> {
    /// The scopes that the one at `level` sees, innermost first.
    fn chain(&self, level: usize) -> impl DoubleEndedIterator<Item = &Scope> {
        let outermost = self.scopes[..level].iter().rposition(|scope| scope.directory.is_some()).unwrap_or_default();
        self.scopes[outermost..level].iter().rev()
    }

    pub(super) fn visible_variables(&self) -> Variables {
        let mut scopes = self.chain(self.scopes.len()).rev();
        let mut variables = scopes.next().map(|scope| scope.variables.clone()).unwrap_or_default();
        scopes.for_each(|scope| variables.extend(scope.variables.clone()));
        variables
    }

    fn binding(&self, level: usize, name: &str) -> Option<&Rc<Variable>> {
        self.chain(level).find_map(|scope| scope.variables.get(name))
    }

    /// When a variable is defined outside the cache.
    pub(super) fn is_bound(&self, name: &str) -> Guard {
        self.binding(self.scopes.len(), name).map_or(Guard::NEVER, |variable| variable.defined.given(self.guard))
    }

    pub(super) fn cached(&self, name: &str) -> Variable {
        self.model.cache.get(name).map_or_else(Variable::undefined, |entry| self.as_seen_here(entry))
    }

    fn as_seen_here(&self, variable: &Variable) -> Variable {
        Variable { value: variable.value.given(self.guard), defined: variable.defined.given(self.guard) }
    }

    pub(super) fn variable(&mut self, name: &str) -> Variable {
        let variable = match self.binding(self.scopes.len(), name) {
            Some(bound) if bound.defined == Guard::ALWAYS => self.as_seen_here(bound),
            Some(bound) => self.as_seen_here(&bound.or(self.model.cache.get(name).map(|entry| &**entry))),
            None if self.model.cache.contains_key(name) => self.cached(name),
            None => self.supplied_variable(name).map_or_else(Variable::undefined, |made| self.as_seen_here(&made)),
        };
        self.expanded += variable.value.size();
        variable
    }

    pub(super) fn value(&mut self, name: &str) -> Value {
        self.variable(name).value
    }

    pub(super) fn set(&mut self, name: &str, value: &Value) {
        self.bind(self.scopes.len(), name, Some(value));
    }

    pub(super) fn set_text(&mut self, name: &str, text: &str) {
        self.set(name, &text.into());
    }

    pub(super) fn set_path(&mut self, name: &str, path: &Path) {
        self.set_text(name, &path.to_string_lossy());
    }

    /// Sets a variable, or with no value unsets it, and follows what that does to `-G`.
    pub(super) fn assign(&mut self, name: &str, value: Option<&Value>) {
        self.assign_at(self.scopes.len(), name, value);
    }

    pub(super) fn assign_in_parent(&mut self, name: &str, value: Option<&Value>) {
        let level = self.scopes.len();
        if level > 1 {
            // The scope at hand goes on seeing the old value.
            let own = self.binding(level, name).cloned().unwrap_or_else(|| Variable::undefined().into());
            self.scopes[level - 1].variables.insert(name.into(), own);
            self.assign_at(level - 1, name, value);
        }
    }

    fn assign_at(&mut self, level: usize, name: &str, value: Option<&Value>) {
        let old = self.binding(level, name).or(self.model.cache.get(name)).cloned();
        let (scope, empty) = (self.scopes[level - 1].directory, Value::default());
        let holder = || Holder::Variable { name: name.into(), scope };
        self.follow(holder, old.as_ref().map_or(&empty, |old| &old.value), value.unwrap_or(&empty));
        self.note_write(name);
        self.bind(level, name, value);
    }

    pub(super) fn bind(&mut self, level: usize, name: &str, value: Option<&Value>) {
        let guard = self.guard.given(self.scopes[level - 1].guard);
        let variable = changed(self.binding(level, name), value, guard);
        self.scopes[level - 1].variables.insert(name.into(), variable.into());
    }

    pub(super) fn store_in_cache(&mut self, name: &str, value: &Value, guard: Guard) {
        let entry = changed(self.model.cache.get(name), Some(value), guard);
        self.model.cache.insert(name.into(), entry.into());
    }

    pub(super) fn remove_from_cache(&mut self, name: &str) {
        let entry = changed(self.model.cache.get(name), None, self.guard);
        self.model.cache.insert(name.into(), entry.into());
    }

    /// Gives a cache entry this value where it has none yet.
    pub(super) fn cache_default(&mut self, name: &str, value: &Value) {
        self.store_in_cache(name, value, self.guard & !self.cached(name).defined);
    }

    pub(super) fn note_write(&mut self, name: &str) {
        if name == BUILD_TYPE || ["CUDA", "NVCC", "COMPILE_", "INTERPROCEDURAL"].iter().any(|part| name.contains(part))
        {
            self.model.writes.push((name.into(), self.event));
        }
    }

    /// Records each `-G` that a change brings in, or that none is left.
    pub(super) fn follow(&mut self, holder: impl Fn() -> Holder, old: &Value, new: &Value) {
        let (before, after) = (debug_flag_origins(&old.given(self.guard)), debug_flag_origins(new));
        let dropped = after.is_empty();
        let words = if dropped { before } else { after.into_iter().filter(|word| !before.contains(word)).collect() };
        let event = self.event;
        self.model.moves.extend(words.into_iter().map(|word| Move { word, holder: holder(), event, dropped }));
    }
}

fn changed(old: Option<&Rc<Variable>>, value: Option<&Value>, guard: Guard) -> Variable {
    let (undefined, empty) = (Variable::undefined(), Value::default());
    let old = old.map_or(&undefined, |old| old);
    let defined = guard.choose(value.is_some().into(), old.defined);
    Variable { value: old.value.replaced(value.unwrap_or(&empty), guard), defined }
}
