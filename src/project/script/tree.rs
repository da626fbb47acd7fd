//! The form that every script language is lowered to.

use std::{cell::Cell, mem, rc::Rc};

use crate::base::place::Place;

/// How deep expressions and calls may nest.
pub const MAX_NESTING: usize = 200;

/// Drops a part of a tree. A script can grow one to any depth, and what would overflow the stack is leaked.
pub fn drop_unless_deep<T>(part: T) {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.get();
    DEPTH.set(depth + 1);
    if depth < MAX_NESTING {
        drop(part)
    } else {
        mem::forget(part)
    }
    DEPTH.set(depth);
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub node: Rc<Node>,
    pub at: Place,
}

impl Drop for Expr {
    fn drop(&mut self) {
        drop_unless_deep(Rc::get_mut(&mut self.node).map(|node| mem::replace(node, Node::Nothing)));
    }
}

/// Which variable an assignment sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// A new one, as Rust's `let` does.
    Fresh,
    /// That of the innermost scope, new or not.
    Local,
    /// The nearest that exists.
    Nearest,
}

#[derive(Debug)]
pub enum Node {
    /// `None`, an `Err`, or no value.
    Nothing,
    Truth(bool),
    Number(i64),
    Text(String),
    /// Syntax that is not followed, with the expressions inside it, which may or may not run.
    Opaque(Vec<Expr>),
    Name(String),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    /// A function, or with a receiver a method. Operators are methods named by their sign.
    Call {
        receiver: Option<Expr>,
        name: String,
        arguments: Vec<Expr>,
        named: Vec<(String, Expr)>,
    },
    Assign(Binding, String, Expr),
    If {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    /// A loop, whose value is the list of its body's values.
    Each {
        name: String,
        list: Expr,
        body: Expr,
    },
    /// Statements, with the value of the last.
    Sequence(Vec<Expr>),
    /// An expression with variables of its own.
    Scope(Expr),
    /// Its parameters have a name and a default.
    Function {
        parameters: Vec<(String, Expr)>,
        body: Expr,
    },
    Return(Expr),
    /// `continue`.
    Skip,
}

impl Expr {
    pub fn new(node: Node, at: &Place) -> Self {
        Self { node: node.into(), at: at.clone() }
    }

    pub fn text(text: &str, at: &Place) -> Self {
        Self::new(Node::Text(text.into()), at)
    }

    pub fn call(name: &str, arguments: Vec<Expr>, at: &Place) -> Self {
        Self::new(Node::Call { receiver: None, name: name.into(), arguments, named: Vec::new() }, at)
    }

    pub fn method(self, name: &str, arguments: Vec<Expr>) -> Self {
        let at = self.at.clone();
        Self::new(Node::Call { receiver: Some(self), name: name.into(), arguments, named: Vec::new() }, &at)
    }

    /// The pieces as one text.
    pub fn concatenation(pieces: Vec<Expr>, at: &Place) -> Self {
        Self::text("", at).method("join", vec![Self::new(Node::List(pieces), at)])
    }

    /// `then` if this holds. Without `otherwise`, nothing.
    pub fn choose(self, then: Expr, otherwise: Option<Expr>) -> Self {
        let at = self.at.clone();
        let otherwise = otherwise.unwrap_or_else(|| Self::new(Node::Nothing, &at));
        Self::new(Node::If { condition: self, then, otherwise }, &at)
    }

    pub fn binary(self, operator: &str, right: Expr) -> Self {
        match operator {
            "!=" => self.binary("==", right).method("!", Vec::new()),
            "not in" => self.binary("in", right).method("!", Vec::new()),
            "in" => right.method("contains", vec![self]),
            "and" => self.method("&&", vec![right]),
            "or" => self.method("||", vec![right]),
            _ => self.method(operator, vec![right]),
        }
    }
}
