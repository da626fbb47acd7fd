//! Comparing a C++ name as a person writes it with one as a demangler does.

use std::sync::LazyLock;

use regex::Regex;

use super::symbol;
use crate::base::text;

/// Brackets nested deeper than this are read as plain text.
const MAX_DEPTH: usize = 64;
/// The words that make up the names of the built-in types.
const BUILT_IN: [&str; 10] =
    ["unsigned", "signed", "short", "long", "char", "int", "__int128", "float", "double", "void"];
const IGNORED: [&str; 8] =
    ["struct", "class", "enum", "union", "typename", "__restrict__", "__restrict", "__grid_constant__"];
/// Common typedefs, with the types that they name on 64-bit Linux.
const ALIASES: [(&[&str], &str); 12] = [
    (&["int8_t"], "signed char"),
    (&["uint8_t"], "unsigned char"),
    (&["int16_t"], "short"),
    (&["uint16_t", "ushort"], "unsigned short"),
    (&["int32_t"], "int"),
    (&["uint32_t", "uint"], "unsigned"),
    (&["int64_t", "ptrdiff_t", "intptr_t", "ssize_t"], "long"),
    (&["uint64_t", "size_t", "uintptr_t", "ulong"], "unsigned long"),
    (&["half"], "__half"),
    (&["half2"], "__half2"),
    (&["nv_bfloat16"], "__nv_bfloat16"),
    (&["nv_bfloat162"], "__nv_bfloat162"),
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let operator = r"operator\s*(?:\(\s*\)|\[\s*\]|<=>|<<=?|>>=?|->\*?|[<>]=?|[-+*/%^&|~!=,]+)";
    text::pattern(&format!(r"(?-u)\(anonymous namespace\)|{operator}|::|->|'[ -~]'|~?[\w$]+|(?u:\S)"))
});

/// A qualified name, such as `ns::Grid<float>::at(int) const`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    /// Whether it starts with `::`.
    pub is_absolute: bool,
    pub parts: Vec<Part>,
}

/// A namespace, class or function in a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Part {
    pub word: String,
    /// Its template arguments, if they are given.
    pub arguments: Option<Vec<Term>>,
    pub parameters: Option<Vec<Term>>,
    pub is_const: bool,
}

/// A template argument or a parameter's type, in one spelling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term {
    /// An argument that the compiler deduces.
    Any,
    Number(i128),
    /// A type's name, then its qualifiers, `*`, `&` and brackets.
    Type(Name, Vec<Suffix>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suffix {
    Token(String),
    Brackets(char, Vec<Term>),
}

/// How the types in a name's arguments and parameters are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    Exact,
    /// A type may lack its scopes, and a member function its `const`.
    Abbreviated,
}

