//! Function names: as linkers write them and as people do.

use cpp_demangle::{DemangleOptions, Symbol};

use super::name::{Match, Name};

/// The symbol without the prefix that `-rdc` gives a static kernel: `__nv_static_<n>_`, then `n` bytes and `_`.
pub fn without_static_prefix(symbol: &str) -> &str {
    let stripped = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse::<usize>().ok()?..)?.strip_prefix('_')
    };
    stripped().unwrap_or(symbol)
}

pub fn is_mangled(symbol: &str) -> bool {
    without_static_prefix(symbol).starts_with("_Z")
}

/// The name with its scopes and template arguments, such as `ns::step<float>`.
pub fn readable(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// The name with its parameters too.
pub fn signature(symbol: &str) -> String {
    demangled(symbol, DemangleOptions::new().no_return_type())
}

fn demangled(symbol: &str, options: DemangleOptions) -> String {
    let symbol = without_static_prefix(symbol);
    // Rust's older mangling is also valid C++, so it is told apart by its closing hash.
    if let Ok(rust) = rustc_demangle::try_demangle(symbol)
        && rust.to_string() != format!("{rust:#}")
    {
        return format!("{rust:#}");
    }
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok()).unwrap_or_else(|| symbol.into())
}

/// A readable name without template arguments or parameters, such as `ns::step`.
pub fn plain(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let (mut plain, mut operator, mut depth) = (String::new(), "", 0usize);
    for (at, c) in name.char_indices() {
        // The brackets of an operator's name enclose nothing.
        if depth == 0 && (plain.is_empty() || plain.ends_with("::")) && is_operator(&name[at..]) {
            operator = &name[at..];
            break;
        }
        match c {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth = depth.saturating_sub(1),
            _ if depth == 0 => plain.push(c),
            _ => {}
        }
    }
    // nvcc puts static functions in a namespace of its own making.
    let scopes: Vec<_> = plain.split("::").filter(|scope| !scope.starts_with("_INTERNAL_")).collect();
    scopes.join("::") + operator
}

/// A readable name that fits a line: if it is long, its long lists of arguments are left out.
pub fn abridged(name: &str) -> String {
    const MAX_NAME: usize = 100;
    const MAX_LIST: usize = 24;
    if name.len() <= MAX_NAME {
        return name.into();
    }
    let (mut short, mut start, mut depth) = (String::new(), 0, 0usize);
    for (at, c) in name.char_indices() {
        match c {
            '<' | '(' if depth == 0 => {
                short.push(c);
                (start, depth) = (at + 1, 1);
            }
            '<' | '(' => depth += 1,
            '>' | ')' if depth == 1 => {
                short.push_str(if at - start > MAX_LIST { "…" } else { &name[start..at] });
                short.push(c);
                depth = 0;
            }
            '>' | ')' if depth > 1 => depth -= 1,
            _ if depth == 0 => short.push(c),
            _ => {}
        }
    }
    // An operator's bracket may never close.
    if depth > 0 { short + &name[start..] } else { short }
}

pub(super) fn is_operator(name: &str) -> bool {
    name.strip_prefix("operator").is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
}

/// The last part of a plain name.
pub fn unqualified(plain: &str) -> &str {
    plain.rsplit("::").next().unwrap_or(plain)
}

/// Whether `wanted`, as a person typed it, names this symbol. See [`Name::names`].
pub fn is_named(symbol: &str, wanted: &str) -> bool {
    let is_word = wanted.chars().all(|c| c.is_alphanumeric() || c == '_') && !wanted.starts_with('_');
    // Most calls are for one word, and parsing it for every symbol would be their whole cost.
    symbol == wanted || (!is_word || symbol.contains(wanted)) && Name::parse(wanted).names(symbol, Match::Abbreviated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_and_hashes_are_not_shown() {
        assert_eq!(readable("__nv_static_25__5e83a9f3_4_k_cu_2f1254c8__Z4stepIfEvPT_i"), "step<float>");
        assert_eq!(readable("_ZN3app4main17h0123456789abcdefE"), "app::main");
        assert_eq!(readable("saxpy"), "saxpy");
    }

    #[test]
    fn a_long_name_loses_only_its_long_lists() {
        let list = "tuple<C<4>, C<2>>, ".repeat(6) + "float";
        assert_eq!(
            abridged(&format!("gemm::Mma<{list}>::load<int>({list}) const")),
            "gemm::Mma<…>::load<int>(…) const"
        );
        assert_eq!(abridged(&format!("Grid<{list}>::operator<")), "Grid<…>::operator<");
        assert_eq!(abridged("each<tuple<C<4>, C<2>>, tuple<C<4>>>"), "each<tuple<C<4>, C<2>>, tuple<C<4>>>");
    }

    #[test]
    fn only_an_operator_keeps_its_brackets() {
        for (name, expected) in [
            ("operators::step<float>", "operators::step"),
            ("operator_norm<float>(float*)", "operator_norm"),
            ("each<Solver::operator()() const::{lambda(int)#1}>", "each"),
            ("Grid<float>::operator<<", "Grid::operator<<"),
        ] {
            assert_eq!(plain(name), expected);
        }
    }
}
