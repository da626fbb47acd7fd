//! A build script's Rust, lowered for the interpreter.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail};
use proc_macro2::Span;
use quote::ToTokens;
use syn::{Attribute, Block, Item, Lit, Pat, Stmt, spanned::Spanned};

use super::{
    macros,
    nesting::{self, MAX_BRACKETS, MAX_OPERATORS},
};
use crate::{
    base::{place::Place, text},
    project::script::{Binding, Expr, Node},
};

/// The call that stands for `&mut x` being handed to a function that the script does not define.
pub const LENT: &str = "&mut";
const MAX_MODULES: usize = 64;

/// A build script with its modules, ending in a call of `main`, and the files that it is made of.
pub fn script(file: &Path) -> Result<(Expr, Vec<PathBuf>)> {
    let mut lowering = Lowering { file: file.into(), files: Vec::new(), imports: HashMap::new(), defined: Vec::new() };
    let mut items = lowering.read(file)?;
    items.push(Expr::call("main", Vec::new(), &Place::file(file)));
    Ok((Expr::new(Node::Sequence(items), &Place::file(file)), lowering.files))
}

pub struct Lowering {
    file: PathBuf,
    files: Vec<PathBuf>,
    /// The full path of each name that a `use` brings in.
    imports: HashMap<String, String>,
    /// The script's own modules and types. Their functions are known by the last part of their name.
    defined: Vec<String>,
}

impl Lowering {
    fn read(&mut self, file: &Path) -> Result<Vec<Expr>> {
        let (source, line) = (text::read_script(file)?, |span: Span| Place::line(file, span.start().line as u32));
        // A first line such as `#!/usr/bin/env cargo` need not be made of tokens, and syn passes over it.
        let tokens = source.parse().or_else(|_| source[source.find('\n').unwrap_or(0)..].parse());
        if let Some(span) = tokens.ok().and_then(nesting::too_deep) {
            bail!("{}: this nests over {MAX_BRACKETS} brackets or {MAX_OPERATORS} operators deep", line(span));
        }
        let parsed = syn::parse_file(&source).map_err(|error| anyhow!("{}: {error}", line(error.span())))?;
        self.files.push(file.into());
        let outer = std::mem::replace(&mut self.file, file.into());
        let items = self.items(&parsed.items.iter().collect::<Vec<_>>());
        self.file = outer;
        Ok(items)
    }

    pub fn place(&self, syntax: &impl Spanned) -> Place {
        let (start, end) = (syntax.span().start(), syntax.span().end());
        let width = (start.line == end.line).then(|| end.column.saturating_sub(start.column) as u32);
        Place { column: Some(start.column as u32 + 1), width, ..Place::line(&self.file, start.line as u32) }
    }

    /// Items can be used before they are written, so names come first, then functions, then constants.
    fn items(&mut self, items: &[&Item]) -> Vec<Expr> {
        for item in items {
            match item {
                Item::Use(import) => self.import(&import.tree, ""),
                Item::Mod(module) => self.defined.push(module.ident.to_string()),
                Item::Struct(record) => self.defined.push(record.ident.to_string()),
                _ => {}
            }
        }
        let (constants, others): (Vec<&Item>, _) =
            items.iter().partition(|item| matches!(item, Item::Const(_) | Item::Static(_)));
        others.into_iter().chain(constants).flat_map(|item| self.item(item)).collect()
    }

