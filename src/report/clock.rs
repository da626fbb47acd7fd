//! The lines of a build on standard error and, on a terminal, a clock under them.

use std::{any::Any, sync::LazyLock, time::Duration};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::base::{progress, text};

static CLOCKS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub struct StandardError;

impl progress::Display for StandardError {
    fn line(&self, line: &str) {
        CLOCKS.suspend(|| eprintln!("{}", text::printable(line)));
    }

    fn clock(&self) -> Box<dyn Any + Send + Sync> {
        let style = ProgressStyle::with_template("{spinner} {elapsed}").expect("the template is valid");
        let clock = CLOCKS.add(ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear));
        clock.enable_steady_tick(Duration::from_millis(120));
        Box::new(clock)
    }
}
