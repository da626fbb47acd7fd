//! How deep a Rust file nests, told from its tokens. `syn` recurses with no limit of its own.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};

pub const MAX_BRACKETS: usize = 64;
/// Operators, calls and keywords, in one statement and the statements around it.
pub const MAX_OPERATORS: usize = 400;

/// The first token that lies past a limit.
pub fn too_deep(tokens: TokenStream) -> Option<Span> {
    inside(tokens, 0, 0)
}

fn inside(tokens: TokenStream, brackets: usize, outer: usize) -> Option<Span> {
    let mut operators = outer;
    // Between `<` and `>`, and between the bars of a closure, a comma ends nothing.
    let mut is_in_list = false;
    let mut last: Option<TokenTree> = None;
    for token in tokens {
        let follows_sign = matches!(last, None | Some(TokenTree::Punct(_)));
        let follows_block = matches!(&last, Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace);
        let starts_anew = match &token {
            TokenTree::Punct(sign) => match sign.as_char() {
                ';' => true,
                ',' => !is_in_list,
                sign => sign == '#' && !follows_sign,
            },
            TokenTree::Ident(word) => follows_block && word != "else" && word != "as",
            TokenTree::Literal(_) => follows_block,
            TokenTree::Group(_) => false,
        };
        if starts_anew {
            (operators, is_in_list) = (outer, false);
        }
        operators += match &token {
            TokenTree::Punct(sign) => {
                is_in_list |= "<|".contains(sign.as_char());
                usize::from(!",:".contains(sign.as_char()))
            }
            TokenTree::Ident(_) => usize::from(!follows_sign),
            TokenTree::Literal(_) => 0,
            TokenTree::Group(_) => 1,
        };
        if operators > MAX_OPERATORS || brackets > MAX_BRACKETS {
            return Some(token.span());
        }
        if let TokenTree::Group(group) = &token
            && let Some(span) = inside(group.stream(), brackets + 1, operators)
        {
            return Some(span);
        }
        last = Some(token);
    }
    None
}
