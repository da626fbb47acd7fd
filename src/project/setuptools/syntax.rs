//! A `setup.py`, lowered for the interpreter.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, bail};
use tree_sitter::{Node as Syntax, Parser};

use crate::{
    base::{place::Place, text},
    project::script::{Binding, Expr, MAX_NESTING, Node},
};

const LONGEST_LINE: usize = 4096;

pub fn script(file: &Path) -> Result<Expr> {
    // Python also takes a carriage return alone for the end of a line.
    let source = text::read_script(file)?.replace("\r\n", "\n").replace('\r', "\n");
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into())?;
    let tree = parser.parse(&source, None).with_context(|| format!("{} cannot be parsed", Place::file(file)))?;
    let mut lowering = Lowering { file, source: &source, imports: HashMap::new(), depth: 0 };
    let mut faulty = tree.root_node();
    if faulty.has_error() {
        while let Some(inner) = faulty.children(&mut faulty.walk()).find(|child| child.has_error()) {
            faulty = inner;
        }
        bail!("{}: this is not valid Python", lowering.place(faulty));
    }
    let at = Place::file(file);
    let given =
        |name: &str, value: &str| Expr::new(Node::Assign(Binding::Local, name.into(), Expr::text(value, &at)), &at);
    let body = vec![
        given("__name__", "__main__"),
        given("__file__", &file.to_string_lossy()),
        lowering.lower(tree.root_node()),
    ];
    Ok(Expr::new(Node::Sequence(body), &at))
}

struct Lowering<'a> {
    file: &'a Path,
    source: &'a str,
    /// The full name of each imported name.
    imports: HashMap<&'a str, String>,
    depth: usize,
}

fn parts(syntax: Syntax) -> Vec<Syntax> {
    syntax.named_children(&mut syntax.walk()).filter(|child| !child.is_extra()).collect()
}

