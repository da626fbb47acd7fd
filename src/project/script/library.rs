//! The methods of text, lists, maps and optional values, under the names that each language gives them.
//!
//! Rust's `Some` and `Ok` are their contents, and `None` and `Err` are nothing.

use std::{path::Path, rc::Rc};

use super::{Call, Kind, Value, value::Shared};
use crate::{
    base::paths,
    project::flow::{UNKNOWN, Unknown},
};

/// Methods that change only a value's type.
const CONVERSIONS: [&str; 31] = [
    "unwrap",
    "expect",
    "ok",
    "into",
    "to_string",
    "to_owned",
    "as_str",
    "as_ref",
    "as_deref",
    "as_slice",
    "as_path",
    "as_os_str",
    "to_str",
    "to_string_lossy",
    "into_owned",
    "to_path_buf",
    "display",
    "iter",
    "into_iter",
    "collect",
    "cloned",
    "copied",
    "context",
    "with_context",
    "map_err",
    "canonicalize",
    "resolve",
    "absolute",
    "as_posix",
    "parse",
    "flatten",
];

/// The most work that a call can come to, for those that multiply their arguments.
pub fn cost(receiver: &Value, call: &Call) -> usize {
    let count = |value: &Value| if let Kind::List(list) = &value.kind { list.items.borrow().len() } else { 1 };
    match (&receiver.kind, call.name.as_str(), &call.arguments[..]) {
        (Kind::Text(text), "replace", [from, to]) => text.matches(&from.spelled()).count() * to.weight(),
        (Kind::Text(text), "split", [separator]) => text.matches(&separator.spelled()).count(),
        (Kind::Text(_), "format" | "%" | "join", values) => receiver.weight() * values.iter().map(count).sum::<usize>(),
        (Kind::List(_), "join", [glue]) => count(receiver) * glue.weight(),
        _ => 0,
    }
}

/// `None` for a method that is not known. `now` is the unknown that the call is made under.
pub fn method(receiver: &Value, call: &Call, now: &Option<Rc<Unknown>>) -> Option<Value> {
    let truth = |holds: bool| Value::new(Kind::Truth(holds), &call.at);
    let is_open = matches!(receiver.kind, Kind::Unknown | Kind::Object(_));
    let is_nothing = matches!(receiver.kind, Kind::Nothing);
    Some(match (call.name.as_str(), &call.arguments[..]) {
        ("to_owned" | "collect", []) if matches!(receiver.kind, Kind::List(_)) => {
            copied(receiver, receiver.items(), now)
        }
        ("+=", _) => {
            let is_list = matches!(receiver.kind, Kind::List(_));
            let result =
                method(receiver, &Call { name: if is_list { "extend" } else { "+" }.into(), ..call.clone() }, now)?;
            if is_list { receiver.clone() } else { result }
        }
        (name, _) if CONVERSIONS.contains(&name) => receiver.clone(),
        ("!", []) => receiver.truth().map_or_else(|_| receiver.derived(), |holds| truth(!holds)),
        ("==", [other]) => equal(receiver, other).map_or_else(|open| open.derived(), truth),
        ("is_some" | "is_ok" | "is_none" | "is_err", []) if is_open => receiver.derived(),
        ("is_some" | "is_ok", []) => truth(!is_nothing),
        ("is_none" | "is_err", []) => truth(is_nothing),
        ("unwrap_or" | "or", [fallback]) if is_nothing => fallback.clone(),
        ("unwrap_or_default", []) if is_nothing => Value::text("", &call.at),
        ("unwrap_or" | "or" | "unwrap_or_default", _) => receiver.clone(),
        _ => match &receiver.kind {
            Kind::List(list) => of_list(receiver, list, call, now)?,
            Kind::Map(map) => of_map(receiver, map, call, now)?,
            Kind::Text(_) | Kind::Unknown | Kind::Object(_) => of_text(receiver, call)?,
            Kind::Nothing if call.name == "+" => call.arguments.first()?.clone(),
            _ => return None,
        },
    })
}

/// Whether two values are equal, or else the one that is not known.
fn equal<'a>(one: &'a Value, other: &'a Value) -> Result<bool, &'a Value> {
    let is_plain = |value: &Value| {
        value.unknown.is_none()
            && matches!(value.kind, Kind::Nothing | Kind::Truth(_) | Kind::Number(_) | Kind::Text(_))
    };
    [one, other].into_iter().find(|value| !is_plain(value)).map_or_else(|| Ok(one.spelled() == other.spelled()), Err)
}

