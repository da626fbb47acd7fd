//! What slow work has to tell on the way. The command line decides how that is shown.

use std::{
    any::Any,
    collections::HashSet,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

pub trait Display: Sync {
    fn line(&self, line: &str);

    /// Shows that work goes on, until the result is dropped.
    fn clock(&self) -> Box<dyn Any + Send + Sync>;
}

static DISPLAY: OnceLock<&dyn Display> = OnceLock::new();

pub fn show_on(display: &'static dyn Display) {
    DISPLAY.get_or_init(|| display);
}

pub fn say(line: &str) {
    DISPLAY.get().inspect(|display| display.line(line));
}

/// A piece of slow work, in numbered steps.
pub struct Progress {
    _clock: Option<Box<dyn Any + Send + Sync>>,
    started: AtomicUsize,
    total: usize,
    said: Mutex<HashSet<String>>,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        Self {
            _clock: DISPLAY.get().map(|display| display.clock()),
            started: AtomicUsize::new(0),
            total,
            said: Mutex::default(),
        }
    }

    /// Counts a step, and says what it does unless there is nothing to do.
    pub fn step(&self, doing: Option<&str>) {
        let number = self.started.fetch_add(1, Ordering::Relaxed) + 1;
        doing.inspect(|doing| say(&format!("[{number}/{}] {doing}", self.total)));
    }

    /// For a line that is no step. It is said once, however many attempts the work takes.
    pub fn say(&self, line: &str) {
        if self.said.lock().is_ok_and(|mut said| said.insert(line.into())) {
            say(line);
        }
    }
}
