//! Which of a launch's threads are meant.

use std::{fmt, str::FromStr};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// A block's place in its grid, or a thread's in its block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Index(pub [u32; 3]);

impl FromStr for Index {
    type Err = anyhow::Error;

    /// Reads `x`, `x,y` or `x,y,z`, also in the brackets that NVIDIA's tools print.
    fn from_str(text: &str) -> Result<Self> {
        const EXPECTED: &str = "expected x, or x,y,z, in whole numbers from 0";
        let numbers = text.trim().trim_matches(['(', ')', '[', ']']).split(',');
        let mut numbers: Vec<u32> =
            numbers.map(|number| number.trim().parse()).collect::<Result<_, _>>().context(EXPECTED)?;
        ensure!(numbers.len() <= 3, EXPECTED);
        numbers.resize(3, 0);
        Ok(Self([numbers[0], numbers[1], numbers[2]]))
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "({x},{y},{z})")
    }
}

/// What is left out may be any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Threads {
    pub block: Option<Index>,
    pub thread: Option<Index>,
}

impl Threads {
    pub fn is_all(self) -> bool {
        self == Self::default()
    }

    /// Whether a launch of this size has any of them.
    pub fn fit(self, size: Size) -> bool {
        let is_below = |index: Option<Index>, Index(limits)| {
            index.is_none_or(|Index(numbers)| numbers.iter().zip(limits).all(|(&number, limit)| number < limit))
        };
        is_below(self.block, size.grid) && is_below(self.thread, size.block)
    }
}

/// How many blocks a launch has, and how many threads each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub grid: Index,
    pub block: Index,
}

impl fmt::Display for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.block, self.thread) {
            (Some(block), Some(thread)) => write!(f, "block {block}, thread {thread}"),
            (Some(block), None) => write!(f, "block {block}"),
            (None, Some(thread)) => write!(f, "thread {thread}"),
            (None, None) => f.write_str("any thread"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_has_one_to_three_numbers() {
        let read = |text: &str| text.parse().ok().map(|Index(numbers)| numbers);
        assert_eq!(["7", "7, 2", "(7,2,1)"].map(read), [Some([7, 0, 0]), Some([7, 2, 0]), Some([7, 2, 1])]);
        assert_eq!(["", "-1", "1,2,3,4", "1;2"].map(read), [None; 4]);
    }
}
