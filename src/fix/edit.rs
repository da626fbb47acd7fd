//! Changes to the text of a CMake file.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range, path::Path, rc::Rc};

use crate::project::cmake::language::files::File;

/// Replacements in one file, in the order of the text.
pub struct Edit {
    pub file: Rc<File>,
    pub changes: Vec<(Range<usize>, String)>,
    /// The folder whose every target it serves, if it sets a variable.
    pub folder: Option<usize>,
}

impl Edit {
    /// Whether the two touch the same text, or do the same job.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let touches = |(own, _): &(Range<usize>, _)| {
            other.changes.iter().any(|(range, _)| own.start <= range.end && range.start <= own.end)
        };
        self.folder.is_some() && self.folder == other.folder
            || Rc::ptr_eq(&self.file, &other.file) && self.changes.iter().any(touches)
    }
}

/// The new text of each file. No two of the edits may clash.
pub fn apply(edits: &[Edit]) -> impl Iterator<Item = (&Path, String)> {
    let mut changes: Vec<_> =
        edits.iter().flat_map(|edit| edit.changes.iter().map(move |it| (&edit.file, it))).collect();
    changes.sort_by_key(|(_, (range, _))| Reverse(range.start));
    let mut texts = BTreeMap::new();
    for (file, (range, new)) in changes {
        texts.entry(file.path.as_path()).or_insert_with(|| file.text.clone()).replace_range(range.clone(), new);
    }
    texts.into_iter()
}
