//! The macros of a preprocessed text, from the definitions that `-dD` leaves in it.

use std::collections::{BTreeMap, HashMap};

use super::tokens::Tokens;

/// Each name's `#define` and `#undef` directives, with their offsets.
pub struct Macros<'a>(HashMap<&'a str, Vec<(usize, &'a str)>>);

impl<'a> Macros<'a> {
    pub fn of(tokens: &Tokens<'a>) -> Self {
        let mut macros: HashMap<_, Vec<_>> = HashMap::new();
        for span in &tokens.definitions {
            let directive = str::from_utf8(&tokens.text[span.clone()]).unwrap_or_default();
            macros.entry(names(directive).nth(1).unwrap_or_default()).or_default().push((span.start, directive));
        }
        Self(macros)
    }

    fn definition(&self, name: &str, offset: usize) -> Option<&'a str> {
        let (_, latest) = self.0.get(name)?.iter().rfind(|(at, _)| *at < offset)?;
        latest.starts_with("#define").then_some(latest)
    }

    /// An expression for an offset, between the directives that define and then forget what it uses. `marker` goes
    /// just before it.
    pub fn around(&self, expression: &str, offset: usize, marker: &str) -> String {
        let (mut used, mut unread) = (BTreeMap::new(), vec![expression]);
        while let Some(text) = unread.pop() {
            // Pasting can make any name. The compiler's own start with an underscore.
            let pasted = text
                .contains("##")
                .then(|| self.0.keys().copied())
                .into_iter()
                .flatten()
                .filter(|name| !name.starts_with('_'));
            let pasted = pasted.filter(|name| {
                names(text).chain(names(expression)).any(|part| name.starts_with(part) || name.ends_with(part))
            });
            for name in names(text).chain(pasted) {
                if let Some(directive) = self.definition(name, offset)
                    && used.insert(name, directive).is_none()
                {
                    unread.push(directive);
                }
            }
        }
        let define: String = used.iter().map(|(name, directive)| format!("\n#undef {name}\n{directive}")).collect();
        let forget: String = used.keys().map(|name| format!("\n#undef {name}")).collect();
        format!("{define}{marker}{expression}{forget}")
    }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}
