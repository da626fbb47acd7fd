//! The tokens before the opening brace of a function, a class or a namespace.

use super::{lexer, macros};

/// Words that take parentheses in a signature and are not the function's name.
const NOT_NAMES: [&str; 8] = ["decltype", "alignas", "noexcept", "throw", "requires", "sizeof", "explicit", "_Pragma"];

/// A namespace, class or function, as one part of a qualified name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub name: String,
    /// Whether it is an inline namespace, which a name may leave out.
    pub is_inline: bool,
    pub template: Vec<TemplateParameter>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateParameter {
    pub name: String,
    pub default: Option<String>,
}

/// Where the function's name is in a statement, if the statement is a function's signature.
pub fn name_position(words: &[&str]) -> Option<usize> {
    let (mut name, mut last_word) = (None, None);
    for (at, word) in outermost(words) {
        match word {
            "operator" => return Some(at),
            "(" => {
                let is_name = |at: &usize| {
                    !(NOT_NAMES.contains(&words[*at]) || words[*at].starts_with("__") && words[*at].ends_with("__"))
                };
                match last_word.filter(is_name) {
                    Some(found) if !macros::is_marker(words[found]) => return Some(found),
                    found => name = found.or(name),
                }
            }
            "=" => return None,
            "namespace" | "extern" => name = None,
            "struct" | "class" | "union" | "enum" if words.last() != Some(&")") => return None,
            _ if word.starts_with(lexer::is_word) => last_word = Some(at),
            _ => {}
        }
    }
    name
}

/// The tokens that are not inside `<>` or `()`, with their positions. A bracket is outside itself.
fn outermost<'a>(words: &[&'a str]) -> impl Iterator<Item = (usize, &'a str)> {
    let (mut parentheses, mut angles) = (0usize, 0usize);
    words.iter().copied().enumerate().filter(move |&(_, word)| {
        let was_outside = parentheses + angles == 0;
        match word {
            "(" => parentheses += 1,
            ")" => parentheses = parentheses.saturating_sub(1),
            "<" if parentheses == 0 => angles += 1,
            ">" if parentheses == 0 => angles = angles.saturating_sub(1),
            _ => {}
        }
        was_outside || parentheses + angles == 0
    })
}

/// What is inside the brackets that `words` starts with.
fn enclosed<'a, 'b>(words: &'b [&'a str]) -> &'b [&'a str] {
    outermost(words).nth(1).map_or(&[], |(end, _)| &words[1..end])
}

/// The parameter list of the function whose name is at `name`.
pub fn parameters<'a, 'b>(words: &'b [&'a str], name: usize) -> &'b [&'a str] {
    // The first pair after `operator` may be its name.
    let from = name + if words[name..].starts_with(&["operator", "("]) { 2 } else { 1 };
    (from..words.len()).find(|&at| words[at] == "(").map_or(&[], |at| enclosed(&words[at..]))
}

/// The parts of the name that ends at `name`, such as `Grid<T>::at`.
pub fn qualified_name(words: &[&str], name: usize) -> Vec<Scope> {
    let before: Vec<_> = outermost(&words[..name]).map(|(_, word)| word).filter(|word| !"<>~".contains(word)).collect();
    let (mut rest, mut names) = (&before[..], vec![words[name]]);
    while let [earlier @ .., scope, ":", ":"] = rest {
        names.insert(0, scope);
        rest = earlier;
    }
    let mut scopes: Vec<_> = names.into_iter().map(|name| Scope { name: name.into(), ..Scope::default() }).collect();
    // Each `template <…>` belongs to the next class that has arguments, and one that is left to the name itself.
    let (mut lists, last) = (template_lists(words), scopes.len() - 1);
    for (at, scope) in scopes.iter_mut().enumerate() {
        if at == last || words[..name].windows(2).any(|pair| pair == [&scope.name, "<"]) {
            scope.template = lists.next().unwrap_or_default();
        }
    }
    scopes
}

/// The namespaces or the class that a statement opens.
pub fn opened_scopes(words: &[&str]) -> Vec<Scope> {
    let outer: Vec<_> = outermost(words).map(|(_, word)| word).collect();
    let Some(at) = outer.iter().position(|word| ["namespace", "struct", "class", "union"].contains(word)) else {
        return Vec::new();
    };
    let is_name = |at: &usize| outer[*at].starts_with(lexer::is_word) && !["inline", "final"].contains(&outer[*at]);
    let scope = |at: usize| Scope {
        name: outer[at].into(),
        is_inline: outer[..at].ends_with(&["inline"]) || outer[..at].ends_with(&["inline", "namespace"]),
        template: template_lists(words).next().unwrap_or_default(),
    };
    if outer[at] == "namespace" {
        let has_arguments = |at: &usize| outer.get(at + 1) == Some(&"(");
        return (at + 1..outer.len()).filter(|at| is_name(at) && !has_arguments(at)).map(scope).collect();
    }
    // Attributes come before a class's name, and its bases after a colon.
    let end = (at..outer.len()).find(|&at| outer[at] == ":").unwrap_or(outer.len());
    Vec::from_iter((at + 1..end).rfind(is_name).map(scope))
}

fn template_lists(words: &[&str]) -> impl Iterator<Item = Vec<TemplateParameter>> {
    let starts = outermost(words).filter(|&(at, word)| word == "template" && words.get(at + 1) == Some(&"<"));
    starts.map(|(at, _)| {
        let list = enclosed(&words[at + 1..]);
        let ends = outermost(list).filter(|&(_, word)| word == ",").map(|(at, _)| at).chain([list.len()]);
        let items = ends.scan(0, |start, end| Some(&list[std::mem::replace(start, end + 1)..end]));
        let parameter = |item: &[&str]| {
            let mut halves = item.splitn(2, |&word| word == "=");
            let name = (*halves.next()?.last()?).into();
            Some(TemplateParameter { name, default: halves.next().map(|words| words.join(" ").replace(": :", "::")) })
        };
        items.filter_map(parameter).collect()
    })
}
