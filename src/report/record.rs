//! The summary of `--record`, for people.

use crate::{
    base::{paths, text},
    record::{Column, Extreme, Recorded},
};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn human(recorded: &Recorded) -> String {
    let rows = |count: u64| text::counted(count as usize, "row");
    let mut shown = format!("Wrote {} to {}\n", rows(recorded.rows), paths::shown(&recorded.file));
    if recorded.dropped > 0 {
        shown += &format!(
            "Dropped {} for lack of room: narrow it with --if, --block or --nth-launch, or raise --max-rows.\n",
            rows(recorded.dropped)
        );
    }
    shown + &recorded.columns.iter().filter(|column| column.count > 0).map(column).collect::<String>()
}

fn column(column: &Column) -> String {
    let odd = [(column.nans, "NaN"), (column.infinities, "infinite")].into_iter().filter(|&(count, _)| count > 0);
    let odd: String = odd.map(|(count, name)| format!(", {count} {name}")).collect();
    let extremes = [("min", &column.min), ("max", &column.max), ("first NaN", &column.first_nan)];
    let row = |(name, extreme): (&str, &Option<Extreme>)| {
        let Extreme { value, launch, block, thread } = extreme.as_ref()?;
        Some(vec![format!("  {name}"), value.clone(), format!("launch {launch}, block {block}, thread {thread}")])
    };
    let mut shown = format!("\n{}: {}{odd}\n", column.expression, text::counted(column.count as usize, "value"));
    shown += &super::table::aligned(extremes.into_iter().filter_map(row).collect());
    if let Some((min, max)) = column.min.as_ref().zip(column.max.as_ref()).filter(|(min, max)| min.value != max.value) {
        let most = column.histogram.into_iter().max().unwrap_or_default();
        let bar = |count: u64| if count == 0 { ' ' } else { BARS[((count * 8).div_ceil(most) - 1) as usize] };
        shown += &format!("  {} |{}| {}\n", min.value, String::from_iter(column.histogram.map(bar)), max.value);
    }
    shown
}
