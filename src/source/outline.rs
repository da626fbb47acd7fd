//! The functions and conditionals of a source file, found by matching braces.
//!
//! A full parser would need the project's macros expanded; this needs only to be right about which
//! function a line is in.

use std::ops::{Range, RangeInclusive};

use super::{
    Branch, Lambda, LambdaForm,
    conditionals::Conditionals,
    lambdas, lexer, macros,
    signature::{self, Scope},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Code,
    /// Nothing, or only a comment.
    Empty,
    /// A preprocessor line, the body of a macro included.
    Directive,
}

/// A function or a lambda.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Definition {
    /// Without scopes. A lambda has the name of the function around it.
    pub name: String,
    /// The namespaces and classes around it, outermost first, and last the function itself.
    pub scopes: Vec<Scope>,
    /// What stands between the parentheses after its name.
    pub parameters: String,
    pub is_lambda: bool,
    pub is_template: bool,
    /// Whether other files cannot name it.
    pub is_private: bool,
    pub first_line: u32,
    pub brace_line: u32,
    pub last_line: u32,
    /// The words of its signature that may be qualifiers, or macros for them.
    pub(super) markers: Vec<String>,
    /// Where its body, or that of the function around it, is among the file's tokens.
    pub(super) body: Range<usize>,
}

impl Definition {
    pub fn lines(&self) -> RangeInclusive<u32> {
        self.first_line..=self.last_line
    }

    /// Whether a line lies between those of its braces.
    pub fn is_in_body(&self, line: u32) -> bool {
        self.brace_line < line && line < self.last_line
    }

    /// Whether a macro stands where its name would, so that its real name is not known.
    pub fn is_made_by_macro(&self) -> bool {
        macros::is_marker(&self.name)
    }

    /// The name that its author gave to the macro that defines it, as in `AGENT_FUNCTION(name, …)`.
    pub fn name_in_macro(&self) -> Option<&str> {
        let mut words = self.parameters.split(',').map(str::trim).filter(|_| self.is_made_by_macro());
        words.find(|word| word.chars().all(lexer::is_word) && !["", "void", "int", "float", "double"].contains(word))
    }

    /// Whether code can call it without writing its name.
    pub fn is_called_unnamed(&self) -> bool {
        self.name == "operator" || self.is_made_by_macro()
    }
}

#[derive(Debug, Default)]
pub struct Outline {
    /// The functions, in the order of their last lines.
    pub definitions: Vec<Definition>,
    /// Inner ones come before those around them.
    pub lambdas: Vec<Lambda>,
    branches: Vec<Branch>,
    lines: Vec<(LineKind, String)>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let code = lexer::code_only(text);
        let (mut braces, mut conditionals, mut lines) = (Braces::default(), Conditionals::default(), Vec::new());
        let (mut continued, mut tokens) = (false, Vec::new());
        for (number, line) in (1..).zip(code.lines().map(str::trim)) {
            let directive = line.strip_prefix('#').map(str::trim_start).filter(|_| !continued);
            let kind = if continued || directive.is_some() {
                LineKind::Directive
            } else if line.is_empty() {
                LineKind::Empty
            } else {
                LineKind::Code
            };
            continued = kind == LineKind::Directive && line.ends_with('\\');
            if let Some(directive) = directive {
                let (name, operand) =
                    directive.split_at(directive.find(|c| !lexer::is_word(c)).unwrap_or(directive.len()));
                conditionals.directive(number, name, operand.trim());
                braces.directive(name);
            } else if kind == LineKind::Code {
                for token in lexer::tokens(line) {
                    braces.token(token, number, tokens.len());
                    tokens.push((token, number));
                }
            }
            lines.push((kind, line.into()));
        }
        let lambdas = lambdas::find(&tokens, &braces.closed);
        Self { definitions: braces.closed, lambdas, branches: conditionals.closed, lines }
    }

    /// `None` past the end of the file.
    pub fn kind(&self, line: u32) -> Option<LineKind> {
        Some(self.lines.get((line as usize).checked_sub(1)?)?.0)
    }

    /// The line without comments or indent.
    pub fn code(&self, line: u32) -> &str {
        self.lines.get((line as usize).wrapping_sub(1)).map_or("", |(_, code)| code)
    }

    /// The functions, and the lambdas that surely are lambdas.
    pub fn bodies(&self) -> impl Iterator<Item = &Definition> {
        let lambdas = self.lambdas.iter().filter(|lambda| lambda.form == LambdaForm::Expression);
        self.definitions.iter().chain(lambdas.map(|lambda| &lambda.definition))
    }

    /// The functions that have a part on the line.
    pub fn definitions_at(&self, line: u32) -> impl Iterator<Item = &Definition> {
        self.definitions.iter().filter(move |found| found.lines().contains(&line))
    }

    pub fn definition_after(&self, line: u32) -> Option<&Definition> {
        self.definitions.iter().filter(|found| found.first_line > line).min_by_key(|found| found.first_line)
    }

    /// The conditional branches around a line, innermost first.
    pub fn branches_at(&self, line: u32) -> impl Iterator<Item = &Branch> {
        self.branches.iter().filter(move |branch| branch.lines.start < line && line < branch.lines.end)
    }

    /// Whether the name appears anywhere in the code but on the lines of `except`.
    pub fn mentions(&self, name: &str, except: Option<&Definition>) -> bool {
        let counted =
            (1..).zip(&self.lines).filter(|(number, _)| except.is_none_or(|own| !own.lines().contains(number)));
        counted.flat_map(|(_, (_, code))| lexer::tokens(code)).any(|token| token == name)
    }
}

