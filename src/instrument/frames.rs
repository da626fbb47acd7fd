//! Keeping the stack aligned, so that the debugger finds a function's variables.
//!
//! A device function whose locals need more than 8 bytes of alignment rounds the stack pointer down, and ptxas leaves
//! that out of its debug info. So unless the pointer was aligned already, every variable in its frame is misread.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text;

/// What every frame has anyway.
const USUAL_ALIGNMENT: u32 = 8;

/// The start of a function's body, and the alignment of its locals if it has any.
static BODY: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?m)^(?:\.\w+ +)*\.(entry|func)\b[^{;]*\{(?:\s*\.local \.align (\d+) )?"));

/// Gives all frames the largest alignment that a device function needs. `None` if they have it.
pub fn align_frames(ptx: &str) -> Option<String> {
    let own = |body: &regex::Captures| body.get(2)?.as_str().parse::<u32>().ok();
    let called = BODY.captures_iter(ptx).filter(|body| &body[1] == "func");
    let needed = called.filter_map(|body| own(&body)).max().filter(|&needed| needed > USUAL_ALIGNMENT)?;
    let aligned = BODY.replace_all(ptx, |body: &regex::Captures| match body[0].rsplit_once(".align") {
        Some((start, _)) if body.get(2).is_some() => format!("{start}.align {} ", own(body).unwrap_or(0).max(needed)),
        _ => format!("{}\n\t.local .align {needed} .b8 cubreak_padding[{needed}];", &body[0]),
    });
    Some(aligned.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_device_functions_alignment_spreads() {
        let module = |called, kernel| {
            format!(
                ".extern .func e\n()\n;\n.func f(.param .align 4 .b8 a[4])\n{{\n\t.local .align {called} .b8 d[16];\n}}\n\
                 .visible .entry k()\n{{\n\t.local .align {kernel} .b8 d[8];\n}}\n"
            )
        };
        assert_eq!(align_frames(&module(8, 16)), None);
        let bare = ".weak .func g()\n{\n}";
        let padded = ".weak .func g()\n{\n\t.local .align 16 .b8 cubreak_padding[16];\n}";
        assert_eq!(align_frames(&(module(16, 4) + bare)), Some(module(16, 16) + padded));
    }
}
