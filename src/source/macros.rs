//! Where a function runs, which projects often say through macros of their own.

use std::{collections::HashMap, path::PathBuf};

use super::{Definition, lexer};
use crate::base::text;

/// Where a function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Kernel,
    Device,
    Both,
    /// Its heading has a macro that speaks of the GPU, and whose definition was not found.
    Unknown,
}

const QUALIFIERS: [&str; 3] = ["__global__", "__device__", "__host__"];
const GPU_WORDS: [&str; 9] = ["DEVICE", "GLOBAL", "KERNEL", "KOKKOS", "LAMBDA", "GPU", "CUDA", "HOSTDEVICE", "HD"];

/// Whether a word in a function's heading could say where it runs.
pub fn is_marker(word: &str) -> bool {
    QUALIFIERS.contains(&word)
        || word.len() > 1 && word.contains(char::is_uppercase) && !word.contains(char::is_lowercase)
        || word.len() > 4
            && word.starts_with("__")
            && word.ends_with("__")
            && !word.contains("inline")
            && word != "__restrict__"
}

impl Definition {
    /// Whether its heading has anything that could be a qualifier.
    pub fn has_macros(&self) -> bool {
        !self.markers.is_empty()
    }

    /// `files` gives the files that may define its macros, and is called only if it has any.
    pub fn side(&self, files: impl FnOnce() -> Vec<PathBuf>) -> Side {
        let mut words = self.markers.clone();
        let mut has_unknown = false;
        if !words.iter().any(|word| word == "__global__" || word == "__device__") && !words.is_empty() {
            let mut bodies = definitions(&files());
            let speaks_of_gpu = |word: &String| word.split('_').any(|part| GPU_WORDS.contains(&part));
            has_unknown = words.iter().any(|word| speaks_of_gpu(word) && !bodies.contains_key(word));
            let mut next = 0;
            while let Some(word) = words.get(next).cloned() {
                words.extend(bodies.remove(&word).filter(|_| !QUALIFIERS.contains(&word.as_str())).unwrap_or_default());
                next += 1;
            }
        }
        match QUALIFIERS.map(|qualifier| words.iter().any(|word| word == qualifier)) {
            [true, false, _] => Side::Kernel,
            [_, true, true] => Side::Both,
            [_, true, false] => Side::Device,
            _ if has_unknown => Side::Unknown,
            _ => Side::Host,
        }
    }
}

/// The markers in every definition of each macro, whichever branch it stands in.
fn definitions(files: &[PathBuf]) -> HashMap<String, Vec<String>> {
    let mut bodies = HashMap::<_, Vec<_>>::new();
    for content in files.iter().filter_map(|file| text::read(file).ok()) {
        for line in
            content.replace('\r', "").replace("\\\n", " ").lines().filter(|line| line.trim_start().starts_with('#'))
        {
            let mut tokens = lexer::tokens(line.split("//").next().unwrap_or(line)).skip(1);
            if let (Some("define"), Some(name)) = (tokens.next(), tokens.next()) {
                bodies.entry(name.into()).or_default().extend(tokens.filter(|word| is_marker(word)).map(String::from));
            }
        }
    }
    bodies
}
