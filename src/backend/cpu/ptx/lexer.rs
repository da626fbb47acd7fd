//! PTX's words, numbers and punctuation.

use anyhow::{Context, Result, ensure};

use super::Number;

#[derive(Clone)]
pub struct Lexer<'t> {
    text: &'t str,
    at: usize,
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, at: 0 }
    }

    /// The line that has been reached, from 1.
    pub fn line(&self) -> usize {
        self.text.as_bytes()[..self.at].iter().filter(|&&byte| byte == b'\n').count() + 1
    }

    fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    /// The next byte that is neither space nor comment.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes()[self.at..] {
                [b'/', b'/', ..] => _ = self.until('\n'),
                [b'/', b'*', ..] => self.at += self.rest().find("*/").map_or(self.rest().len(), |end| end + 2),
                [byte, ..] if byte.is_ascii_whitespace() || byte == 0 => self.at += 1,
                [byte, ..] => return Some(byte),
                [] => return None,
            }
        }
    }

    /// The text before the next `end`, which is passed.
    pub fn until(&mut self, end: char) -> &'t str {
        let rest = self.rest();
        let length = rest.find(end).unwrap_or(rest.len());
        self.at += rest.len().min(length + 1);
        &rest[..length]
    }

    /// Passes the rest of a statement.
    pub fn skip_statement(&mut self) {
        while self.peek().is_some() && !self.eat(b';') {
            self.at += self.rest().chars().next().map_or(0, char::len_utf8);
        }
    }

    pub fn eat(&mut self, punctuation: u8) -> bool {
        let is_next = self.peek() == Some(punctuation);
        self.at += usize::from(is_next);
        is_next
    }

    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        ensure!(self.eat(punctuation), "expected `{}`", punctuation as char);
        Ok(())
    }

    /// A name, an opcode or a number, with any dots in it.
    pub fn word(&mut self) -> Result<&'t str> {
        self.run(true).context("expected a name")
    }

    /// A directive without its dot. `.reg.b32` is two.
    pub fn directive(&mut self) -> Option<&'t str> {
        self.eat(b'.').then(|| self.run(false))?
    }

    pub fn peek_directive(&mut self) -> Option<&'t str> {
        self.peek();
        self.clone().directive()
    }

    fn run(&mut self, with_dots: bool) -> Option<&'t str> {
        self.peek();
        let start = self.at;
        loop {
            self.at += match self.text.as_bytes()[self.at..] {
                [b':', b':', ..] => 2,
                [b'.', ..] if with_dots => 1,
                [byte, ..] if byte.is_ascii_alphanumeric() || b"_$%".contains(&byte) => 1,
                _ => return (self.at > start).then(|| &self.text[start..self.at]),
            };
        }
    }

    pub fn is_at_number(&mut self) -> bool {
        self.peek().is_some_and(|byte| byte.is_ascii_digit() || byte == b'-')
    }

    pub fn number(&mut self) -> Result<Number> {
        let is_negative = self.eat(b'-');
        let word = self.word()?;
        Ok(match (number(word).with_context(|| format!("`{word}` is not a number"))?, is_negative) {
            (number, false) => number,
            (Number::Integer(value), true) => Number::Integer(value.wrapping_neg()),
            (Number::Single(bits), true) => Number::Single(bits ^ 1 << 31),
            (Number::Double(bits), true) => Number::Double(bits ^ 1 << 63),
        })
    }

    pub fn integer(&mut self) -> Result<u64> {
        match self.number()? {
            Number::Integer(value) => Ok(value),
            _ => anyhow::bail!("expected a whole number"),
        }
    }

    /// The `+4` or `+-4` after a name, or 0.
    pub fn offset(&mut self) -> Result<i64> {
        let mut sum = 0_u64;
        while self.eat(b'+') || self.peek() == Some(b'-') {
            sum = sum.wrapping_add(self.integer()?);
        }
        Ok(sum as i64)
    }

    /// A quoted string, with its escapes undone.
    pub fn string(&mut self) -> Result<Vec<u8>> {
        self.expect(b'"')?;
        let mut bytes = Vec::new();
        loop {
            let (byte, length) = match self.text.as_bytes()[self.at..] {
                [] => anyhow::bail!("a string has no end"),
                [b'"', ..] => break,
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                    ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), 4)
                }
                [b'\\', byte @ (b'\\' | b'"'), ..] => (byte, 2),
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            self.at += length;
        }
        self.at += 1;
        Ok(bytes)
    }

    /// Items between commas, up to `close`.
    pub fn list<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}

fn number(word: &str) -> Option<Number> {
    let whole = |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok();
    match word.as_bytes() {
        [b'0', b'f' | b'F', ..] => u32::from_str_radix(&word[2..], 16).ok().map(Number::Single),
        [b'0', b'd' | b'D', ..] => whole(&word[2..], 16).map(Number::Double),
        [b'0', b'x' | b'X', ..] => whole(&word[2..], 16).map(Number::Integer),
        [b'0', b'b' | b'B', ..] => whole(&word[2..], 2).map(Number::Integer),
        _ if word.contains(['.', 'e', 'E']) => word.parse::<f64>().ok().map(|value| Number::Double(value.to_bits())),
        [b'0', ..] => whole(word, 8).map(Number::Integer),
        _ => whole(word, 10).map(Number::Integer),
    }
}
