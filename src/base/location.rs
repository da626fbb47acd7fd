//! Where a user wants to stop.

use std::{fmt, path::PathBuf, str::FromStr, sync::LazyLock};

use percent_encoding::percent_decode_str;
use regex::Regex;

/// A file and a line, as tools print them.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        // gdb: `"a b/k.cu":5`
        r#""(.+)":([0-9]+)"#,
        // GCC, clang and grep: `k.cu:5`, `k.cu:5:3: error: …`
        r"(.*?[^:]): *(-?[0-9]+)(?::[0-9]+)?(?::|:[^/]*|: .*)?",
        // nvcc and MSVC: `k.cu(5)`, `k.cu(5,3): error: …`
        r"(.+?\.[a-zA-Z+]+) ?\(([0-9]+)(?:, ?[0-9]+)?\)(?::.*)?",
        // A link: `k.cu#L5`, `k.cu#L5C3-L9`
        r"(.+)#L?([0-9]+)(?:[-C,][-CL0-9]*)?",
        // Python: `File "k.py", line 5, in step`
        r#"(?:File )?"(.+)", line ([0-9]+)(?:,.*)?"#,
    ];
    super::text::pattern(&format!("^(?:{})$", forms.join("|")))
});

/// What goes before the path in a link to a local file, or to one on GitHub or GitLab.
static URL_START: LazyLock<Regex> =
    LazyLock::new(|| super::text::pattern("^(file://(localhost)?|https://.*?/blob/[^/]+/)"));

/// A breakpoint as it was typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Line {
        file: PathBuf,
        line: u32,
    },
    /// A kernel or function, in one file or in any.
    Function {
        file: Option<PathBuf>,
        name: String,
    },
}

impl Location {
    pub fn file(&self) -> Option<&PathBuf> {
        match self {
            Self::Line { file, .. } => Some(file),
            Self::Function { file, .. } => file.as_ref(),
        }
    }

    /// The same line or function of another file.
    pub fn in_file(&self, file: PathBuf) -> Self {
        match self {
            Self::Line { line, .. } => Self::Line { file, line: *line },
            Self::Function { name, .. } => Self::Function { file: Some(file), name: name.clone() },
        }
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let typed = typed.trim();
        let unusable = || format!("`{typed}` is not a location; write file:line, a function's name, or file:function");
        let decoded = URL_START.find(typed).map(|start| percent_decode_str(&typed[start.end()..]));
        let text = decoded.map_or(typed.into(), |url| url.decode_utf8_lossy());
        if let Some((_, [file, line])) = LINE.captures(&text).map(|found| found.extract()) {
            return match line.parse() {
                Ok(line @ 1..) => Ok(Self::Line { file: file.into(), line }),
                _ => Err(format!("`{line}` is not a line number; lines count from 1")),
            };
        }
        let (file, name) = match last_lone_colon(&text) {
            Some(colon) => (Some(&text[..colon]), text[colon + 1..].trim()),
            None => (None, &*text),
        };
        // A launch: `step<<<grid, block>>>(a)`
        let name = name.split("<<<").next().unwrap_or(name).trim_end();
        // A signature may have any character in its brackets.
        let bare = name.split(['(', '<']).next().unwrap_or(name);
        let is_path = file.is_none() && bare.contains(['/', '.']) && !bare.contains("operator");
        if file == Some("") || name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit() || c == '-') || is_path
        {
            return Err(unusable());
        }
        Ok(Self::Function { file: file.map(PathBuf::from), name: name.into() })
    }
}

/// The last colon that is not half of a `::`.
fn last_lone_colon(text: &str) -> Option<usize> {
    text.rmatch_indices(':')
        .map(|(at, _)| at)
        .find(|&at| !text[..at].ends_with(':') && !text[at + 1..].starts_with(':'))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line { file, line } => write!(f, "{}:{line}", file.display()),
            Self::Function { file: Some(file), name } => write!(f, "{}:{name}", file.display()),
            Self::Function { file: None, name } => f.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_told_apart() {
        let line = Location::Line { file: "a b/k.cu".into(), line: 11 };
        for ending in
            [":11", ":11:5", ":11:5:", ":11:5: error: a/b:3", "(11)", "(11,5): error: x", "#L11", "#L11C2-L14"]
        {
            assert_eq!(format!("a b/k.cu{ending}").parse(), Ok(line.clone()), "{ending}");
        }
        for typed in
            ["File \"a b/k.cu\", line 11, in f", "\"a b/k.cu\":11", "https://example.org/o/r/-/blob/v1/a%20b/k.cu#L11"]
        {
            assert_eq!(typed.parse(), Ok(line.clone()), "{typed}");
        }
        assert_eq!("k<4><<<1, n>>>(a)".parse(), Ok(Location::Function { file: None, name: "k<4>".into() }));
        assert_eq!("file:///a%20b/k.cu#L11".parse(), Ok(Location::Line { file: "/a b/k.cu".into(), line: 11 }));
        assert_eq!("12:30:00/k.cu:4".parse(), Ok(Location::Line { file: "12:30:00/k.cu".into(), line: 4 }));
        for name in ["void k(float x = 1.5f)", "k<(Mode)1>", "V::operator/", "k(5)"] {
            assert_eq!(name.parse(), Ok(Location::Function { file: None, name: name.into() }));
        }
        assert_eq!("ns::step<int>".parse(), Ok(Location::Function { file: None, name: "ns::step<int>".into() }));
        assert_eq!("k.cu:ns::f".parse(), Ok(Location::Function { file: Some("k.cu".into()), name: "ns::f".into() }));
        for wrong in ["", "k.cu", "k.cu:", ":3", "12", "k.cu:0", "k.cu:-1", "k.cu:99999999999"] {
            assert!(wrong.parse::<Location>().is_err(), "{wrong}");
        }
    }
}