    fn import(&mut self, tree: &syn::UseTree, prefix: &str) {
        match tree {
            syn::UseTree::Path(path) => self.import(&path.tree, &format!("{prefix}{}::", path.ident)),
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.import(tree, prefix)),
            syn::UseTree::Name(name) => {
                drop(self.imports.insert(name.ident.to_string(), format!("{prefix}{}", name.ident)))
            }
            syn::UseTree::Rename(name) => {
                drop(self.imports.insert(name.rename.to_string(), format!("{prefix}{}", name.ident)))
            }
            syn::UseTree::Glob(_) => {}
        }
    }

    fn item(&mut self, item: &Item) -> Vec<Expr> {
        let mut constant = |name: &syn::Ident, value| {
            Expr::new(Node::Assign(Binding::Fresh, name.to_string(), self.expression(value)), &self.place(name))
        };
        match item {
            Item::Const(item) => vec![constant(&item.ident, &item.expr)],
            Item::Static(item) => vec![constant(&item.ident, &item.expr)],
            Item::Fn(item) => vec![self.function(&item.attrs, &item.sig, &item.block)],
            Item::Impl(block) => {
                let methods = block
                    .items
                    .iter()
                    .filter_map(|item| if let syn::ImplItem::Fn(method) = item { Some(method) } else { None });
                methods.map(|method| self.function(&method.attrs, &method.sig, &method.block)).collect()
            }
            Item::Mod(syn::ItemMod { content: Some((_, items)), .. }) => self.items(&items.iter().collect::<Vec<_>>()),
            Item::Mod(module) if self.files.len() < MAX_MODULES => {
                let beside = [format!("{}.rs", module.ident), format!("{}/mod.rs", module.ident)]
                    .map(|name| self.file.with_file_name(name));
                // The functions of a module that cannot be read are unknown, like those of any crate.
                beside.iter().find_map(|file| self.read(file).ok()).unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }

    fn function(&mut self, attributes: &[Attribute], signature: &syn::Signature, block: &Block) -> Expr {
        let at = self.place(&signature.ident);
        let parameter = |input: &syn::FnArg| match input {
            syn::FnArg::Receiver(_) => "self".into(),
            syn::FnArg::Typed(typed) => bound_name(&typed.pat),
        };
        let parameters =
            signature.inputs.iter().map(|input| (parameter(input), Expr::new(Node::Nothing, &at))).collect();
        let function = Expr::new(Node::Function { parameters, body: self.block(block) }, &at);
        self.configured(attributes, Expr::new(Node::Assign(Binding::Local, signature.ident.to_string(), function), &at))
    }

    /// Code under its `#[cfg(…)]` attributes.
    fn configured(&self, attributes: &[Attribute], code: Expr) -> Expr {
        let conditions = attributes.iter().filter(|it| it.path().is_ident("cfg")).filter_map(|it| it.parse_args().ok());
        conditions.fold(code, |code, condition| macros::condition(self, &condition).choose(code, None))
    }

    fn block(&mut self, block: &Block) -> Expr {
        let items =
            block.stmts.iter().filter_map(|statement| if let Stmt::Item(item) = statement { Some(item) } else { None });
        let mut statements = self.items(&items.collect::<Vec<_>>());
        statements.extend(block.stmts.iter().filter_map(|statement| self.statement(statement)));
        let at = self.place(&block.brace_token.span.open());
        if !matches!(block.stmts.last(), Some(Stmt::Expr(_, None) | Stmt::Macro(_))) {
            statements.push(Expr::new(Node::Nothing, &at));
        }
        Expr::new(Node::Scope(Expr::new(Node::Sequence(statements), &at)), &at)
    }

    fn statement(&mut self, statement: &Stmt) -> Option<Expr> {
        let (attributes, code) = match statement {
            Stmt::Item(_) => return None,
            Stmt::Macro(call) => (&call.attrs[..], macros::lower(self, &call.mac)),
            Stmt::Local(local) => {
                let nothing = Expr::new(Node::Nothing, &self.place(&local.let_token));
                let value = local.init.as_ref().map_or(nothing, |init| self.expression(&init.expr));
                let matched = self.matching(&local.pat, value);
                let diverge =
                    local.init.as_ref().and_then(|init| init.diverge.as_ref()).map(|(_, code)| self.expression(code));
                (
                    &local.attrs[..],
                    diverge
                        .into_iter()
                        .fold(matched, |matched, code| matched.method("!", Vec::new()).choose(code, None)),
                )
            }
            Stmt::Expr(code, _) => {
                let attributes = match code {
                    syn::Expr::Block(code) => &code.attrs[..],
                    syn::Expr::Call(code) => &code.attrs,
                    syn::Expr::MethodCall(code) => &code.attrs,
                    syn::Expr::If(code) => &code.attrs,
                    _ => &[],
                };
                (attributes, self.expression(code))
            }
        };
        Some(self.configured(attributes, code))
    }

    /// Binds a pattern's names to a value, and tells whether it matches.
    pub fn matching(&mut self, pattern: &Pat, value: Expr) -> Expr {
        let at = value.at.clone();
        let subject = format!("matched at {:?}", pattern.span().start());
        let test = self.test(pattern, &Expr::new(Node::Name(subject.clone()), &at));
        Expr::new(Node::Sequence(vec![Expr::new(Node::Assign(Binding::Fresh, subject, value), &at), test]), &at)
    }

    fn test(&mut self, pattern: &Pat, value: &Expr) -> Expr {
        let (at, it) = (&value.at, || value.clone());
        let holds = Expr::new(Node::Truth(true), at);
        match pattern {
            Pat::Ident(name) if name.ident == "None" => it().method("is_none", Vec::new()),
            Pat::Ident(name) => Expr::new(
                Node::Sequence(vec![Expr::new(Node::Assign(Binding::Fresh, name.ident.to_string(), it()), at), holds]),
                at,
            ),
            Pat::Wild(_) => holds,
            Pat::Type(typed) => self.test(&typed.pat, value),
            Pat::Reference(reference) => self.test(&reference.pat, value),
            Pat::Lit(literal) => it().binary("==", self.literal(&literal.lit)),
            Pat::Guard(guarded) => self.test(&guarded.pat, value).binary("and", self.expression(&guarded.guard)),
            Pat::Or(cases) => cases
                .cases
                .iter()
                .fold(Expr::new(Node::Truth(false), at), |any, case| any.binary("or", self.test(case, value))),
            Pat::Tuple(parts) => parts.elems.iter().enumerate().fold(holds, |all, (position, part)| {
                all.binary(
                    "and",
                    self.test(part, &it().method("[]", vec![Expr::new(Node::Number(position as i64), at)])),
                )
            }),
            Pat::TupleStruct(variant) if variant.path.is_ident("Err") => it().method("is_none", Vec::new()),
            Pat::TupleStruct(variant) if variant.path.is_ident("Some") || variant.path.is_ident("Ok") => variant
                .elems
                .iter()
                .fold(it().method("is_some", Vec::new()), |all, part| all.binary("and", self.test(part, value))),
            _ => Expr::new(Node::Opaque(Vec::new()), at),
        }
    }

    fn literal(&self, literal: &Lit) -> Expr {
        let node = match literal {
            Lit::Str(text) => Node::Text(text.value()),
            Lit::Char(letter) => Node::Text(letter.value().into()),
            Lit::Int(number) => number.base10_parse().map_or(Node::Opaque(Vec::new()), Node::Number),
            Lit::Bool(truth) => Node::Truth(truth.value),
            _ => Node::Opaque(Vec::new()),
        };
        Expr::new(node, &self.place(literal))
    }

    /// A path as the crate that it is from spells it, or the last part of one of the script's own.
    fn name(&self, path: &syn::Path) -> String {
        let mut parts: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if let Some(full) = self.imports.get(&parts[0]) {
            parts.splice(..1, full.split("::").map(String::from));
        }
        let is_own =
            self.defined.contains(&parts[0]) || ["crate", "self", "Self", "super"].contains(&parts[0].as_str());
        if is_own { parts.pop().unwrap_or_default() } else { parts.join("::") }
    }

    pub fn all<'a>(&mut self, expressions: impl IntoIterator<Item = &'a syn::Expr>) -> Vec<Expr> {
        expressions.into_iter().map(|expression| self.expression(expression)).collect()
    }

    pub fn expression(&mut self, code: &syn::Expr) -> Expr {
        use syn::Expr as Rust;
        let at = match code {
            Rust::MethodCall(call) => self.place(&call.method),
            Rust::Call(call) => self.place(&call.func),
            _ => self.place(code),
        };
        let node = match code {
            Rust::Lit(literal) => return self.literal(&literal.lit),
            Rust::Macro(call) => return macros::lower(self, &call.mac),
            Rust::Block(block) => return self.block(&block.block),
            Rust::Unsafe(block) => return self.block(&block.block),
            Rust::Let(test) => {
                let value = self.expression(&test.expr);
                return self.matching(&test.pat, value);
            }
            Rust::Unary(syn::ExprUnary { op: syn::UnOp::Not(_), expr, .. }) => {
                return self.expression(expr).method("!", Vec::new());
            }
            Rust::Paren(syn::ExprParen { expr, .. })
            | Rust::Reference(syn::ExprReference { expr, .. })
            | Rust::Try(syn::ExprTry { expr, .. })
            | Rust::Cast(syn::ExprCast { expr, .. })
            | Rust::Unary(syn::ExprUnary { expr, .. }) => return self.expression(expr),
            Rust::Binary(both) => {
                let (left, right) = (self.expression(&both.left), self.expression(&both.right));
                match both.op.to_token_stream().to_string().as_str() {
                    "+=" => return self.assignment(&both.left, left.binary("+", right)),
                    sign => return left.binary(sign, right),
                }
            }
            Rust::Assign(assignment) => {
                let value = self.expression(&assignment.right);
                return self.assignment(&assignment.left, value);
            }
            Rust::Index(index)
                if matches!(*index.index, Rust::Range(syn::ExprRange { start: None, end: None, .. })) =>
            {
                return self.expression(&index.expr);
            }
            Rust::Index(index) => {
                return self.expression(&index.expr).method("[]", vec![self.expression(&index.index)]);
            }
            Rust::Field(field) => return self.expression(&field.base).method("[]", vec![self.member(&field.member)]),
            Rust::Path(name) if name.path.is_ident("None") => Node::Nothing,
            Rust::Path(name) => Node::Name(self.name(&name.path)),
            Rust::Array(syn::ExprArray { elems, .. }) | Rust::Tuple(syn::ExprTuple { elems, .. }) => {
                Node::List(self.all(elems))
            }
            Rust::Struct(record) => {
                Node::Map(record.fields.iter().map(|it| (self.member(&it.member), self.expression(&it.expr))).collect())
            }
            Rust::Call(call) => return self.call(call, &at),
            Rust::MethodCall(call) => Node::Call {
                receiver: Some(self.expression(&call.receiver)),
                name: call.method.to_string(),
                arguments: self.all(&call.args),
                named: Vec::new(),
            },
            Rust::If(choice) => {
                let otherwise = choice.else_branch.as_ref().map(|(_, code)| self.expression(code));
                Node::Scope(self.expression(&choice.cond).choose(self.block(&choice.then_branch), otherwise))
            }
            Rust::Match(choice) => self.arms(choice, &at),
            Rust::ForLoop(each) => {
                let item = self.matching(&each.pat, Expr::new(Node::Name("for".into()), &at));
                let body = Expr::new(Node::Sequence(vec![item, self.block(&each.body)]), &at);
                Node::Scope(Expr::new(Node::Each { name: "for".into(), list: self.expression(&each.expr), body }, &at))
            }
            Rust::Closure(closure) => Node::Function {
                parameters: closure
                    .inputs
                    .iter()
                    .map(|input| (bound_name(input), Expr::new(Node::Nothing, &at)))
                    .collect(),
                body: self.expression(&closure.body),
            },
            Rust::Return(syn::ExprReturn { expr: Some(value), .. }) => Node::Return(self.expression(value)),
            Rust::Return(_) => Node::Return(Expr::new(Node::Nothing, &at)),
            Rust::Continue(_) => Node::Skip,
            Rust::While(syn::ExprWhile { body, .. }) | Rust::Loop(syn::ExprLoop { body, .. }) => {
                Node::Opaque(vec![self.block(body)])
            }
            _ => Node::Opaque(Vec::new()),
        };
        Expr::new(node, &at)
    }

    fn member(&self, member: &syn::Member) -> Expr {
        Expr::text(&member.to_token_stream().to_string(), &self.place(member))
    }

    fn assignment(&mut self, target: &syn::Expr, value: Expr) -> Expr {
        match target {
            syn::Expr::Path(name) => {
                Expr::new(Node::Assign(Binding::Nearest, self.name(&name.path), value), &self.place(target))
            }
            syn::Expr::Field(field) => {
                self.expression(&field.base).method("[]=", vec![self.member(&field.member), value])
            }
            _ => value,
        }
    }

    fn call(&mut self, call: &syn::ExprCall, at: &Place) -> Expr {
        let syn::Expr::Path(function) = &*call.func else { return Expr::new(Node::Opaque(self.all(&call.args)), at) };
        let name = self.name(&function.path);
        let is_lent = |argument: &&syn::Expr| matches!(argument, syn::Expr::Reference(it) if it.mutability.is_some());
        let lent = if name.contains("::") { self.all(call.args.iter().filter(is_lent)) } else { Vec::new() };
        let anything = || vec![Expr::new(Node::Opaque(Vec::new()), at)];
        let mut steps: Vec<_> = lent.into_iter().map(|lent| lent.method(LENT, anything())).collect();
        steps.push(Expr::call(&name, self.all(&call.args), at));
        Expr::new(Node::Sequence(steps), at)
    }

    fn arms(&mut self, choice: &syn::ExprMatch, at: &Place) -> Node {
        let subject = format!("matched at {:?}", choice.match_token.span.start());
        let value = Expr::new(Node::Name(subject.clone()), at);
        let mut rest = None;
        for arm in choice.arms.iter().rev() {
            let (test, body) = (self.test(&arm.pat, &value), self.expression(&arm.body));
            // The arms cover every case, so the last needs its test only for the names that it binds.
            rest = Some(if rest.is_some() {
                test.choose(body, rest)
            } else {
                Expr::new(Node::Sequence(vec![test, body]), at)
            });
        }
        let assignment = Expr::new(Node::Assign(Binding::Fresh, subject, self.expression(&choice.expr)), at);
        Node::Scope(Expr::new(Node::Sequence([assignment].into_iter().chain(rest).collect()), at))
    }
}

fn bound_name(pattern: &Pat) -> String {
    match pattern {
        Pat::Ident(name) => name.ident.to_string(),
        Pat::Type(syn::PatType { pat, .. }) | Pat::Reference(syn::PatReference { pat, .. }) => bound_name(pat),
        _ => "_".into(),
    }
}
