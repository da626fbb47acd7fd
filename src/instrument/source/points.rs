//! The places where code can be put so that it runs whenever a line is about to.
//!
//! This follows statements by their keywords and brackets, and enters only the groups that hold the line. It needs no
//! types, so it reads text with macros in it too. A wrong guess does not compile, and is then given up.

use std::ops::Range;

use super::tokens::Tokens;

/// How far a line with no statement, such as a signature's, may be from the one that its breakpoint moves to.
const MAX_LINES_MOVED: usize = 40;
const CONTROL_WORDS: [&str; 5] = ["if", "for", "while", "switch", "do"];
/// The other keywords that a bracket and a name may follow, as in `return (float) x`.
const BEFORE_OPERAND: [&str; 5] = ["return", "delete", "new", "throw", "typeof"];

/// A statement, as a range of tokens.
#[derive(Clone, Debug)]
pub struct Statement {
    pub tokens: Range<usize>,
    /// The opening brace of its block. `None` for the unbraced body of an `if` or a loop.
    pub block: Option<usize>,
}

impl Statement {
    /// An empty one, before a token of a block.
    fn at(token: usize, block: usize) -> Self {
        Self { tokens: token..token, block: Some(block) }
    }
}

/// How an expression is joined to the code around it.
#[derive(Clone, Copy, Debug)]
pub struct Splice {
    /// The token that it goes before.
    pub at: usize,
    pub before: &'static str,
    pub after: &'static str,
    /// The token before which a bracket closes, if the splice needs one.
    pub closes: Option<usize>,
}

/// The function or lambda that a point is in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Function {
    /// The opening brace of its body.
    pub body: usize,
    pub is_constexpr: bool,
    /// Whether the host never runs it, so that its lambdas are the GPU's own.
    is_device_only: bool,
    /// The body of the lambda around it whose captures the host lays out.
    pub shared_closure: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Point {
    pub function: Function,
    pub statement: Statement,
    /// `None` puts the code before the statement.
    pub splice: Option<Splice>,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Statement,
    /// It starts the body of a loop or a constructor whose header is on the line. A loop's own variables are known only
    /// there. It is wanted only if no statement's point in its function compiles.
    Header,
    /// It is on one way to code of the line's that is no statement: the jump that falls through to a label, or the end
    /// that a lambda's returns share. It is no pass to be recorded.
    OnTheWay,
}

/// The points of a line, or of the next that has any, with that line's number.
pub fn find(tokens: &Tokens, files: &[usize], line: u32) -> Option<(u32, Vec<Point>)> {
    let positions: Vec<_> = (0..tokens.list.len())
        .filter(|&at| tokens.list[at].line >= line && files.contains(&tokens.list[at].file))
        .collect();
    let mut lines: Vec<_> = positions.iter().map(|&at| tokens.list[at].line).collect();
    lines.sort_unstable();
    lines.dedup();
    lines.into_iter().take(MAX_LINES_MOVED).find_map(|line| {
        let own: Vec<_> = positions.iter().copied().filter(|&at| tokens.list[at].line == line).collect();
        // A header may be included more than once.
        let runs = own.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1);
        let points: Vec<_> = runs.flat_map(|line| Finder::run(tokens, line)).collect();
        (!points.is_empty()).then_some((line, points))
    })
}

struct Finder<'a> {
    tokens: &'a Tokens<'a>,
    line: Range<usize>,
    function: Function,
    points: Vec<Point>,
}

impl<'a> Finder<'a> {
    fn run(tokens: &'a Tokens<'a>, line: Range<usize>) -> Vec<Point> {
        let mut finder = Self { tokens, line, function: Function::default(), points: Vec::new() };
        finder.declarations(0..tokens.list.len());
        let mut points = finder.points;
        // The rest of a line with such a lambda is the host's.
        if points.iter().any(|point| point.function.shared_closure.is_some()) {
            points.retain(|point| point.function.shared_closure.is_some());
        }
        points
    }

