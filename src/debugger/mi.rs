//! The output of GDB/MI.

/// How deep tuples and lists may nest. gdb's own go four deep.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Text(String),
    /// A tuple or a list. Items without a name have an empty one.
    Items(Vec<(String, Value)>),
}

impl Value {
    pub fn items(&self) -> impl Iterator<Item = &Value> {
        self.named().iter().map(|(_, item)| item)
    }

    pub fn with_descendants(&self) -> Vec<&Value> {
        [self].into_iter().chain(self.items().flat_map(Value::with_descendants)).collect()
    }

    fn named(&self) -> &[(String, Value)] {
        match self {
            Self::Items(items) => items,
            Self::Text(_) => &[],
        }
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.named().iter().find(|(own, _)| own == name).map(|(_, item)| item)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_text()
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Items(_) => None,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Record {
    /// The answer to a command, such as `^done` or `^error`.
    Answer { class: String, results: Value },
    /// Something that happened, such as `*stopped` or `=breakpoint-created`.
    Event { class: String, results: Value },
    /// What gdb would have printed on its console.
    Printed(String),
}

/// `None` for the prompt, and for whatever is not MI.
pub fn parse(line: &str) -> Option<Record> {
    let line = line.trim_end().trim_start_matches(|c: char| c.is_ascii_digit());
    let mut rest = line.get(1..)?;
    if line.starts_with(['~', '&', '@']) {
        return text(&mut rest).map(Record::Printed);
    }
    let (class, mut results) = rest.split_once(',').unwrap_or((rest, ""));
    let (class, results) = (class.to_owned(), items(&mut results, 0)?);
    match line.as_bytes()[0] {
        b'^' => Some(Record::Answer { class, results }),
        b'*' | b'=' => Some(Record::Event { class, results }),
        _ => None,
    }
}

/// Reads up to a closing bracket or the end.
fn items(rest: &mut &str, depth: usize) -> Option<Value> {
    let mut found = Vec::new();
    while !rest.is_empty() && !rest.starts_with(['}', ']']) {
        let (name, after) = rest.split_at(rest.find(['"', '{', '['])?);
        *rest = after;
        let value = if rest.starts_with('"') {
            Value::Text(text(rest)?)
        } else {
            *rest = &rest[1..];
            let inner = (depth < MAX_DEPTH).then(|| items(rest, depth + 1))??;
            *rest = rest.get(1..)?;
            inner
        };
        found.push((name.trim_end_matches('=').into(), value));
        *rest = rest.trim_start_matches(',');
    }
    Some(Value::Items(found))
}

/// Reads a C string, in which bytes outside ASCII are octal escapes.
fn text(rest: &mut &str) -> Option<String> {
    let quoted = rest.strip_prefix('"')?;
    let (mut bytes, mut at) = (Vec::new(), 0);
    loop {
        let (byte, length) = match quoted.as_bytes()[at..] {
            [] => return None,
            [b'"', ..] => break,
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), 4)
            }
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b'e', ..] => (0x1b, 2),
            [b'\\', other, ..] => (other, 2),
            [other, ..] => (other, 1),
        };
        bytes.push(byte);
        at += length;
    }
    *rest = &quoted[at + 1..];
    Some(String::from_utf8_lossy(&bytes).into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_stop_on_the_gpu_is_read() {
        let line = r#"*stopped,CudaFocus={blockIdx="(1,0,0)"},reason="breakpoint-hit",frame={args=[{name="v"}],file="jos\303\251/k.cu"}"#;
        let Some(Record::Event { class, results }) = parse(line) else { panic!("not an event") };
        assert_eq!((class.as_str(), results.text("reason")), ("stopped", Some("breakpoint-hit")));
        assert_eq!(results.get("frame").unwrap().text("file"), Some("josé/k.cu"));
        assert_eq!(parse("(gdb) "), None);
    }

    proptest! {
        #[test]
        fn any_text_survives_quoting(text in ".*") {
            prop_assert_eq!(parse(&format!("~{}", crate::base::text::c_string(&text))), Some(Record::Printed(text)));
        }

        #[test]
        fn a_record_that_is_read_has_a_class_without_commas(line in r#"[\^*=~][a-z,="{}\[\]\\0-7é]{0,40}"#) {
            if let Some(Record::Answer { class, .. } | Record::Event { class, .. }) = parse(&line) {
                prop_assert!(!class.contains(','));
            }
        }
    }
}