/// A token, or a pair of brackets with the items between its commas.
enum Node<'a> {
    Token(&'a str),
    Group(char, Vec<Vec<Node<'a>>>),
}

impl Name {
    /// Reads a symbol, a name or a whole declaration.
    pub fn parse(text: &str) -> Self {
        let text = symbol::signature(text);
        let (mut name, mut continues) = (Self::default(), false);
        for node in nodes(&text) {
            let is_complete = name.parts.last().is_some_and(|part| part.parameters.is_some());
            match (node, name.parts.last_mut()) {
                (Node::Token("::"), last) => {
                    // In `void ::f()` the scope is no part of the return type.
                    if !continues && last.is_none_or(|part| BUILT_IN.contains(&part.word.as_str())) {
                        name = Self { is_absolute: true, parts: Vec::new() };
                    }
                    continues = true;
                }
                (Node::Token("->" | ";" | ":") | Node::Group('{', _), _) if is_complete && !continues => break,
                (Node::Token("const"), Some(part)) if is_complete => part.is_const = true,
                (Node::Token("noexcept" | "override" | "final"), _) if is_complete => {}
                (Node::Group('<', items), Some(part)) if !continues => part.arguments = Some(terms(&items)),
                (Node::Group('(', items), Some(part)) if !continues => {
                    part.parameters.get_or_insert_with(|| parameters(&items));
                }
                (Node::Token(word), last) if is_hidden_scope(word, continues && last.is_some()) => {
                    name = if continues { name } else { Self::default() };
                    continues = true;
                }
                (node @ (Node::Token(_) | Node::Group('{', _)), _) if is_word(&node) => {
                    // What came before was a return type or a specifier.
                    name = if continues { name } else { Self::default() };
                    name.parts.push(Part { word: word_of(&node), ..Part::default() });
                    continues = false;
                }
                _ => {}
            }
        }
        name
    }

    /// The function's own name, without scopes.
    pub fn word(&self) -> &str {
        self.parts.last().map_or("", |part| &part.word)
    }

    /// Whether it singles out an instance of a template, or an overload.
    pub fn is_specific(&self) -> bool {
        self.parts.iter().any(|part| part.arguments.is_some() || part.parameters.is_some())
    }

    /// Whether it names this symbol. Scopes may be left off its front, and any list of arguments or parameters.
    pub fn names(&self, symbol: &str, how: Match) -> bool {
        let word = self.word().trim_start_matches('~');
        (symbol.contains(word) || symbol::is_operator(word)) && self.is_end_of(&Self::parse(symbol), how)
    }

    fn is_end_of(&self, full: &Self, how: Match) -> bool {
        let fits = full.parts.len() == self.parts.len()
            || !self.is_absolute && (1..full.parts.len()).contains(&self.parts.len());
        let are_alike = |own: &Option<Vec<Term>>, other: &Option<Vec<Term>>| {
            own.as_ref().is_none_or(|own| other.as_ref().is_some_and(|other| all_match(own, other, how)))
        };
        fits && self.parts.iter().rev().zip(full.parts.iter().rev()).all(|(own, other)| {
            let may_omit_const = !own.is_const && (how == Match::Abbreviated || own.parameters.is_none());
            own.word == other.word
                && are_alike(&own.arguments, &other.arguments)
                && are_alike(&own.parameters, &other.parameters)
                && (own.is_const == other.is_const || may_omit_const)
        })
    }
}

impl Term {
    pub fn parse(text: &str) -> Self {
        Self::of(&nodes(text))
    }

    fn of(nodes: &[Node]) -> Self {
        if let Some(number) = number(nodes) {
            return Self::Number(number);
        }
        let (mut name, mut built_in, mut suffixes, mut continues) = (Name::default(), Vec::new(), Vec::new(), false);
        for node in nodes.iter().take_while(|node| !matches!(node, Node::Token("="))) {
            let is_in_name = suffixes.iter().all(Suffix::is_qualifier);
            match node {
                Node::Token(word) if IGNORED.contains(word) => {}
                Node::Token(word) if BUILT_IN.contains(word) => built_in.push(*word),
                Node::Token("::") => {
                    name.is_absolute |= name.parts.is_empty() && !continues;
                    continues = true;
                }
                Node::Token(word) if is_hidden_scope(word, continues) => continues = true,
                Node::Token("const" | "volatile") => suffixes.push(Suffix::Token(word_of(node))),
                _ if is_word(node) => {
                    // Any other word is a parameter's name.
                    if continues || is_in_name && name.parts.is_empty() && built_in.is_empty() {
                        name.parts.push(Part { word: word_of(node), ..Part::default() });
                    }
                    continues = false;
                }
                Node::Token(_) => suffixes.push(Suffix::Token(word_of(node))),
                Node::Group(bracket, items) => match name.parts.last_mut().filter(|_| *bracket == '<') {
                    Some(part) => part.arguments = Some(terms(items)),
                    None => suffixes.push(Suffix::Brackets(*bracket, terms(items))),
                },
            }
        }
        let is_standard = name.parts.iter().rev().skip(1).all(|part| ["std", "cuda"].contains(&part.word.as_str()));
        match ALIASES.iter().find(|(aliases, _)| is_standard && aliases.contains(&name.word())) {
            Some((_, meaning)) => built_in.extend(meaning.split(' ')),
            None if built_in.is_empty() => return Self::Type(name, suffixes),
            None => {}
        }
        let is_char = built_in.contains(&"char");
        built_in.retain(|&word| word != "int" && (word != "signed" || is_char));
        built_in.sort_unstable();
        let part =
            Part { word: if built_in.is_empty() { "int".into() } else { built_in.join(" ") }, ..Part::default() };
        Self::Type(Name { is_absolute: false, parts: vec![part] }, suffixes)
    }

    fn matches(&self, other: &Self, how: Match) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Type(name, suffixes), Self::Type(full, others)) => {
                let are_alike = |pair| match pair {
                    (&Suffix::Brackets(a, ref own), &Suffix::Brackets(b, ref other)) => {
                        a == b && all_match(own, other, how)
                    }
                    (own, other) => own == other,
                };
                (how == Match::Abbreviated || name.parts.len() == full.parts.len())
                    && name.is_end_of(full, how)
                    && suffixes.len() == others.len()
                    && suffixes.iter().zip(others).all(are_alike)
            }
            _ => self == other,
        }
    }
}

