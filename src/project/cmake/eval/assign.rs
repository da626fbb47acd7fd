//! The commands that set variables and cache entries.

use anyhow::Result;

use super::{Arguments, Evaluator};
use crate::project::cmake::{
    language::{guard::Guard, value::Value},
    model::{Holder, Switch},
};

impl Evaluator<'_> {
    pub(super) fn set_command(&mut self, arguments: Arguments) {
        let (name, values) = (arguments.word(0), arguments.from(1));
        let cache = values.iter().rposition(|value| value.text() == "CACHE");
        let is_forced = arguments.last() == "FORCE";
        if let Some(variable) = name.strip_prefix("ENV{").and_then(|rest| rest.strip_suffix('}')) {
            let old = self.environment_variable(variable).unwrap_or_default();
            self.environment.insert(variable.into(), old.replaced(&arguments.value(1), self.guard));
        } else if let Some(entry) = name.strip_prefix("CACHE{").and_then(|rest| rest.strip_suffix('}')) {
            self.set_cache(entry, &Value::join(arguments.section("VALUE", &[]), ";"), arguments.has("FORCE"));
        } else if let Some(at) = cache.filter(|at| at + 3 + usize::from(is_forced) == values.len()) {
            let is_internal = values[at + 1].text() == "INTERNAL";
            if !is_internal && !is_forced {
                self.declare_switch(name);
                let help = values[at + 2].text().split(|c: char| !c.is_alphanumeric());
                if values[at + 1].text() == "STRING"
                    && ["backend", "device", "gpu", "accel", "target", "platform"]
                        .iter()
                        .any(|word| name.to_lowercase().contains(word))
                {
                    help.for_each(|word| self.offer_value(name, word));
                }
            }
            self.set_cache(name, &Value::join(&values[..at], ";"), is_forced || is_internal);
        } else if let [values @ .., last] = values
            && last.text() == "PARENT_SCOPE"
        {
            self.assign_in_parent(name, (!values.is_empty()).then(|| Value::join(values, ";")).as_ref());
        } else {
            self.assign(name, (!values.is_empty()).then(|| Value::join(values, ";")).as_ref());
        }
    }

    pub(super) fn set_cache(&mut self, name: &str, value: &Value, is_forced: bool) {
        let old = self.cached(name);
        // A build folder's cache holds the default that this line gave it, and the line is the better origin.
        let is_own_default = old.value.known().is_some() && old.value.known() == value.known();
        let takes_effect = if is_forced || is_own_default { Guard::ALWAYS } else { !old.defined };
        let unbinds = (is_forced || old.defined != Guard::ALWAYS) && !self.policy_is_new("CMP0126", "3.21");
        if takes_effect.is_possible() && (unbinds || !self.is_bound(name).is_possible()) {
            self.follow(|| Holder::Variable { name: name.into(), scope: Some(0) }, &old.value, value);
            self.note_write(name);
        } else {
            self.follow(|| Holder::IgnoredDefault { name: name.into() }, &Value::default(), value);
        }
        self.store_in_cache(name, value, self.guard & takes_effect);
        if unbinds && self.is_bound(name).is_possible() {
            self.bind(self.scopes.len(), name, None);
        }
    }

    pub(super) fn unset_command(&mut self, arguments: Arguments) {
        match (arguments.word(0), arguments.word(1)) {
            (name, "CACHE") => self.remove_from_cache(name),
            (name, "PARENT_SCOPE") => self.assign_in_parent(name, None),
            _ => self.set_command(Arguments(&[arguments.value(0)])),
        }
    }

    fn declare_switch(&mut self, name: &str) {
        if self.model.switches.get(name).is_none_or(|switch| !switch.declared) {
            self.model.switches.insert(name.into(), Switch { at: self.event.at, declared: true });
        }
    }

    pub(super) fn option(&mut self, arguments: Arguments) {
        let name = arguments.word(0);
        self.declare_switch(name);
        if self.is_bound(name) == Guard::ALWAYS && self.policy_is_new("CMP0077", "3.13") {
            return;
        }
        let is_new = !self.cached(name).defined.is_possible();
        let default = self.test(&arguments.value(2), "true", |_, default| {
            Some(["1", "ON", "YES", "TRUE", "Y"].contains(&default.known()?.to_ascii_uppercase().as_str()).into())
        });
        self.cache_default(name, &Value::either(default, &"ON".into(), &"OFF".into()));
        if is_new && self.is_bound(name).is_possible() && !self.policy_is_new("CMP0077", "3.13") {
            self.bind(self.scopes.len(), name, None);
        }
    }

    pub(super) fn dependent_option(&mut self, arguments: Arguments) -> Result<()> {
        let conditions = arguments.value(3).items();
        let available = conditions.iter().fold(Guard::ALWAYS, |all, condition| all & self.condition_in(condition));
        let outer = self.guard;
        self.declare_switch(arguments.word(0));
        self.guard = outer & available;
        self.option(arguments);
        self.guard = outer & !available;
        self.set(arguments.word(0), &arguments.value(4));
        self.guard = outer;
        Ok(())
    }

    pub(super) fn separate_arguments(&mut self, arguments: Arguments) {
        let text = match arguments.0 {
            [name] => self.value(name.text()),
            _ => arguments.0.get(2..).and_then(<[Value]>::last).cloned().unwrap_or_default(),
        };
        self.assign(arguments.word(0), Some(&Value::join(&text.words(), ";")));
    }

    pub(super) fn parse_arguments(&mut self, arguments: Arguments) {
        let (specification, given) = if arguments.word(0) == "PARSE_ARGV" {
            let count = self.value("ARGC").text().parse().ok();
            let first = arguments.word(1).parse().unwrap_or_default();
            let given = match count {
                Some(count) => (first..count).map(|at: usize| self.value(&format!("ARGV{at}"))).collect(),
                None => self.value("ARGV").items().into_iter().skip(first).collect(),
            };
            (Arguments(arguments.from(2)), given)
        } else {
            (arguments, arguments.from(4).iter().flat_map(Value::items).collect::<Vec<_>>())
        };
        let [switches, singles, lists] = [1, 2, 3].map(|at| specification.value(at).items());
        let keywords: Vec<_> = [&switches, &singles, &lists].into_iter().flatten().map(Value::text).collect();
        let prefix = specification.word(0);
        let mut unparsed = Arguments(&given).until(0, &keywords).to_vec();
        for (index, keyword) in keywords.iter().enumerate() {
            let (mut present, mut values) = (Guard::NEVER, Vec::new());
            for (at, word) in given.iter().enumerate().filter(|(_, word)| word.text() == *keyword) {
                let following = Arguments(&given).until(at + 1, &keywords);
                let most = if index < switches.len() {
                    0
                } else if index < switches.len() + singles.len() {
                    1
                } else {
                    usize::MAX
                };
                let (taken, left) = following.split_at(most.min(following.len()));
                if most == 1 {
                    values.clear();
                }
                values.extend_from_slice(taken);
                unparsed.extend_from_slice(left);
                present = present | word.exists();
            }
            if index < switches.len() {
                values.push(Value::either(present, &"TRUE".into(), &"FALSE".into()));
            }
            self.bind_list(&format!("{prefix}_{keyword}"), &values);
        }
        self.bind_list(&format!("{prefix}_UNPARSED_ARGUMENTS"), &unparsed);
    }

    fn bind_list(&mut self, name: &str, items: &[Value]) {
        self.bind(self.scopes.len(), name, (!items.is_empty()).then(|| Value::join(items, ";")).as_ref());
    }
}