#[derive(Clone)]
enum Block {
    Function(Definition),
    /// A namespace, a class or a block.
    Other {
        is_template: bool,
        is_private: bool,
        names: Vec<Scope>,
    },
    /// Braces inside a signature, as in `: member{1}`.
    Initializer,
}

#[derive(Clone, Default)]
struct Position<'a> {
    scopes: Vec<Block>,
    /// The tokens since the last statement ended, with their lines.
    statement: Vec<(&'a str, u32)>,
}

#[derive(Default)]
struct Braces<'a> {
    now: Position<'a>,
    /// Each branch of an `#if` starts from where the `#if` did.
    before_conditionals: Vec<Position<'a>>,
    closed: Vec<Definition>,
}

impl<'a> Braces<'a> {
    fn directive(&mut self, name: &str) {
        if name.starts_with("if") {
            self.before_conditionals.push(self.now.clone());
        } else if name == "endif" {
            self.before_conditionals.pop();
        } else if let Some(before) = self.before_conditionals.last().filter(|_| name.starts_with("el")) {
            self.now = before.clone();
        }
    }

    fn token(&mut self, token: &'a str, line: u32, position: usize) {
        let in_initializer = matches!(self.now.scopes.last(), Some(Block::Initializer));
        match token {
            "{" if in_initializer || self.opens_initializer() => self.now.scopes.push(Block::Initializer),
            "}" if in_initializer => {
                self.now.scopes.pop();
                self.now.statement.push((")", line));
                self.now.statement.insert(self.now.statement.len() - 1, ("(", line));
            }
            _ if in_initializer => {}
            "{" => {
                let scope = self.open(line, position);
                self.now.scopes.push(scope);
                self.now.statement.clear();
            }
            "}" => {
                if let Some(Block::Function(definition)) = self.now.scopes.pop() {
                    self.closed.push(Definition {
                        last_line: line,
                        body: definition.body.start..position,
                        ..definition
                    });
                }
                self.now.statement.clear();
            }
            ";" => self.now.statement.clear(),
            ":" if matches!(self.now.statement[..], [("public" | "private" | "protected", _)]) => {
                self.now.statement.clear()
            }
            _ => self.now.statement.push((token, line)),
        }
    }

    fn is_in_function(&self) -> bool {
        self.now.scopes.iter().any(|scope| matches!(scope, Block::Function(_)))
    }