impl<'a> Lowering<'a> {
    fn text(&self, syntax: Syntax) -> &'a str {
        &self.source[syntax.byte_range()]
    }

    fn place(&self, syntax: Syntax) -> Place {
        let start = syntax.start_position();
        // Counting characters from the line's start, for each token, would be slow in a generated file.
        if start.column > LONGEST_LINE {
            return Place::line(self.file, start.row as u32 + 1);
        }
        let before = &self.source[syntax.start_byte() - start.column..syntax.start_byte()];
        let width = (start.row == syntax.end_position().row).then(|| self.text(syntax).chars().count() as u32);
        Place { column: Some(before.chars().count() as u32 + 1), width, ..Place::line(self.file, start.row as u32 + 1) }
    }

    fn all(&mut self, syntax: &[Syntax]) -> Vec<Expr> {
        syntax.iter().map(|part| self.lower(*part)).collect()
    }

    fn field(&mut self, syntax: Syntax, name: &str) -> Option<Expr> {
        Some(self.lower(syntax.child_by_field_name(name)?))
    }

    fn lower(&mut self, syntax: Syntax) -> Expr {
        self.depth += 1;
        let followed =
            (self.depth < MAX_NESTING / 2).then(|| self.statement(syntax).or_else(|| self.expression(syntax)));
        self.depth -= 1;
        followed.flatten().unwrap_or_else(|| Expr::new(Node::Opaque(Vec::new()), &self.place(syntax)))
    }

    fn statement(&mut self, syntax: Syntax) -> Option<Expr> {
        let (at, inside) = (self.place(syntax), parts(syntax));
        let node = match syntax.kind() {
            "module" | "block" | "expression_statement" | "else_clause" => Node::Sequence(self.all(&inside)),
            "with_statement" | "try_statement" => return self.field(syntax, "body"),
            "decorated_definition" => return self.field(syntax, "definition"),
            "import_statement" | "import_from_statement" => self.import(syntax),
            "if_statement" => {
                let mut rest = None;
                for clause in inside.iter().rev().filter(|part| part.kind().ends_with("_clause")).chain([&syntax]) {
                    rest = Some(match self.field(*clause, "condition") {
                        Some(condition) => condition.choose(self.field(*clause, "consequence")?, rest),
                        None => self.lower(*clause),
                    });
                }
                return rest;
            }
            "for_statement" => {
                let body = self.field(syntax, "body")?;
                return self.each(syntax, body);
            }
            "while_statement" => Node::Opaque(vec![self.field(syntax, "body")?]),
            "function_definition" => {
                let parameters =
                    parts(syntax.child_by_field_name("parameters")?).into_iter().map(|it| self.parameter(it)).collect();
                let body =
                    Expr::new(Node::Sequence(vec![self.field(syntax, "body")?, Expr::new(Node::Nothing, &at)]), &at);
                let name = self.text(syntax.child_by_field_name("name")?);
                Node::Assign(Binding::Local, name.into(), Expr::new(Node::Function { parameters, body }, &at))
            }
            "return_statement" => Node::Return(Expr::new(Node::Sequence(self.all(&inside)), &at)),
            "continue_statement" => Node::Skip,
            "assignment" => {
                let value = self.field(syntax, "right")?;
                return self.assignment(syntax.child_by_field_name("left")?, value);
            }
            "augmented_assignment" => {
                let operator = self.text(syntax.child_by_field_name("operator")?).trim_end_matches('=');
                // A list grows in place, under all its names. A tuple does not.
                let is_in_place = operator == "+" && syntax.child_by_field_name("right")?.kind() != "tuple";
                let operator = if is_in_place { "+=" } else { operator };
                let value = self.field(syntax, "left")?.binary(operator, self.field(syntax, "right")?);
                return self.assignment(syntax.child_by_field_name("left")?, value);
            }
            _ => return None,
        };
        Some(Expr::new(node, &at))
    }

    fn import(&mut self, syntax: Syntax) -> Node {
        let module = syntax.child_by_field_name("module_name").map(|name| format!("{}.", self.text(name)));
        for imported in syntax.children_by_field_name("name", &mut syntax.walk()) {
            let name = self.text(imported.child_by_field_name("name").unwrap_or(imported));
            let (alias, name) = match imported.child_by_field_name("alias") {
                Some(alias) => (self.text(alias), name),
                None => [name.split('.').next().unwrap_or(name); 2].into(),
            };
            self.imports.insert(alias, format!("{}{name}", module.as_deref().unwrap_or_default()));
        }
        Node::Nothing
    }

    fn parameter(&mut self, syntax: Syntax) -> (String, Expr) {
        let name = self.text(syntax).split([':', '=']).next().unwrap_or_default().trim();
        (name.into(), self.field(syntax, "value").unwrap_or_else(|| Expr::new(Node::Nothing, &self.place(syntax))))
    }

    fn each(&mut self, clause: Syntax, body: Expr) -> Option<Expr> {
        let at = self.place(clause);
        let item = self.assignment(clause.child_by_field_name("left")?, Expr::new(Node::Name("for".into()), &at))?;
        let body = Expr::new(Node::Sequence(vec![item, body]), &at);
        Some(Expr::new(Node::Each { name: "for".into(), list: self.field(clause, "right")?, body }, &at))
    }

    fn assignment(&mut self, target: Syntax, value: Expr) -> Option<Expr> {
        let at = self.place(target);
        Some(match target.kind() {
            "identifier" => Expr::new(Node::Assign(Binding::Local, self.text(target).into(), value), &at),
            "subscript" => self.field(target, "value")?.method("[]=", vec![self.field(target, "subscript")?, value]),
            "pattern_list" | "tuple_pattern" => {
                let item = |position: usize| {
                    Expr::new(Node::Name("=".into()), &at)
                        .method("[]", vec![Expr::new(Node::Number(position as i64), &at)])
                };
                let mut steps = vec![Expr::new(Node::Assign(Binding::Fresh, "=".into(), value), &at)];
                steps.extend(
                    parts(target)
                        .into_iter()
                        .enumerate()
                        .filter_map(|(position, part)| self.assignment(part, item(position))),
                );
                Expr::new(Node::Sequence(steps), &at)
            }
            _ => value,
        })
    }

    /// The full name of something that is reached through an import, such as `os.path.join`.
    fn imported(&self, syntax: Syntax) -> Option<String> {
        let written = self.text(syntax);
        let first =
            written.split('.').next().filter(|_| written.chars().all(|c| c.is_alphanumeric() || "._".contains(c)))?;
        Some(format!("{}{}", self.imports.get(first)?, &written[first.len()..]))
    }

    fn expression(&mut self, syntax: Syntax) -> Option<Expr> {
        let (at, inside) = (self.place(syntax), parts(syntax));
        if let Some(name) = self.imported(syntax) {
            return Some(Expr::call(&name, Vec::new(), &at));
        }
        let node = match syntax.kind() {
            "identifier" => Node::Name(self.text(syntax).into()),
            "integer" => Node::Number(self.text(syntax).parse().ok()?),
            "float" | "string_content" => Node::Text(self.text(syntax).into()),
            "true" | "false" => Node::Truth(syntax.kind() == "true"),
            "none" => Node::Nothing,
            "string_start" | "string_end" => Node::Text(String::new()),
            "string" | "concatenated_string" => return Some(Expr::concatenation(self.all(&inside), &at)),
            "interpolation" | "parenthesized_expression" | "list_splat" => return Some(self.lower(*inside.first()?)),
            "list" | "tuple" | "set" | "expression_list" => Node::List(self.all(&inside)),
            "dictionary" => {
                let pair = |pair: &Syntax| Some((self.field(*pair, "key")?, self.field(*pair, "value")?));
                Node::Map(inside.iter().map(pair).collect::<Option<_>>()?)
            }
            "list_comprehension" | "generator_expression" => {
                let body = self.lower(*inside.first()?);
                return inside[1..].iter().rev().try_fold(body, |body, clause| match clause.kind() {
                    "if_clause" => Some(self.lower(clause.named_child(0)?).choose(body, None)),
                    _ => self.each(*clause, body),
                });
            }
            "conditional_expression" => {
                let [then, condition, otherwise] = self.all(&inside).try_into().ok()?;
                return Some(condition.choose(then, Some(otherwise)));
            }
            "not_operator" => return Some(self.field(syntax, "argument")?.method("!", Vec::new())),
            "binary_operator" | "boolean_operator" | "comparison_operator" => return self.operation(syntax, &inside),
            "subscript" => {
                return Some(self.field(syntax, "value")?.method("[]", vec![self.field(syntax, "subscript")?]));
            }
            "attribute" => return Some(self.field(syntax, "object")?.method(self.text(*inside.last()?), Vec::new())),
            "call" => return self.call(syntax),
            _ => return None,
        };
        Some(Expr::new(node, &at))
    }

    fn operation(&mut self, syntax: Syntax, operands: &[Syntax]) -> Option<Expr> {
        let [left, right] = *operands else { return None };
        let operator = match syntax.child_by_field_name("operator").or(syntax.child_by_field_name("operators"))?.kind()
        {
            "is" => "==",
            "is not" => "!=",
            other => other,
        };
        if self.imported(right).is_some_and(|name| name == "os.environ") {
            let value = Expr::call("os.getenv", vec![self.lower(left)], &self.place(syntax));
            return Some(value.method(if operator == "in" { "is_some" } else { "is_none" }, Vec::new()));
        }
        Some(self.lower(left).binary(operator, self.lower(right)))
    }

    fn call(&mut self, syntax: Syntax) -> Option<Expr> {
        let (function, list) = (syntax.child_by_field_name("function")?, syntax.child_by_field_name("arguments")?);
        let (mut arguments, mut named) = (Vec::new(), Vec::new());
        for argument in if list.kind() == "argument_list" { parts(list) } else { vec![list] } {
            match argument.kind() {
                "keyword_argument" => {
                    named.push((self.text(argument.named_child(0)?).into(), self.field(argument, "value")?))
                }
                "dictionary_splat" => named.push(("**".into(), self.lower(argument.named_child(0)?))),
                _ => arguments.push(self.lower(argument)),
            }
        }
        let (receiver, name) = match (self.imported(function), function.child_by_field_name("attribute")) {
            (Some(name), _) => (None, name),
            (None, Some(method)) => (self.field(function, "object"), self.text(method).into()),
            (None, None) => (None, self.text(function).into()),
        };
        if name == "dict" && arguments.is_empty() {
            let at = self.place(syntax);
            return Some(Expr::new(
                Node::Map(named.into_iter().map(|(key, value): (String, _)| (Expr::text(&key, &at), value)).collect()),
                &at,
            ));
        }
        Some(Expr::new(Node::Call { receiver, name, arguments, named }, &self.place(function)))
    }
}