/// Text that is made from these values, and is as uncertain as any of them.
fn composed<'a>(text: String, receiver: &'a Value, parts: impl IntoIterator<Item = &'a Value>) -> Value {
    let is_open = |part: &&Value| part.unknown.is_some() || part.spelled().contains(UNKNOWN);
    let unknown = [receiver].into_iter().chain(parts).find(is_open).map(Value::reason);
    Value { unknown, ..Value::text(text, &receiver.at) }
}

fn glued(items: &[Value], glue: &Value) -> Value {
    let text = items.iter().map(Value::spelled).collect::<Vec<_>>().join(&glue.spelled());
    composed(text, glue, items)
}

pub fn joined_path(folder: &Value, inside: &Value) -> Value {
    composed(Path::new(&folder.spelled()).join(inside.spelled()).display().to_string(), inside, [folder])
}

fn of_text(receiver: &Value, call: &Call) -> Option<Value> {
    let text = receiver.spelled();
    let made = |text: String| composed(text, receiver, &call.arguments);
    let is_list = |value: &Value| matches!(value.kind, Kind::List(_));
    let test = |holds: bool| match made(String::new()) {
        open if open.unknown.is_some() => open.derived(),
        _ => Value::new(Kind::Truth(holds), &call.at),
    };
    let pieces = |pieces: Vec<&str>| {
        let unknown = made(String::new()).unknown;
        let piece = |piece: &str| Value::text(piece, &receiver.at).depending_on(&unknown);
        Value::list(pieces.into_iter().map(piece).collect(), &receiver.at)
    };
    Some(match (call.name.as_str(), &call.arguments[..]) {
        ("+", [list]) if is_list(list) => Value::list([vec![receiver.clone()], list.items()].concat(), &receiver.at),
        ("+", [more]) => made(text + &more.spelled()),
        ("join", [list]) if is_list(list) => glued(&list.items(), receiver),
        ("join" | "/" | "joinpath", [inside]) => joined_path(receiver, inside),
        _ if !matches!(receiver.kind, Kind::Text(_)) => return None,
        ("clone", []) => receiver.clone(),
        ("format" | "%", values) => {
            let values: Vec<_> = values.iter().flat_map(Value::items).collect();
            let fill = |text: String, (at, value): (usize, &Value)| {
                let numbered = [format!("@{at}@"), format!("{{{at}}}")];
                let marks = numbered.iter().map(String::as_str).chain(["{}", "%s", "%d"]);
                marks
                    .into_iter()
                    .find(|mark| text.contains(mark))
                    .map_or(text.clone(), |mark| text.replacen(mark, &value.spelled(), 1))
            };
            composed(values.iter().enumerate().fold(text, fill), receiver, &values)
        }
        ("split" | "split_whitespace" | "split_ascii_whitespace", []) => pieces(text.split_whitespace().collect()),
        ("split", [separator]) => pieces(text.split(separator.sure_text()?).collect()),
        ("trim" | "strip", []) => made(text.trim().into()),
        ("lower" | "to_lower" | "to_lowercase" | "to_ascii_lowercase", []) => made(text.to_lowercase()),
        ("upper" | "to_upper" | "to_uppercase" | "to_ascii_uppercase", []) => made(text.to_uppercase()),
        ("replace", [from, to]) => made(text.replace(from.sure_text()?, &to.spelled())),
        ("parent", []) => made(Path::new(&text).parent()?.display().to_string()),
        ("file_name" | "name", []) => made(paths::name(Path::new(&text))),
        ("file_stem" | "stem", []) => made(Path::new(&text).file_stem()?.display().to_string()),
        ("with_extension", [end]) => {
            made(Path::new(&text).with_extension(end.sure_text()?.replace('/', "")).display().to_string())
        }
        ("is_empty", []) => test(text.is_empty()),
        ("contains", [part]) => test(text.contains(&part.spelled())),
        ("starts_with" | "startswith", [part]) => {
            test(part.items().iter().any(|part| text.starts_with(&part.spelled())))
        }
        ("ends_with" | "endswith", [part]) => test(part.items().iter().any(|part| text.ends_with(&part.spelled()))),
        _ => return None,
    })
}

/// A new list, whose changes leave the original alone.
pub fn copied(original: &Value, items: Vec<Value>, now: &Option<Rc<Unknown>>) -> Value {
    Value::new(Kind::List(Shared::new(items, now.clone()).into()), &original.at)
}

