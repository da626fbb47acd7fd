//! Progress, on standard error.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use crate::base::text;

/// A numbered line for each step and, on a terminal, a clock under them.
pub struct Progress {
    clock: ProgressBar,
    started: AtomicUsize,
    total: usize,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {elapsed}").unwrap_or_else(|_| ProgressStyle::default_spinner());
        let clock = ProgressBar::new_spinner().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
        clock.enable_steady_tick(Duration::from_millis(120));
        Self { clock, started: AtomicUsize::new(0), total }
    }

    /// Counts a step, and says what it does unless there is nothing to do.
    pub fn step(&self, doing: Option<&str>) {
        let number = self.started.fetch_add(1, Ordering::Relaxed) + 1;
        doing.inspect(|doing| self.say(&format!("[{number}/{}] {doing}", self.total)));
    }

    pub fn say(&self, line: &str) {
        self.clock.suspend(|| eprintln!("{}", text::printable(line)));
    }
}
