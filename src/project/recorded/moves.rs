//! The paths of a build folder that has moved, such as out of a container.

use std::path::{Path, PathBuf};

use super::step::Edge;

/// Each folder as it was recorded, and where it is now. The first that fits counts.
#[derive(Debug, Default)]
pub struct Moves(pub Vec<(String, String)>);

impl Moves {
    /// A path, or an option that holds one.
    fn word(&self, word: &str) -> String {
        let moved = |(from, to): &(String, String)| {
            let (before, after) = word.split_once(from.as_str())?;
            (!before.contains('/') && (after.is_empty() || after.starts_with('/')))
                .then(|| format!("{before}{to}{after}"))
        };
        // The new place may lie inside the old one.
        let is_new = self.0.iter().any(|(from, to)| to.starts_with(from) && Path::new(word).starts_with(to));
        self.0.iter().filter(|_| !is_new).find_map(moved).unwrap_or_else(|| word.into())
    }

    pub fn path(&self, path: &Path) -> PathBuf {
        path.to_str().filter(|_| !self.0.is_empty()).map_or_else(|| path.into(), |text| self.word(text).into())
    }

    pub fn edge(&self, mut edge: Edge) -> Edge {
        if self.0.is_empty() {
            return edge;
        }
        let folders = edge.calls.iter_mut().map(|call| &mut call.folder);
        edge.outputs.iter_mut().chain(&mut edge.inputs).chain(folders).for_each(|path| *path = self.path(path));
        edge.calls.iter_mut().flat_map(|call| &mut call.words).for_each(|word| *word = self.word(word));
        edge
    }
}
