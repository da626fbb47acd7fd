//! What can be told of a user's expression before any compiler sees it.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::Regex;

use super::tokens::Tokens;
use crate::base::text;

const ASSIGNMENTS: [&str; 9] = ["=", "++", "--", "+=", "-=", "*=", "/=", "|=", "&="];

/// CUDA's functions that change memory or wait for other threads.
static EFFECT: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"^(atomic(Add|Sub|Exch|Min|Max|Inc|Dec|CAS|And|Or|Xor)|curand|__syncthreads)(_|\d|$)")
});
const ARITHMETIC: [&str; 4] = ["+", "-", "*", "/"];

/// Whether it has syntax that only gdb knows: `$var`, `a[0]@4`, `'file.cu'::x` or `{int}address`.
pub fn is_for_gdb(expression: &str) -> bool {
    let tokens = Tokens::of(expression.as_bytes());
    (0..tokens.list.len()).any(|at| match tokens.word(at) {
        "$" | "@" => true,
        "{" => at == 0 || !tokens.is_name(at - 1) && ![">", ")", "]", "{", ","].contains(&tokens.word(at - 1)),
        word => word.starts_with('\'') && tokens.word(at + 1) == "::",
    })
}

/// Refuses what is not one expression, and what plainly changes the program.
pub fn validate(expression: &str, is_fortran: bool) -> Result<()> {
    let tokens = Tokens::of(expression.as_bytes());
    let all = 0..tokens.list.len();
    ensure!(!all.is_empty(), "the expression is empty");
    let is_paired = |at: usize| {
        let partner = tokens.list[at].partner;
        let pair = [tokens.word(at.min(partner)), tokens.word(at.max(partner))].concat();
        !"()[]{}\"'".contains(tokens.word(at)) || ["()", "[]", "{}"].contains(&&*pair)
    };
    ensure!(all.clone().all(is_paired), "its brackets or quotes do not match");
    let is_closed = tokens.list[all.end - 1].span.end == expression.trim_end().len();
    let is_one = !tokens.outermost(all.clone()).any(|at| tokens.word(at) == ";");
    let has_directive = tokens.words(all.clone()).any(|word| word.starts_with('#'));
    let is_one_line = !has_directive && !expression.trim_start().starts_with('#') && !expression.contains('\n');
    ensure!(is_closed && is_one && is_one_line, "it is not one expression on one line");
    let has_effect = |at: &usize| EFFECT.is_match(tokens.word(*at));
    if let Some(at) = all.clone().filter(has_effect).find(|at| tokens.word(at + 1) == "(") {
        bail!("`{}` would change the program's results", tokens.word(at));
    }
    let in_lambda = tokens.words(all.clone()).any(|word| word == ";");
    let shifts = expression.contains("<<=") || expression.contains(">>=");
    // Fortran compares with `/=`.
    let assigns = |word| ASSIGNMENTS.contains(&word) && !(is_fortran && word == "/=");
    ensure!(
        in_lambda || !shifts && !tokens.words(all).any(assigns),
        "it assigns, which would change the program's results; `==` compares"
    );
    Ok(())
}

/// Whether a debugger may fail to print it on the GPU: it calls, has a macro or a constant, indexes what may be a
/// class, or does arithmetic on one of CUDA's.
/// `source` is the text of the file that it is meant for.
pub fn needs_compiler(expression: &str, source: &str) -> bool {
    let tokens = Tokens::of(expression.as_bytes());
    let is_in_source = |pattern: String| Regex::new(&pattern).is_ok_and(|pattern| pattern.is_match(source));
    let needs = |at: usize| {
        let (name, next) = (tokens.word(at), tokens.word(at + 1));
        let is_macro =
            || name.len() > 1 && !name.contains(char::is_lowercase) || is_in_source(format!(r"#\s*define\s+{name}\b"));
        let is_array = || {
            let pointer =
                format!(r"[(,;{{]\s*(?:[\w:]+\s+)*[\w:]+\s*\*[\s*]*(?:(?:const|__restrict\w*)\s+)*{name}\s*[,)=;]");
            is_in_source(format!(r"{pointer}|\b(?:float|double|int|unsigned|char|long|short|bool)\s+{name}\s*\["))
        };
        let is_constant = || is_in_source(format!(r"\bconstexpr\s[^;(){{}}]*\b{name}\s*[={{]"));
        let is_overloaded = || {
            let has_operator = [tokens.word(at.wrapping_sub(1)), next].iter().any(|word| ARITHMETIC.contains(word));
            let class = r"(?:half2?|bfloat162?|[cC]omplex(?:<\w+>)?|(?:float|double|int)[234])";
            has_operator && next != "." && is_in_source(format!(r"{class}[\s&]+{name}\b"))
        };
        match next {
            "::" => true,
            "(" => tokens.is_name(at) && name != "sizeof" || [">", "]"].contains(&name),
            "[" if tokens.is_name(at) => !is_array(),
            _ => tokens.is_name(at) && (is_macro() || is_constant() || is_overloaded()),
        }
    };
    !is_for_gdb(expression) && validate(expression, false).is_ok() && (0..tokens.list.len()).any(needs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gdb_syntax_is_told_from_cpp() {
        assert_eq!(["$laneid == 3", "a[0]@4", "'k.cu'::n > 1", "{int}p"].map(is_for_gdb), [true; 4]);
        assert_eq!(["c == '$'", "f(int2{1, 2})", "a::b"].map(is_for_gdb), [false; 3]);
    }

    #[test]
    fn only_one_expression_without_assignment_is_valid() {
        let bad = ["", "i = 5", "i++ > 2", "a) || (b", "f(a]", "a; b", "a /* b", "x <<= 1", "s == \"a", "a\n#undef b"];
        assert_eq!(bad.map(|text| validate(text, false).is_ok()), [false; 10]);
        let good = ["i == 5 && a[i] <= f(1, 2)", "c != ';'", "c == '#'"];
        assert_eq!(good.map(|text| validate(text, false).is_ok()), [true; 3]);
        assert_eq!(["atomicAdd(p, 1) > 2", "curand_uniform(&s)"].map(|text| validate(text, false).is_ok()), [false; 2]);
        assert_eq!([false, true].map(|is_fortran| validate("x /= 2", is_fortran).is_ok()), [false, true]);
    }

    #[test]
    fn what_gdb_can_print_needs_no_rebuild() {
        let source =
            "#define width 4\nvoid k(const float *__restrict__ data, P packed) { int s[4]; y = x * packed[1]; }";
        let needs = |text| needs_compiler(text, source);
        assert_eq!(["i", "data[i + 1]", "s[0]", "p->x.y", "threadIdx.x", "$pc"].map(needs), [false; 6]);
        assert_eq!(["a(i, 0)", "packed[0]", "f->get<float>(\"x\")", "width", "TILE"].map(needs), [true; 5]);
        let needs = |text| needs_compiler(text, "constexpr int rows = 2; __half h; float2 p; int i;");
        assert_eq!(["rows", "h * h", "Shape::size", "h", "p.x * i"].map(needs), [true, true, true, false, false]);
    }
}