    fn word(&self, at: usize) -> &'a str {
        self.tokens.word(at)
    }

    fn meets(&self, range: &Range<usize>) -> bool {
        range.start < self.line.end && self.line.start < range.end
    }

    fn inside(&self, open: usize) -> Range<usize> {
        open + 1..(self.tokens.after(open) - 1).max(open + 1)
    }

    fn has(&self, range: Range<usize>, words: &[&str]) -> bool {
        self.tokens.outermost(range).any(|at| words.contains(&self.word(at)))
    }

    /// The inside of a namespace or a class.
    fn declarations(&mut self, range: Range<usize>) {
        let mut head = range.start;
        for at in self.tokens.outermost(range) {
            if head >= self.line.end {
                break;
            }
            let group = at..self.tokens.after(at);
            match self.word(at) {
                ";" => head = at + 1,
                "{" if self.opens_declarations(head..at) => {
                    if self.meets(&group) {
                        self.declarations(self.inside(at));
                    }
                    head = group.end;
                }
                "{" if self.has_statements(at) || self.is_empty_body(at) => {
                    let function = Function { body: at, ..self.qualified(head..at, Function::default()) };
                    if self.meets(&group) {
                        self.enter(function, at);
                    }
                    if self.initialisers(head..at + 1).is_some_and(|list| self.meets(&list)) {
                        self.points.push(Point { function, ..self.start_of_body(group.clone()) });
                    }
                    head = group.end;
                }
                "{" | "(" if self.meets(&group) => self.expression(self.inside(at)),
                _ => {}
            }
        }
    }

    fn opens_declarations(&self, head: Range<usize>) -> bool {
        let (mut has_key, mut angles) = (false, 0);
        for at in self.tokens.outermost(head.clone()) {
            match self.word(at) {
                "namespace" => return true,
                "operator" => return false,
                "<" => angles += 1,
                ">" => angles -= 1,
                "struct" | "class" | "union" if angles == 0 => has_key = true,
                "(" if angles == 0 && has_key && !self.is_attribute(at - 1) && !self.is_macro(at - 1) => return false,
                _ => {}
            }
        }
        has_key || head.len() >= 2 && self.word(head.end - 2) == "extern"
    }

    /// A constructor's, in the words up to its body.
    fn initialisers(&self, head: Range<usize>) -> Option<Range<usize>> {
        let starts_list =
            |&at: &usize| self.word(at) == ":" && [")", "noexcept"].contains(&self.word(at.wrapping_sub(1)));
        Some(self.tokens.outermost(head.clone()).find(starts_list)?..head.end)
    }

    fn is_attribute(&self, at: usize) -> bool {
        self.word(at).starts_with("__") || ["alignas", "decltype"].contains(&self.word(at))
    }

    fn is_macro(&self, at: usize) -> bool {
        let word = self.word(at);
        word.len() > 2 && word.starts_with(|c: char| c.is_ascii_uppercase()) && !word.contains(char::is_lowercase)
    }

    /// Tells a body from an initialiser.
    fn has_statements(&self, open: usize) -> bool {
        self.has(self.inside(open), &[";"]) || self.has(self.inside(open), &CONTROL_WORDS)
    }

    fn is_empty_body(&self, open: usize) -> bool {
        self.inside(open).is_empty() && [")", "}", "const", "noexcept"].contains(&self.word(open.wrapping_sub(1)))
    }

    /// `around`, with what the words before a body say.
    fn qualified(&self, head: Range<usize>, around: Function) -> Function {
        let says = |word| self.tokens.words(head.clone()).any(|own| own.trim_matches('_') == word);
        Function {
            is_constexpr: around.is_constexpr || says("constexpr"),
            is_device_only: around.is_device_only || says("global") || says("device") && !says("host"),
            ..around
        }
    }

    fn enter(&mut self, function: Function, body: usize) {
        let around = std::mem::replace(&mut self.function, Function { body, ..function });
        self.block(body);
        self.function = around;
    }

    fn lambda(&mut self, body: usize) {
        let previous = |&at: &usize| self.tokens.list[at].partner.min(at).checked_sub(1);
        let is_edge = |&at: &usize| ["]", ";", "{", "}", "(", "="].contains(&self.word(at));
        let edge = std::iter::successors(body.checked_sub(1), previous).find(is_edge).unwrap_or(body);
        let opens_on_line = self.word(edge) == "]" && self.line.contains(&self.tokens.list[edge].partner);
        if !opens_on_line && !self.meets(&(body..self.tokens.after(body))) {
            return;
        }
        let mut function = self.qualified(edge..body, self.function);
        let is_for_gpu = self.tokens.words(edge..body).any(|word| word == "device");
        if is_for_gpu && !self.function.is_device_only {
            function.shared_closure.get_or_insert(body);
        }
        let before = self.points.len();
        self.enter(function, body);
        if self.tokens.after(body) - 1 == self.line.start {
            let returns = self.inside(body).filter(|&at| self.word(at) == "return" && self.word(at + 1) != ";");
            let points = returns.filter_map(|at| {
                let end = self.tokens.outermost(at..self.line.start).find(|&at| self.word(at) == ";")?;
                let point = self.point(&Statement { tokens: at..end + 1, block: None }, None);
                Some(Point { function: Function { body, ..function }, role: Role::OnTheWay, ..point })
            });
            self.points.extend(Vec::from_iter(points));
        }
        // A debugger also stops there in each call.
        if opens_on_line && self.points.len() == before {
            let start = self.point(&Statement::at(body + 1, body), None);
            self.points.push(Point { function: Function { body, ..function }, ..start });
        }
    }

    /// Enters the lambdas and local classes in an expression or a declaration.
    fn expression(&mut self, range: Range<usize>) {
        for at in self.tokens.outermost(range.clone()) {
            let group = at..self.tokens.after(at);
            let is_class = ["struct", "class", "union"].contains(&self.word(range.start));
            match self.word(at) {
                "{" if !is_class && self.word(at - 1) != "(" && self.has_statements(at) => self.lambda(at),
                _ if group.len() < 2 || !self.meets(&group) => {}
                "{" if is_class => self.declarations(self.inside(at)),
                "{" if self.has_statements(at) => self.block(at),
                _ => self.expression(self.inside(at)),
            }
        }
    }

    fn block(&mut self, open: usize) {
        let inside = self.inside(open);
        let (mut at, mut has_returned) = (inside.start, false);
        while at < inside.end {
            has_returned = self.word(at) == "return";
            at = self.statement(at..inside.end, Some(open));
        }
        let is_body = open == self.function.body;
        let is_bare_end = inside.end == self.line.start && !has_returned && (is_body || self.line.len() == 1);
        if is_bare_end || is_body && inside.is_empty() && self.line.contains(&inside.end) {
            self.points.push(self.point(&Statement::at(inside.end, open), None));
        }
    }

    fn point(&self, statement: &Statement, splice: Option<Splice>) -> Point {
        Point { function: self.function, statement: statement.clone(), splice, role: Role::Statement }
    }

    /// Reads the statement that `range` starts with, and gives the position after it.
    fn statement(&mut self, range: Range<usize>, block: Option<usize>) -> usize {
        let (first, limit) = (self.after_prefixes(range.start), range.end);
        if first >= limit {
            return limit;
        }
        let through = |word| self.tokens.outermost(first..limit).find(|&at| self.word(at) == word).map(|at| at + 1);
        let word = self.word(first);
        // `own` is what is not in the statements inside it.
        let (own, end) = match word {
            ";" => return first + 1,
            "{" => {
                if self.meets(&(first..self.tokens.after(first))) {
                    self.block(first);
                }
                return self.tokens.after(first);
            }
            _ if word == "case" || self.tokens.is_name(first) && self.word(first + 1) == ":" => {
                let next = through(":").unwrap_or(limit);
                if let Some(block) = block.filter(|_| self.line == (first..next)) {
                    let before = self.point(&Statement::at(first, block), None);
                    self.points.push(Point { role: Role::OnTheWay, ..before });
                    self.points.push(self.point(&Statement::at(next, block), None));
                }
                return self.statement(next..limit, block);
            }
            "do" => {
                let tail = self.statement(first + 1..limit, None);
                let semicolon = self.tokens.after(tail + 1).min(limit);
                (tail..semicolon, semicolon + 1)
            }
            _ if CONTROL_WORDS.contains(&word) || self.is_loop_macro(first) => {
                let body = through("(").map_or(limit, |inside| self.tokens.after(inside - 1));
                let end = self.statement(body..limit, None);
                let has_else = word == "if" && self.word(end) == "else";
                (first..body, if has_else { self.statement(end + 1..limit, None) } else { end })
            }
            _ => {
                let end = through(";").unwrap_or(limit);
                (first..end, end)
            }
        };
        let statement = Statement { tokens: range.start..end.min(limit), block };
        if self.line.contains(&first) {
            self.points.push(self.point(&statement, None));
            if (word == "for" || !CONTROL_WORDS.contains(&word) && self.is_loop_macro(first))
                && own.end < statement.tokens.end
            {
                self.points.push(self.start_of_body(own.end..statement.tokens.end));
            }
        } else if self.meets(&own) && !self.is_within_body(own.clone()) {
            let splice = self.continuation(&own);
            self.points.push(self.point(&statement, splice));
        }
        if self.meets(&own) {
            self.expression(own);
        }
        statement.tokens.end
    }

    /// Passes what belongs to the statement that follows: `#pragma unroll`, a macro for it, or an attribute.
    fn after_prefixes(&self, at: usize) -> usize {
        match (self.word(at), self.word(at + 1)) {
            ("[", "[") => self.after_prefixes(self.tokens.after(at)),
            ("_Pragma", "(") => self.after_prefixes(self.tokens.after(at + 1)),
            (word, next) if word.starts_with('#') || self.is_macro(at) && next == "for" => self.after_prefixes(at + 1),
            _ => at,
        }
    }

    /// Whether a statement starts like `FOR_EACH(i, n) {`.
    fn is_loop_macro(&self, at: usize) -> bool {
        let next = self.tokens.after(at + 1);
        let is_free = self.tokens.is_name(at) && !self.is_attribute(at) && !BEFORE_OPERAND.contains(&self.word(at));
        is_free && self.word(at + 1) == "(" && (self.word(next) == "{" || self.tokens.is_name(next))
    }

    /// Whether the line starts in the body of a lambda in `range`.
    fn is_within_body(&self, range: Range<usize>) -> bool {
        let holds_line = |at: usize| at < self.line.start && self.line.start < self.tokens.after(at) - 1;
        range.into_iter().any(|at| holds_line(at) && self.word(at) == "{" && self.has_statements(at))
    }

    /// The semicolons in a `for` loop's header.
    fn separators(&self, open: usize) -> Vec<usize> {
        self.tokens.outermost(self.inside(open)).filter(|&at| self.word(at) == ";").collect()
    }

    fn start_of_body(&self, body: Range<usize>) -> Point {
        let start = match self.word(body.start) {
            "{" => Statement::at(body.start + 1, body.start),
            _ => Statement { tokens: body, block: None },
        };
        Point { role: Role::Header, ..self.point(&start, None) }
    }

    /// For a line in the middle of a statement: where to be, if the line may run more or less often than the statement.
    fn continuation(&self, own: &Range<usize>) -> Option<Splice> {
        let leading = |at, before, after| Splice { at, before, after, closes: None };
        // The operators in a lambda that ends on the line decide nothing for the rest of it.
        let start = self.line.start.max(own.start);
        let start = start + usize::from(self.word(start) == "}" && start + 1 < own.end);
        let part = match self.word(own.start) {
            "while" => Some(own.start + 2),
            "for" => self.separators(own.start + 1).into_iter().rfind(|&at| at <= start).map(|at| at + 1),
            _ => None,
        };
        let Some(operator) = self.governing_operator(part.unwrap_or(own.start)..start + 1) else {
            return part.filter(|&at| ![";", ")"].contains(&self.word(at))).map(|at| leading(at, "", ","));
        };
        let operand = operator + 1;
        Some(match self.word(operator) {
            "&&" => leading(operand, "(", ", true) &&"),
            "||" => leading(operand, "(", ", false) ||"),
            "?" => leading(operand, "", ","),
            _ => Splice { closes: Some(self.operand_end(operand..own.end)), ..leading(operand, "(", ",") },
        })
    }

    /// The nearest operator that decides whether the last token of `range` is evaluated.
    fn governing_operator(&self, range: Range<usize>) -> Option<usize> {
        let (mut at, mut is_cut_off) = (range.end, false);
        while at > range.start {
            at -= 1;
            match self.word(at) {
                ")" | "]" | "}" if at + 1 < range.end => at = self.tokens.list[at].partner.min(at),
                "(" | "[" | "{" => is_cut_off = false,
                "," | "=" => is_cut_off = true,
                _ if is_cut_off => {}
                // The `&&` of a reference type.
                "&&" if [">", ")", ",", "."].contains(&self.word(at + 1)) => {}
                "&&" | "||" | "?" => return Some(at),
                ":" if self.tokens.words(range.start..at).any(|word| word == "?") => return Some(at),
                _ => {}
            }
        }
        None
    }

    fn operand_end(&self, range: Range<usize>) -> usize {
        let mut questions = 0;
        let ends = |&at: &usize| {
            questions += i32::from(self.word(at) == "?") - i32::from(self.word(at) == ":");
            questions < 0 || [";", ",", ")", "]", "}"].contains(&self.word(at))
        };
        self.tokens.outermost(range.clone()).find(ends).unwrap_or(range.end)
    }
}
