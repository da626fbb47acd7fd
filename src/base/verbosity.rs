//! Whether `-v` was given.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_VERBOSE: AtomicBool = AtomicBool::new(false);

pub fn set(is_verbose: bool) {
    IS_VERBOSE.store(is_verbose, Ordering::Relaxed);
}

pub fn is_verbose() -> bool {
    IS_VERBOSE.load(Ordering::Relaxed)
}