impl Suffix {
    fn is_qualifier(&self) -> bool {
        matches!(self, Self::Token(word) if word == "const" || word == "volatile")
    }
}

fn all_match(own: &[Term], others: &[Term], how: Match) -> bool {
    own.len() == others.len() && own.iter().zip(others).all(|(own, other)| own.matches(other, how))
}

fn terms(items: &[Vec<Node>]) -> Vec<Term> {
    items.iter().filter(|item| !item.is_empty()).map(|item| Term::of(item)).collect()
}

/// Parameters as a function's type has them: an array is a pointer, and a value's `const` is dropped.
fn parameters(items: &[Vec<Node>]) -> Vec<Term> {
    let mut terms = terms(items);
    terms.retain(|term| !matches!(term, Term::Type(name, suffixes) if name.word() == "void" && suffixes.is_empty()));
    for term in &mut terms {
        let Term::Type(_, suffixes) = term else { continue };
        let mut brackets = suffixes.iter_mut().filter(|suffix| matches!(suffix, Suffix::Brackets(..)));
        if let (Some(array @ Suffix::Brackets('[', _)), None) = (brackets.next(), brackets.next()) {
            *array = Suffix::Token("*".into());
        }
        while suffixes.pop_if(|suffix| suffix.is_qualifier()).is_some() {}
    }
    terms
}

/// The value of a literal such as `4u`, `(int)-4`, `0x10`, `true` or `'a'`.
fn number(nodes: &[Node]) -> Option<i128> {
    match nodes {
        [Node::Group('(', items)] if items.len() == 1 => number(&items[0]),
        [Node::Group('(', _), Node::Token(_)] => number(&nodes[1..]),
        [Node::Group('(', _), Node::Token("-"), digits] | [Node::Token("-"), digits] => {
            Some(-number(std::slice::from_ref(digits))?)
        }
        [Node::Token(word)] => match word.to_ascii_lowercase().trim_end_matches(['u', 'l']) {
            "true" => Some(1),
            "false" => Some(0),
            _ if word.starts_with('\'') => word.as_bytes().get(1).map(|&byte| byte.into()),
            hex if hex.starts_with("0x") => i128::from_str_radix(&hex[2..], 16).ok(),
            digits => i128::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
        },
        _ => None,
    }
}

/// Scopes that source code never writes: anonymous ones, nvcc's for static functions, and, `within` another,
/// the inline ones that version the standard libraries, Thrust and CUB.
fn is_hidden_scope(word: &str, within: bool) -> bool {
    let is_version = word == "__cxx11"
        || word.strip_prefix("__").is_some_and(|rest| rest.parse::<u8>().is_ok())
        || word.starts_with("_V_")
        || word.ends_with("_NS") && (word.starts_with("THRUST_") || word.starts_with("CUB_"));
    word == "(anonymous namespace)" || word.starts_with("_INTERNAL_") || within && is_version
}

/// Whether a node can be a part of a name, as `{lambda(int)#1}` can.
fn is_word(node: &Node) -> bool {
    match node {
        Node::Token(token) => token.starts_with(|c: char| c.is_alphanumeric() || "_~$".contains(c)),
        Node::Group(bracket, _) => *bracket == '{',
    }
}

fn word_of(node: &Node) -> String {
    match node {
        Node::Token(token) => token.replace(' ', ""),
        Node::Group(bracket, items) => {
            items.iter().flatten().fold(bracket.to_string(), |text, node| text + &word_of(node))
        }
    }
}

fn nodes(text: &str) -> Vec<Node<'_>> {
    let mut tokens = TOKEN.find_iter(text).map(|found| found.as_str());
    items(&mut tokens, "", 0).into_iter().flatten().collect()
}

