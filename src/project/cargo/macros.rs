//! The standard macros that build scripts use, lowered for the interpreter.

use syn::{Macro, Meta, Pat, Token, parse::ParseStream, punctuated::Punctuated};

use super::syntax::Lowering;
use crate::{
    base::place::Place,
    project::script::{Expr, Node},
};

pub fn lower(lowering: &mut Lowering, call: &Macro) -> Expr {
    let at = lowering.place(&call.path);
    followed(lowering, call, &at).unwrap_or_else(|| Expr::new(Node::Opaque(Vec::new()), &at))
}

fn followed(lowering: &mut Lowering, call: &Macro, at: &Place) -> Option<Expr> {
    let name = call.path.segments.last()?.ident.to_string();
    if name == "cfg" {
        return Some(condition(lowering, &call.parse_body().ok()?));
    }
    if name == "matches" {
        let read = |input: ParseStream| Ok((input.parse()?, input.parse::<Token![,]>()?, Pat::parse_multi(input)?));
        let (value, _, pattern) = call.parse_body_with(read).ok()?;
        let value = lowering.expression(&value);
        return Some(lowering.matching(&pattern, value));
    }
    let arguments = call.parse_body_with(Punctuated::<syn::Expr, Token![,]>::parse_terminated).ok()?;
    Some(match name.as_str() {
        "vec" => Expr::new(Node::List(lowering.all(&arguments)), at),
        "concat" => Expr::concatenation(lowering.all(&arguments), at),
        "format" => formatted(&lowering.all(&arguments))?,
        "println" => Expr::call("println", vec![formatted(&lowering.all(&arguments))?], at),
        "env" | "option_env" => Expr::call("env::var", lowering.all(arguments.first()), at),
        // What `assert!` and its kin test is often the command itself.
        _ => Expr::call(&name, lowering.all(&arguments), at),
    })
}

/// The text of `format!` with these arguments.
fn formatted(arguments: &[Expr]) -> Option<Expr> {
    let (template, values) = arguments.split_first()?;
    let Node::Text(text) = &*template.node else { return None };
    let (at, mut unnamed, mut pieces, mut rest) = (&template.at, values.iter(), Vec::new(), text.as_str());
    while let Some((before, after)) = rest.split_once('{') {
        pieces.push(Expr::text(&before.replace("}}", "}"), at));
        if let Some(after) = after.strip_prefix('{') {
            pieces.push(Expr::text("{", at));
            rest = after;
            continue;
        }
        let (inside, after) = after.split_once('}')?;
        let name = inside.split(':').next().unwrap_or_default();
        let given = values.iter().find_map(|value| match &*value.node {
            Node::Assign(_, key, value) if key == name => Some(value.clone()),
            _ => None,
        });
        pieces.push(match name.parse::<usize>() {
            Ok(position) => values.get(position)?.clone(),
            _ if name.is_empty() => unnamed.next()?.clone(),
            _ => given.unwrap_or_else(|| Expr::new(Node::Name(name.into()), at)),
        });
        rest = after;
    }
    pieces.push(Expr::text(&rest.replace("}}", "}"), at));
    Some(Expr::concatenation(pieces, at))
}

/// The inside of `cfg(…)`, with each name in it as a call of `cfg`.
pub fn condition(lowering: &Lowering, meta: &Meta) -> Expr {
    let at = lowering.place(meta);
    let name = meta.path().get_ident().map(ToString::to_string).unwrap_or_default();
    match meta {
        Meta::NameValue(syn::MetaNameValue {
            value: syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(value), .. }),
            ..
        }) => Expr::call("cfg", vec![Expr::text(&name, &at), Expr::text(&value.value(), &at)], &at),
        Meta::List(list) => {
            let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).unwrap_or_default();
            let (start, operator) = if name == "any" { (false, "or") } else { (true, "and") };
            let start = Expr::new(Node::Truth(start), &at);
            let all = parts.iter().fold(start, |so_far, part| so_far.binary(operator, condition(lowering, part)));
            if name == "not" { all.method("!", Vec::new()) } else { all }
        }
        _ => Expr::call("cfg", vec![Expr::text(&name, &at)], &at),
    }
}
