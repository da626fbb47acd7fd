//! The branches of `#if`.

use std::ops::Range;

use super::lexer;

/// The lines between one conditional directive and the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Branch {
    /// From the line of its directive to that of the one that ends it.
    pub lines: Range<u32>,
    /// Such as `#ifdef FAST`, or `#else of #ifdef FAST`.
    pub directive: String,
    /// The one macro that decides it, and whether that must be set, where it is that simple.
    pub switch: Option<(String, bool)>,
}

impl Branch {
    /// Whether no build ever compiles it.
    pub fn is_never_taken(&self) -> bool {
        self.directive == "#if 0"
    }
}

/// Collects branches as directives go by.
#[derive(Default)]
pub struct Conditionals {
    open: Vec<Branch>,
    /// Inner branches come before those around them.
    pub closed: Vec<Branch>,
}

impl Conditionals {
    pub fn directive(&mut self, line: u32, name: &str, operand: &str) {
        let directive = format!("#{name} {operand}");
        let opened = match name {
            "if" | "ifdef" | "ifndef" => Some((directive, switch(name, operand))),
            "elif" | "elifdef" | "elifndef" => self.close(line).map(|_| (directive, switch(name, operand))),
            "else" => self.close(line).map(|before| {
                (format!("#else of {}", before.directive), before.switch.map(|(name, set)| (name, !set)))
            }),
            "endif" => self.close(line).and(None),
            // An include guard decides nothing.
            "define" => {
                let guard = format!("#ifndef {operand}");
                if let Some(branch) = self.open.last_mut().filter(|branch| branch.directive == guard) {
                    branch.directive.clear();
                }
                None
            }
            _ => None,
        };
        self.open.extend(opened.map(|(directive, switch)| Branch { lines: line..line, directive, switch }));
    }

    fn close(&mut self, line: u32) -> Option<Branch> {
        let mut branch = self.open.pop()?;
        branch.lines.end = line;
        if !branch.directive.is_empty() {
            self.closed.push(branch.clone());
        }
        Some(branch)
    }
}

fn switch(directive: &str, operand: &str) -> Option<(String, bool)> {
    let tokens: Vec<_> = lexer::tokens(operand).filter(|token| !["defined", "(", ")"].contains(token)).collect();
    let (name, set) = match tokens[..] {
        [name] => (name, !directive.ends_with("ndef")),
        ["!", name] => (name, false),
        _ => return None,
    };
    name.starts_with(|c: char| c.is_alphabetic() || c == '_').then(|| (name.into(), set))
}
