//! What one expression's values come to.

use serde::Serialize;

use crate::{
    base::threads::Index,
    instrument::rows::{Row, Value},
};

const BINS: usize = 10;

#[derive(Clone, Debug, Serialize)]
pub struct Column {
    pub expression: String,
    pub count: u64,
    pub nans: u64,
    pub infinities: u64,
    /// Of the finite values, each in the first row that has it.
    pub min: Option<Extreme>,
    pub max: Option<Extreme>,
    pub first_nan: Option<Extreme>,
    /// How many of the finite values lie in each tenth of their range.
    pub histogram: [u64; BINS],
}

#[derive(Clone, Debug, Serialize)]
pub struct Extreme {
    pub value: String,
    pub launch: u32,
    pub block: Index,
    pub thread: Index,
}

impl Column {
    /// `at` is the value's position in a row.
    pub(super) fn of<'a, Rows: Iterator<Item = Row<'a>>>(expression: &str, at: usize, rows: impl Fn() -> Rows) -> Self {
        let (mut count, mut nans, mut infinities) = (0, 0, 0);
        let (mut min, mut max, mut first_nan) = (None::<(Value, Row)>, None::<(Value, Row)>, None);
        for row in rows() {
            let value = row.value(at);
            count += 1;
            if value.number().is_nan() {
                nans += 1;
                first_nan.get_or_insert((value, row));
            } else if value.number().is_infinite() {
                infinities += 1;
            } else {
                min = min.filter(|&(least, _)| !is_less(value, least)).or(Some((value, row)));
                max = max.filter(|&(most, _)| !is_less(most, value)).or(Some((value, row)));
            }
        }

        // Halved, so that the range of the greatest doubles is finite.
        let [low, high] = [min, max].map(|extreme| extreme.map_or(0.0, |(value, _)| value.number() / 2.0));
        let mut histogram = [0; BINS];
        for number in rows().map(|row| row.value(at).number()).filter(|number| number.is_finite()) {
            histogram[(((number / 2.0 - low) / (high - low) * BINS as f64) as usize).min(BINS - 1)] += 1;
        }
        let [min, max, first_nan] = [min, max, first_nan].map(|found| {
            let (value, row) = found?;
            Some(Extreme { value: value.to_string(), launch: row.launch(), block: row.block(), thread: row.thread() })
        });
        Self { expression: expression.into(), count, nans, infinities, min, max, first_nan, histogram }
    }
}

/// Whole numbers may be too great for a double to tell apart.
fn is_less(left: Value, right: Value) -> bool {
    match (left, right) {
        (Value::Signed(left), Value::Signed(right)) => left < right,
        (Value::Unsigned(left), Value::Unsigned(right)) => left < right,
        _ => left.number() < right.number(),
    }
}
