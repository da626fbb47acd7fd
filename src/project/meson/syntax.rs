//! Meson's language, parsed for the interpreter.

use std::{path::Path, sync::LazyLock};

use anyhow::{Result, anyhow, ensure};
use regex::Regex;

use crate::{
    base::{place::Place, text},
    project::script::{Binding, Expr, MAX_NESTING, Node},
};

/// Binary operators, from the loosest to the tightest.
const OPERATORS: [&[&str]; 5] =
    [&["or"], &["and"], &["==", "!=", "<", "<=", ">", ">=", "in", "not"], &["+", "-"], &["*", "/", "%"]];

pub fn script(file: &Path) -> Result<Expr> {
    let source = text::read_script(file)?;
    let mut parser = Parser { tokens: tokens(&source, file), next: 0, depth: 0 };
    parser.block(&[""])
}

/// The tokens, ending with an empty one. A line's end is a token only outside brackets.
fn tokens<'a>(source: &'a str, file: &Path) -> Vec<(&'a str, Place)> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r"(?s)#[^\n]*|\\\r?\n|f?'''.*?'''|f?'(?:[^'\\\n]|\\.)*'|[0-9A-Za-z_]+|[=!<>+]=|[^ \t\r]")
    });
    let (mut tokens, mut brackets, mut line) = (Vec::new(), 0, 1);
    // The column of the byte at `counted`.
    let (mut column, mut counted) = (1, 0);
    for found in TOKEN.find_iter(source) {
        let token = found.as_str();
        brackets += i32::from(["(", "[", "{"].contains(&token)) - i32::from([")", "]", "}"].contains(&token));
        if !token.starts_with(['#', '\\']) && (token != "\n" || brackets <= 0) {
            (column, counted) = (column + source[counted..found.start()].chars().count() as u32, found.start());
            let width = Some(token.chars().count() as u32);
            tokens.push((token, Place { column: Some(column), width, ..Place::line(file, line) }));
        }
        line += token.matches('\n').count() as u32;
        (column, counted) = token.rfind('\n').map_or((column, counted), |at| (1, found.start() + at + 1));
    }
    tokens.push(("", Place::line(file, source.lines().count().max(1) as u32)));
    tokens
}

struct Parser<'a> {
    tokens: Vec<(&'a str, Place)>,
    next: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens.get(self.next + ahead).map_or("", |(token, _)| token)
    }

    fn take(&mut self) -> (&'a str, Place) {
        let token = self.tokens[self.next].clone();
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        token
    }

    fn accept(&mut self, token: &str) -> bool {
        (self.peek(0) == token).then(|| self.take()).is_some()
    }

    fn fault(&self, wanted: &str) -> anyhow::Error {
        let found = match self.peek(0) {
            "" => "the end of the file".into(),
            "\n" => "the end of the line".into(),
            token => format!("`{token}`"),
        };
        anyhow!("{}: expected {wanted}, found {found}", self.tokens[self.next].1)
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.accept(token) { Ok(()) } else { Err(self.fault(&format!("`{token}`"))) }
    }

    /// Goes one level deeper. The caller sets `depth` back.
    fn descend(&mut self) -> Result<usize> {
        ensure!(self.depth < MAX_NESTING, "{}: this nests over {MAX_NESTING} deep", self.tokens[self.next].1);
        self.depth += 1;
        Ok(self.depth - 1)
    }

    /// The statements before one of `ends`.
    fn block(&mut self, ends: &[&str]) -> Result<Expr> {
        let (at, mut statements, outer) = (self.tokens[self.next].1.clone(), Vec::new(), self.descend()?);
        while !ends.contains(&self.peek(0)) {
            ensure!(!self.peek(0).is_empty(), self.fault(&format!("`{}`", ends[0])));
            if !self.accept("\n") {
                statements.push(self.statement()?);
            }
        }
        self.depth = outer;
        Ok(Expr::new(Node::Sequence(statements), &at))
    }

    fn statement(&mut self) -> Result<Expr> {
        let (word, at) = self.tokens[self.next].clone();
        let node = match (word, self.peek(1)) {
            ("if", _) => return self.conditional(),
            ("foreach", name) => {
                while !["", ":"].contains(&self.take().0) {}
                let each =
                    Node::Each { name: name.into(), list: self.expression()?, body: self.block(&["endforeach"])? };
                self.take();
                each
            }
            ("continue" | "break", _) => {
                self.take();
                Node::Skip
            }
            (_, sign @ ("=" | "+=")) => {
                self.next += 2;
                let value = self.expression()?;
                let old = Expr::new(Node::Name(word.into()), &at);
                Node::Assign(Binding::Local, word.into(), if sign == "=" { value } else { old.binary("+", value) })
            }
            _ => return self.expression(),
        };
        Ok(Expr::new(node, &at))
    }

    /// From an `if` or `elif` to its `endif`.
    fn conditional(&mut self) -> Result<Expr> {
        let outer = self.descend()?;
        self.take();
        let (condition, then) = (self.expression()?, self.block(&["endif", "elif", "else"])?);
        let otherwise = if self.peek(0) == "elif" {
            Some(self.conditional()?)
        } else {
            let otherwise = self.accept("else").then(|| self.block(&["endif"])).transpose()?;
            self.take();
            otherwise
        };
        self.depth = outer;
        Ok(condition.choose(then, otherwise))
    }

    fn expression(&mut self) -> Result<Expr> {
        let outer = self.descend()?;
        let mut value = self.binary(0)?;
        if self.accept("?") {
            let then = self.expression()?;
            self.expect(":")?;
            value = value.choose(then, Some(self.expression()?));
        }
        self.depth = outer;
        Ok(value)
    }

    fn binary(&mut self, level: usize) -> Result<Expr> {
        let Some(operators) = OPERATORS.get(level) else { return self.postfix() };
        let mut left = self.binary(level + 1)?;
        while operators.contains(&self.peek(0)) {
            self.descend()?;
            let operator = self.take().0;
            let operator = if operator == "not" { self.expect("in").and(Ok("not in"))? } else { operator };
            left = left.binary(operator, self.binary(level + 1)?);
        }
        Ok(left)
    }

    fn postfix(&mut self) -> Result<Expr> {
        if ["not", "-"].contains(&self.peek(0)) {
            self.descend()?;
            let operator = if self.take().0 == "not" { "!" } else { "-" };
            return Ok(self.postfix()?.method(operator, Vec::new()));
        }
        let mut value = self.primary()?;
        while [".", "["].contains(&self.peek(0)) {
            self.descend()?;
            value = if self.take().0 == "." { self.call(Some(value))? } else { value.method("[]", self.items("]")?.0) };
        }
        Ok(value)
    }

    fn call(&mut self, receiver: Option<Expr>) -> Result<Expr> {
        let (name, at) = self.take();
        self.expect("(")?;
        let (arguments, pairs) = self.items(")")?;
        let name_of =
            |key: &Expr| if let Node::Name(name) = &*key.node { name.replace("kwargs", "**") } else { String::new() };
        let named = pairs.into_iter().map(|(key, value)| (name_of(&key), value)).collect();
        // Meson's built-in objects are namespaces.
        let (receiver, name) = match receiver.as_ref().map(|receiver| &*receiver.node) {
            Some(Node::Name(object)) if object == "meson" || object.ends_with("_machine") => {
                (None, format!("{object}.{name}"))
            }
            _ => (receiver, name.into()),
        };
        Ok(Expr::new(Node::Call { receiver, name, arguments, named }, &at))
    }

    /// The plain items and the `key: value` items before a closing bracket.
    fn items(&mut self, close: &str) -> Result<Items> {
        let (mut plain, mut pairs) = Items::default();
        while !self.accept(close) {
            let item = self.expression()?;
            if self.accept(":") {
                pairs.push((item, self.expression()?))
            } else {
                plain.push(item)
            }
            ensure!(self.accept(",") || self.peek(0) == close, self.fault(&format!("`,` or `{close}`")));
        }
        Ok((plain, pairs))
    }

    fn primary(&mut self) -> Result<Expr> {
        let is_word = self.peek(0).starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let is_text = self.peek(0).len() > 1 && self.peek(0).ends_with('\'');
        ensure!(is_word || is_text || ["(", "[", "{"].contains(&self.peek(0)), self.fault("a value"));
        if is_word && self.peek(1) == "(" {
            return self.call(None);
        }
        let (token, at) = self.take();
        let node = match token {
            "(" => Node::Sequence(self.items(")")?.0),
            "[" => Node::List(self.items("]")?.0),
            "{" => Node::Map(self.items("}")?.1),
            "true" | "false" => Node::Truth(token == "true"),
            _ if is_text => return Ok(string(token, &at)),
            _ => token.parse().map_or_else(|_| Node::Name(token.into()), Node::Number),
        };
        Ok(Expr::new(node, &at))
    }
}

type Items = (Vec<Expr>, Vec<(Expr, Expr)>);

fn string(token: &str, at: &Place) -> Expr {
    let Some(template) = token.strip_prefix('f') else { return Expr::text(token.trim_matches('\''), at) };
    let piece = |(position, piece): (usize, &str)| match position % 2 {
        0 => Expr::text(piece, at),
        _ => Expr::new(Node::Name(piece.into()), at),
    };
    Expr::concatenation(template.trim_matches('\'').split('@').enumerate().map(piece).collect(), at)
}
