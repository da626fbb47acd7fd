//! How many characters Make's reader has expanded on this thread, over all its evaluations.

use std::cell::Cell;

thread_local! {
    static DONE: Cell<usize> = const { Cell::new(0) };
}

pub fn add(characters: usize) {
    DONE.set(DONE.get().saturating_add(characters));
}

pub fn done() -> usize {
    DONE.get()
}