    /// Whether a brace here belongs to a default argument or a member's initialiser.
    fn opens_initializer(&self) -> bool {
        let words = || self.now.statement.iter().map(|&(word, _)| word);
        let in_parentheses = words().filter(|&word| word == "(").count() > words().filter(|&word| word == ")").count();
        let in_member_list =
            self.now.statement.windows(3).any(|three| matches!(three, [(")", _), (":", _), (next, _)] if *next != ":"));
        !self.is_in_function()
            && (in_parentheses || in_member_list && words().next_back().is_some_and(|last| last != ")" && last != "."))
    }

    fn open(&self, line: u32, position: usize) -> Block {
        if self.is_in_function() {
            return Block::Other { is_template: false, is_private: false, names: Vec::new() };
        }
        let words: Vec<_> = self.now.statement.iter().map(|&(word, _)| word).collect();
        let inherited = |wanted: fn(&Block) -> bool| self.now.scopes.iter().any(wanted);
        let is_template = words.windows(3).any(|three| three[..2] == ["template", "<"] && three[2] != ">")
            || inherited(|scope| matches!(scope, Block::Other { is_template: true, .. }));
        let is_private = words == ["namespace"]
            || words.contains(&"static")
            || inherited(|scope| matches!(scope, Block::Other { is_private: true, .. }));
        let Some(at) = signature::name_position(&words) else {
            return Block::Other { is_template, is_private, names: signature::opened_scopes(&words) };
        };
        let around = self.now.scopes.iter().flat_map(|scope| match scope {
            Block::Other { names, .. } => &names[..],
            _ => &[],
        });
        Block::Function(Definition {
            name: words[at].into(),
            scopes: around.cloned().chain(signature::qualified_name(&words, at)).collect(),
            parameters: signature::parameters(&words, at).join(" ").replace(": :", "::"),
            is_template,
            is_private,
            first_line: self.now.statement[0].1,
            brace_line: line,
            body: position..position,
            // A macro in the name's place, as in `TEST(…)`, may hide qualifiers too.
            markers: words[..=at]
                .iter()
                .filter(|word| word.starts_with(lexer::is_word))
                .map(|&word| word.into())
                .collect(),
            ..Definition::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{Macros, Side},
        *,
    };

    const SOURCE: &str = r#"#ifndef GUARD
#define GUARD
#define HD \
    __host__ __device__
namespace {
template <class T, int N = sizeof(T)> struct Box : Base<T> {
public:
    HD Box(T a = {}) : value{a}, other(a)
    {
    }
    __device__ T operator()(int i) const { return value; }
};
}
extern "C" __global__ void __launch_bounds__(128)
step(float *v)
{
#ifdef FAST
    if (v) {
#else
    if (!v) {
#endif
    }
}
void host() {
    each([=] __device__ (int i) {
        work(i);
    });
}
#endif
"#;

    #[test]
    fn each_line_is_given_to_its_function() {
        let outline = Outline::of(&SOURCE.replace('\n', "\r\n"));
        let macros = Macros::of([SOURCE.into()], []);
        let at = |line| outline.definitions_at(line).next().map(|found| (found.name.as_str(), found.side(|| &macros)));
        assert_eq!(at(9), Some(("Box", Side::Both)));
        assert_eq!(at(11), Some(("operator", Side::Device)));
        assert_eq!(at(13), None);
        assert_eq!(at(22), Some(("step", Side::Kernel)));
        assert_eq!(at(26), Some(("host", Side::Host)));
        let member = outline.definitions_at(9).next().unwrap();
        assert!(member.is_template && member.is_private);
        assert_eq!(member.own_side(), Side::Unknown);
        let defaults: Vec<_> = member.scopes[0].template.iter().map(|found| found.default.as_deref()).collect();
        assert_eq!((member.scopes[0].name.as_str(), defaults), ("Box", vec![None, Some("sizeof ( T )")]));
    }

    #[test]
    fn branches_know_their_macro_and_guards_are_not_branches() {
        let outline = Outline::of(SOURCE);
        let switches = |line| outline.branches_at(line).map(|branch| branch.switch.clone()).collect::<Vec<_>>();
        assert_eq!([switches(18), switches(20)], [[Some(("FAST".into(), true))], [Some(("FAST".into(), false))]]);
        assert_eq!(outline.kind(4), Some(LineKind::Directive));
    }
}
