//! Lambdas, and the uses of macros that may expand to one.
//!
//! Which of them run on the GPU depends on macros from other files, so all are listed.

use super::{Definition, lexer, macros};

/// Words that are followed by parentheses or a block, and are no macros.
const KEYWORDS: [&str; 12] =
    ["if", "for", "while", "switch", "catch", "return", "sizeof", "else", "do", "constexpr", "mutable", "noexcept"];
/// The most tokens, outside parentheses, between a lambda's start and its body.
const MAX_SPECIFIERS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LambdaForm {
    /// Surely a lambda: `[=] DEVICE (int i) {…}`, or `LAMBDA(int i) {…}` as an argument.
    Expression,
    /// A statement such as `FOR_EACH(i, n) {…}`.
    Block,
    /// A call with no block after it, such as `FOR_ALL(i, n, …)`.
    Call,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lambda {
    pub form: LambdaForm,
    /// Outside functions it is not marked as a lambda: a macro there may define a whole kernel.
    pub definition: Definition,
}

impl Lambda {
    /// Whether both are in the same function.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.definition.body == other.definition.body
    }

    /// Whether it is anything but what looks like a function's call.
    pub fn is_conspicuous(&self) -> bool {
        self.form != LambdaForm::Call || self.definition.has_macros()
    }
}

struct Tokens<'a> {
    tokens: &'a [(&'a str, u32)],
    /// For each opening bracket, the position of the closing one, or else the last position.
    closing: Vec<usize>,
}

/// The lambdas among a file's tokens, each with its line, shortest first.
pub fn find(tokens: &[(&str, u32)], functions: &[Definition]) -> Vec<Lambda> {
    let all = Tokens::new(tokens);
    let lambda = |start: usize| {
        let (form, markers, body, end) = all.lambda_at(start)?;
        let [first_line, brace_line, last_line] = [start, body, end].map(|at| tokens[at].1);
        let found = Definition { first_line, brace_line, last_line, markers, ..Definition::default() };
        let next = functions.get(functions.partition_point(|function| function.body.end < start));
        let definition = match next.filter(|function| function.body.start < start) {
            Some(parent) => Definition {
                name: parent.name.clone(),
                is_lambda: true,
                is_template: parent.is_template,
                last_line: last_line.min(parent.last_line),
                body: parent.body.clone(),
                ..found
            },
            None if form == LambdaForm::Call && macros::is_marker(all.word(start)) => {
                Definition { name: all.word(start).into(), ..found }
            }
            None => return None,
        };
        Some(Lambda { form, definition })
    };
    let mut lambdas: Vec<_> = (0..tokens.len()).filter_map(lambda).collect();
    lambdas.sort_by_key(|lambda| lambda.definition.last_line - lambda.definition.first_line);
    lambdas
}

impl<'a> Tokens<'a> {
    fn new(tokens: &'a [(&'a str, u32)]) -> Self {
        // Each kind has a stack of its own, so that the branches of an `#if` upset as few pairs as possible.
        let (mut closing, mut open) = (vec![tokens.len().saturating_sub(1); tokens.len()], [const { Vec::new() }; 3]);
        for (at, (token, _)) in tokens.iter().enumerate() {
            if let Some(kind) = "([{".find(token) {
                open[kind].push(at);
            } else if let Some(start) = ")]}".find(token).and_then(|kind| open[kind].pop()) {
                closing[start] = at;
            }
        }
        Self { tokens, closing }
    }

    fn word(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or(";", |(word, _)| word)
    }

    /// The form, possible qualifiers, opening brace and end of a lambda that starts here.
    fn lambda_at(&self, start: usize) -> Option<(LambdaForm, Vec<String>, usize, usize)> {
        let (word, before, next) = (self.word(start), self.word(start.wrapping_sub(1)), self.word(start + 1));
        let follows_value = before.starts_with(lexer::is_word) && before != "return" || ")][".contains(before);
        if word == "[" && !follows_value && next != "[" {
            let specifiers = self.closing[start] + 1;
            let body = self.body_after(specifiers, true)?;
            let before_parameters = (specifiers..body).map(|at| self.word(at));
            let markers = before_parameters.take_while(|word| is_name(word)).map(String::from).collect();
            return Some((LambdaForm::Expression, markers, body, self.closing[body]));
        }
        // A macro that stands for the qualifiers alone belongs to the `[…]` before it.
        if !is_name(word) || before == "]" || !(next == "(" || next == "{" && macros::is_marker(word)) {
            return None;
        }
        let is_operand = next == "(" && (before == "return" || ",(=".contains(before));
        Some(match self.body_after(start + 1, false) {
            Some(body) => {
                let form = if is_operand { LambdaForm::Expression } else { LambdaForm::Block };
                (form, vec![word.into()], body, self.closing[body])
            }
            None => (LambdaForm::Call, vec![word.into()], start, self.closing[start + 1]),
        })
    }

    /// The opening brace that follows parameters, specifiers and a return type.
    fn body_after(&self, mut at: usize, mut allows_any_word: bool) -> Option<usize> {
        let mut angles = 0;
        for _ in 0..MAX_SPECIFIERS {
            match self.word(at) {
                "{" => return Some(at),
                "(" => at = self.closing[at],
                "-" if self.word(at + 1) == ">" => (allows_any_word, at) = (true, at + 1),
                "mutable" | "noexcept" | "constexpr" => {}
                ";" | ")" | "}" | "=" => return None,
                _ if !allows_any_word => return None,
                "<" => angles += 1,
                ">" => angles -= 1,
                "," if angles <= 0 => return None,
                _ => {}
            }
            at += 1;
        }
        None
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_') && !KEYWORDS.contains(&word)
}
