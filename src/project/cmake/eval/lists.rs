//! `list`.

use anyhow::Result;

use super::{Arguments, Evaluator};
use crate::project::cmake::language::{
    guard::Guard,
    value::{Hole, Value},
};

/// The position that an index means, which counts from the end if it is negative.
fn position(index: &Value, length: usize) -> Option<usize> {
    let index: isize = index.known()?.trim().parse().ok()?;
    if index < 0 { length.checked_add_signed(index) } else { Some(index.unsigned_abs()).filter(|&at| at <= length) }
}

impl Evaluator<'_> {
    pub(super) fn list(&mut self, arguments: Arguments) -> Result<()> {
        let (mode, name, rest) = (arguments.word(0), arguments.word(1), arguments.from(2));
        let list = if matches!(mode, "JOIN" | "GET") { self.read(name) } else { self.value(name) };
        let items = || list.all_items();
        let (output, result) = match mode {
            "APPEND" | "PREPEND" if rest.is_empty() => return Ok(()),
            "APPEND" => (name, list.extended(rest)),
            "PREPEND" => (name, Value::join(rest.iter().chain(Some(&list).filter(|list| !list.is_empty())), ";")),
            "JOIN" => (arguments.word(3), Value::join(&items(), arguments.word(2))),
            "REMOVE_ITEM" | "REMOVE_DUPLICATES" | "FILTER" | "SORT" | "REVERSE" if list.is_empty() => return Ok(()),
            "REMOVE_ITEM" => (name, self.kept(items(), |this, item| !this.is_among(item, rest))),
            "REMOVE_DUPLICATES" => {
                let mut seen = std::collections::HashMap::new();
                let is_first = |_: &mut Self, item: &Value| {
                    let before = seen.entry(item.text().to_owned()).or_insert(Guard::NEVER);
                    !std::mem::replace(before, *before | if item.is_empty() { Guard::ALWAYS } else { item.exists() })
                };
                (name, self.kept(items(), is_first))
            }
            "FILTER" => (
                name,
                self.kept(items(), |this, item| {
                    let matches = this.item_matches(arguments.word(4), item);
                    if arguments.word(2) == "INCLUDE" { matches } else { !matches }
                }),
            ),
            "SORT" | "REVERSE" => {
                let mut items = items();
                if mode == "SORT" {
                    items.sort_by(|a, b| a.text().cmp(b.text()));
                }
                if mode == "REVERSE" || arguments.has("DESCENDING") {
                    items.reverse();
                }
                (name, Value::join(&items, ";"))
            }
            "TRANSFORM" => {
                (arguments.after("OUTPUT_VARIABLE").map_or(name, Value::text), self.transformed(&list, Arguments(rest)))
            }
            _ => {
                return self.for_each_case(std::slice::from_ref(&list), 1, |this, list| {
                    this.list_by_position(&Arguments(list).value(0), arguments);
                    Ok(())
                });
            }
        };
        self.assign(output, Some(&result));
        Ok(())
    }

    fn kept(&mut self, items: Vec<Value>, mut keep: impl FnMut(&mut Self, &Value) -> Guard) -> Value {
        let narrowed = items.iter().filter_map(|item| {
            let guard = keep(self, item);
            let kept = item.under(guard);
            (guard.is_possible() && kept.is_empty() == item.is_empty()).then_some(kept)
        });
        Value::join(&narrowed.collect::<Vec<_>>(), ";")
    }

    fn item_matches(&mut self, pattern: &str, item: &Value) -> Guard {
        let regex = self.patterns.get(pattern);
        self.test(item, &format!("matches {pattern}"), |_, item| Some(regex.as_ref()?.is_match(item.known()?).into()))
    }

    fn transformed(&mut self, list: &Value, arguments: Arguments) -> Value {
        let (items, mut changed) = (list.all_items(), Vec::new());
        for (at, item) in items.iter().enumerate() {
            let new = match arguments.word(0) {
                _ if arguments.has("FOR") => return self.unknown_from(&[list.clone(), arguments.value(1)]),
                "APPEND" => Value::join([item, &arguments.value(1).under(item.exists())], ""),
                "PREPEND" => Value::join([&arguments.value(1).under(item.exists()), item], ""),
                "TOUPPER" => item.mapped(str::to_ascii_uppercase),
                "TOLOWER" => item.mapped(str::to_ascii_lowercase),
                "STRIP" => item.trimmed(),
                "REPLACE" => self.replace_matches(arguments.word(1), &arguments.value(2), item),
                _ => self.unknown_from(std::slice::from_ref(item)),
            };
            let chosen = match (arguments.after("REGEX"), arguments.section("AT", &["OUTPUT_VARIABLE"])) {
                (Some(pattern), _) => self.item_matches(pattern.text(), item),
                (None, []) => Guard::ALWAYS,
                (None, indexes) => indexes.iter().any(|index| position(index, items.len()) == Some(at)).into(),
            };
            changed.push(item.replaced(&new, chosen));
        }
        Value::join(&changed, ";")
    }

    /// The modes that count items, and so need to know how many there are.
    fn list_by_position(&mut self, list: &Value, arguments: Arguments) {
        let (mode, name, rest) = (arguments.word(0), arguments.word(1), arguments.from(2));
        let mut items = list.all_items();
        let length = items.len();
        // An item that is one hole may be any number of items.
        let is_countable = list.is_settled()
            && !items.iter().any(|item| item.text().chars().all(|c| Hole::of(c).is_some()) && !item.is_empty());
        let number = |number: isize| Value::from(number.to_string().as_str());
        let (output, result) = match mode {
            "LENGTH" => (arguments.last(), is_countable.then(|| number(length as isize))),
            "FIND" => {
                let found = items.iter().position(|item| item.text() == arguments.word(2));
                let is_known =
                    list.is_settled() && (found.is_some() || list.known().and(arguments.value(2).known()).is_some());
                (arguments.last(), is_known.then(|| number(found.map_or(-1, |at| at as isize))))
            }
            "GET" => {
                let indexes = rest.split_last().map_or(&[][..], |(_, indexes)| indexes);
                let picked: Option<Vec<_>> = indexes.iter().map(|index| items.get(position(index, length)?)).collect();
                (arguments.last(), picked.filter(|_| is_countable).map(|picked| Value::join(picked, ";")))
            }
            "SUBLIST" => {
                let count = arguments.word(3).parse().unwrap_or(usize::MAX);
                let start = position(&arguments.value(2), length).filter(|_| is_countable);
                (arguments.last(), start.map(|start| Value::join(items[start..].iter().take(count), ";")))
            }
            "INSERT" => {
                let at = position(&arguments.value(2), length).unwrap_or(length);
                items.splice(at..at, arguments.from(3).iter().cloned());
                (name, Some(Value::join(&items, ";")))
            }
            "REMOVE_AT" => {
                let gone: Option<Vec<_>> = rest.iter().map(|index| position(index, length)).collect();
                let left =
                    |gone: Vec<_>| Value::join((0..length).filter(|at| !gone.contains(at)).map(|at| &items[at]), ";");
                (name, gone.filter(|_| is_countable).map(left))
            }
            "POP_FRONT" | "POP_BACK" => {
                for at in 0..rest.len().max(1) {
                    let taken =
                        if mode == "POP_BACK" || items.is_empty() { items.pop() } else { Some(items.remove(0)) };
                    let taken = if is_countable { taken } else { Some(self.unknown_from(std::slice::from_ref(list))) };
                    rest.get(at).into_iter().for_each(|output| self.assign(output.text(), taken.as_ref()));
                }
                (name, is_countable.then(|| Value::join(&items, ";")))
            }
            _ => return,
        };
        let result = result.unwrap_or_else(|| match mode {
            "LENGTH" | "FIND" => self.hole(Hole::Harmless),
            _ => self.unknown_from(std::slice::from_ref(list)),
        });
        self.assign(output, Some(&result));
    }
}