fn of_list(receiver: &Value, list: &Shared<Value>, call: &Call, now: &Option<Rc<Unknown>>) -> Option<Value> {
    let (items, unknown) = (receiver.items(), list.unknown_of_change(now));
    let nothing = Value::new(Kind::Nothing, &call.at);
    let with = |more: Vec<Value>| [items.clone(), more].concat();
    let added = |more: Vec<Value>| with(more.into_iter().map(|item| item.depending_on(&unknown)).collect());

    let changed = match (call.name.as_str(), &call.arguments[..]) {
        ("push" | "append" | "&mut", [item]) | ("insert", [_, item]) => added(vec![item.clone()]),
        ("extend" | "extend_from_slice", [more]) => added(more.items()),
        ("clear", []) if unknown.is_none() => Vec::new(),
        ("remove", [item]) if unknown.is_none() && items.iter().any(|it| equal(it, item).is_ok_and(|same| same)) => {
            items.iter().filter(|it| it.spelled() != item.spelled()).cloned().collect()
        }
        ("clear" | "remove" | "retain" | "pop" | "truncate" | "drain" | "[]=", _) => {
            let removal = Value::unknown(&call.name, &call.at).unknown;
            items.iter().map(|item| item.clone().depending_on(&removal)).collect()
        }
        ("sort" | "reverse" | "dedup", _) => return Some(nothing),
        ("+" | "chain", [more]) => return Some(copied(receiver, with(more.items()), now)),
        ("clone" | "copy" | "to_vec", []) => return Some(copied(receiver, items, now)),
        ("join", [glue]) => return Some(glued(&items, glue)),
        ("[]", [position]) => return items.get(position.spelled().parse::<usize>().ok()?).cloned(),
        ("contains", [wanted]) => {
            let outcomes: Vec<_> = items.iter().map(|item| equal(item, wanted)).collect();
            let is_found = outcomes.iter().any(|outcome| outcome.is_ok_and(|same| same));
            let open = outcomes.iter().find_map(|outcome| outcome.err()).filter(|_| !is_found);
            return Some(open.map_or_else(|| Value::new(Kind::Truth(is_found), &call.at), Value::derived));
        }
        _ => return None,
    };
    list.items.replace(changed);
    Some(nothing)
}

fn of_map(receiver: &Value, map: &Shared<(String, Value)>, call: &Call, now: &Option<Rc<Unknown>>) -> Option<Value> {
    let nothing = Value::new(Kind::Nothing, &call.at);
    let set = |key: &str, value: Value| {
        let value = match (receiver.get(key), map.unknown_of_change(now)) {
            (Some(old), Some(unknown)) => old.either(value, unknown),
            (_, unknown) => value.depending_on(&unknown),
        };
        map.items.borrow_mut().retain(|(name, _)| name != key);
        map.items.borrow_mut().push((key.into(), value));
    };
    match (call.name.as_str(), &call.arguments[..]) {
        ("[]" | "get", [key, fallback @ ..]) => {
            Some(receiver.get(key.sure_text()?).or(fallback.first().cloned()).unwrap_or(nothing))
        }
        ("contains" | "has_key", [key]) => {
            Some(Value::new(Kind::Truth(receiver.get(key.sure_text()?).is_some()), &call.at))
        }
        ("[]=" | "insert", [key, value]) => key.sure_text().map(|key| set(key, value.clone())).and(Some(nothing)),
        ("setdefault", [key, value]) => {
            let key = key.sure_text()?;
            set(key, receiver.get(key).unwrap_or_else(|| value.clone()));
            receiver.get(key)
        }
        ("update", [Value { kind: Kind::Map(more), .. }]) => {
            let more = more.items.borrow().clone();
            more.into_iter().for_each(|(key, value)| set(&key, value));
            Some(nothing)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::project::testing::diagnosis;

    #[test]
    fn a_flag_added_to_a_copy_is_not_in_the_original() {
        for copy in ["plain.to_owned()", "plain.iter().cloned().collect()"] {
            let script = format!(
                r#"fn main() {{ let plain = vec!["k.cu"]; let mut debug: Vec<_> = {copy}; debug.push("-G");
                std::process::Command::new("nvcc").args(plain).status(); }}"#
            );
            let found = diagnosis(&[
                ("Cargo.toml", "[package]\nname = 'p'\n[workspace]\n"),
                ("src/lib.rs", ""),
                ("build.rs", &script),
            ]);
            assert_eq!(found, "k.cu NotReached build.rs:1");
        }
    }
}