/// Reads up to the token `closing`.
fn items<'a>(tokens: &mut impl Iterator<Item = &'a str>, closing: &str, depth: usize) -> Vec<Vec<Node<'a>>> {
    let (mut done, mut item) = (Vec::new(), Vec::new());
    while let Some(token) = tokens.next().filter(|&token| token != closing) {
        let pair = [("<", ">"), ("(", ")"), ("[", "]"), ("{", "}")].into_iter().find(|&(opening, _)| opening == token);
        match pair.filter(|_| depth < MAX_DEPTH) {
            Some((_, end)) => item.push(Node::Group(char::from(token.as_bytes()[0]), items(tokens, end, depth + 1))),
            None if token == "," => done.push(std::mem::take(&mut item)),
            None => item.push(Node::Token(token)),
        }
    }
    done.push(item);
    done
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(symbol: &str, right: &[&str], wrong: &[&str]) {
        let names = |typed: &str| Name::parse(typed).names(symbol, Match::Abbreviated);
        right.iter().chain([&symbol]).for_each(|typed| assert!(names(typed), "{typed}: {:?}", Name::parse(typed)));
        wrong.iter().for_each(|typed| assert!(!names(typed), "{typed}"));
    }

    #[test]
    fn scopes_arguments_and_parameters_may_be_left_off_but_not_changed() {
        check(
            "_ZN2ns4stepIfEEvPT_i",
            &[
                "step",
                "::ns::step",
                "step< float >",
                "ns::step<float>(float*, int)",
                "step(float x[], const int n = 1)",
            ],
            &[
                "",
                "tep",
                "::step",
                "other::step",
                "step<double>",
                "step<float, 4>",
                "step(float*)",
                "step(const float*, int)",
            ],
        );
    }

    #[test]
    fn a_declaration_names_its_function() {
        let declarations = [
            "void k(float *x)",
            "extern \"C\" __global__ void __launch_bounds__(128, 2) k(float *__restrict__ const x) {",
            "static std::vector<int> *k(float*) noexcept;",
            "auto k(float *) -> int",
            "void ::k(float *)",
        ];
        check("_Z1kPf", &declarations, &["void k()", "void k(double *x)"]);
    }

    #[test]
    fn every_spelling_of_a_type_or_a_value_is_the_same() {
        check(
            "_ZN5outer30_GLOBAL__N__535171b5_4_k_cu_cc4kernIjLi4ELj2ELb1ELc120ELln3EEEvPT_",
            &[
                "outer::kern<unsigned, 4, 2, true, 'x', -3>",
                "outer::(anonymous namespace)::kern<std::uint32_t, (int)4, 2U, (bool)1, 0x78, -3L>(int unsigned *)",
            ],
            &["kern<int, 4, 2, true, 'x', -3>", "kern<unsigned, 4, 2, true, 'x', 3>"],
        );
        check("_Z1kI6__halfxEvv", &["k<half, long long int>(void)"], &["k<half, long>", "k<half2, long long>"]);
        check(
            "_Z2stPKfPFiiERA3_i",
            &["st(const float *p, int (*f)(int), int (&a)[3])"],
            &["st(float *const, int (*)(int), int (&)[3])"],
        );
    }

    #[test]
    fn members_and_operators_match_by_their_class() {
        check(
            "_ZNK3BoxIjE3getEi",
            &["Box::get", "Box<unsigned>::get(int)", "get(int) const"],
            &["Box<int>::get", "get<unsigned>"],
        );
        check(
            "_ZN3BoxIiEclEf",
            &["Box<int>::operator()", "Box::operator ()(float)"],
            &["operator()(int)", "operator()(float) const", "operator[]"],
        );
        check("_ZN3BoxIiEltEi", &["Box<int>::operator<(int)"], &["Box<int>::operator<<"]);
        check("_ZN3BoxIiED1Ev", &["~Box", "Box<int>::~Box()"], &["Box"]);
        check(
            "_ZZ4mainENKUliE0_clEi",
            &["main::{lambda(int)#2}::operator()"],
            &["main", "main::{lambda(int)#1}::operator()"],
        );
        check("_ZN28_INTERNAL_535171b5_4_k_cu_cc3st2Ei", &["::st2", "st2(int)"], &["st2()"]);
    }

    #[test]
    fn an_exact_match_needs_the_scopes_of_its_types() {
        let names = |how| Name::parse("k<Foo>").names("_Z1kIN2ns3FooEEvv", how);
        assert_eq!([Match::Exact, Match::Abbreviated].map(names), [false, true]);
    }

    #[test]
    fn deep_brackets_do_not_overflow_the_stack() {
        assert_eq!(Name::parse(&format!("k{}", "<(".repeat(100_000))).word(), "k");
    }
}
