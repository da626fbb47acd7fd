//! The functions of a Python file, which Numba, Triton and FLAME GPU turn into kernels.

use std::ops::RangeInclusive;

use tree_sitter::{Node, Parser};

/// A decorator with one of these in its name compiles the function.
const COMPILING: [&str; 5] = ["jit", "vectorize", "kernel", "agent_function", "device_function"];

pub struct Function {
    pub name: String,
    pub lines: RangeInclusive<u32>,
    /// The line of its first statement that is likely to have code.
    pub entry: u32,
    /// Whether a decorator compiles it. A call may do that too.
    pub is_compiled: bool,
    /// Whether that is Warp's, going by the usual names of its module.
    pub is_warps: bool,
}

/// Outer functions come before those inside them.
pub fn functions(text: &str) -> Vec<Function> {
    let mut parser = Parser::new();
    let tree = parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok().and_then(|()| parser.parse(text, None));
    let (mut found, mut pending) = (Vec::new(), Vec::from_iter(tree.as_ref().map(|tree| tree.root_node())));
    while let Some(node) = pending.pop() {
        found.extend((node.kind() == "function_definition").then(|| function(node, text)).flatten());
        pending.extend(children(node));
    }
    found
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn function(node: Node, text: &str) -> Option<Function> {
    let first_line = |node: Node| node.start_position().row as u32 + 1;
    let is_statement =
        |node: &Node| node.kind() != "comment" && node.named_child(0).is_none_or(|only| only.kind() != "string");
    let whole = node.parent().filter(|parent| parent.kind() == "decorated_definition").unwrap_or(node);
    let decorators = &text[whole.start_byte()..node.start_byte()];
    let statements: Vec<_> = children(node.child_by_field_name("body")?).into_iter().filter(is_statement).collect();
    let survives_triton = |statement: &&Node| {
        let written = text[statement.byte_range()].lines().next().unwrap_or_default();
        written.contains('(') && !["constexpr", "static_", "assume"].iter().any(|word| written.contains(word))
    };
    let entry = statements.iter().find(survives_triton).filter(|_| decorators.contains("triton"));
    let entry = entry.or(statements.first()).copied();
    Some(Function {
        name: text[node.child_by_field_name("name")?.byte_range()].into(),
        lines: first_line(whole)..=node.end_position().row as u32 + 1,
        entry: first_line(entry.unwrap_or(node)),
        is_compiled: COMPILING.iter().any(|word| decorators.contains(word)),
        is_warps: ["@wp.", "@warp."].iter().any(|start| decorators.contains(start)),
    })
}
