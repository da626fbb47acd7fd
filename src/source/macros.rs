//! Where a function runs, which projects often say through macros of their own.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use super::{Definition, lexer};

/// Where a function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Kernel,
    Device,
    Both,
    /// Its signature has a macro that speaks of the GPU, and whose definition was not found.
    Unknown,
}

/// The qualifiers of a kernel, of a device function and of a host function.
const QUALIFIERS: [&[&str]; 3] = [&["__global__", "__tile_global__"], &["__device__", "__tile__"], &["__host__"]];
const GPU_WORDS: [&str; 9] = ["DEVICE", "GLOBAL", "KERNEL", "KOKKOS", "LAMBDA", "GPU", "CUDA", "HOSTDEVICE", "HD"];

/// Whether a word in a function's signature could say where it runs.
pub fn is_marker(word: &str) -> bool {
    word.len() > 1 && word.contains(char::is_uppercase) && !word.contains(char::is_lowercase)
        || word.len() > 4
            && word.starts_with("__")
            && word.ends_with("__")
            && !word.contains("inline")
            && word != "__restrict__"
}

fn is_qualifier(word: &str) -> bool {
    QUALIFIERS.iter().any(|kind| kind.contains(&word))
}

/// The bodies of every definition of each macro, whichever branch it stands in.
#[derive(Default)]
pub struct Macros(HashMap<String, String>);

impl Macros {
    /// From the texts of files, and the values of a command's `-D` options.
    pub fn of<'a>(files: impl IntoIterator<Item = String>, options: impl IntoIterator<Item = &'a str>) -> Self {
        let mut macros = Self::default();
        options.into_iter().for_each(|option| macros.define(option));
        for content in files {
            for line in content.replace('\r', "").replace("\\\n", " ").lines() {
                let directive = line.trim_start().strip_prefix('#').map(str::trim_start);
                if let Some(definition) = directive.and_then(|directive| directive.strip_prefix("define")) {
                    macros.define(definition.trim_start());
                }
            }
        }
        macros
    }

    fn define(&mut self, definition: &str) {
        let (name, body) = definition.split_at(definition.find(|c| !lexer::is_word(c)).unwrap_or(definition.len()));
        self.0.entry(name.into()).or_default().extend([body, "\n"]);
    }

    /// Which kinds of [`QUALIFIERS`] the words are, or may expand to.
    fn qualifiers(&self, words: &[String]) -> [bool; 3] {
        let (mut seen, mut pending) = (HashSet::new(), words.to_vec());
        while let Some(word) = pending.pop() {
            if seen.insert(word.clone()) && !is_qualifier(&word) {
                let body = lexer::code_only(self.0.get(&word).map_or("", String::as_str));
                pending.extend(lexer::tokens(&body).map(String::from));
            }
        }
        QUALIFIERS.map(|kind| kind.iter().any(|&word| seen.contains(word)))
    }
}

impl Definition {
    /// Whether its signature has anything that looks like a qualifier or a macro.
    pub fn has_macros(&self) -> bool {
        self.markers.iter().any(|word| is_marker(word))
    }

    /// Those of its possible qualifiers that are not defined.
    pub fn undefined_macros(&self, macros: &Macros) -> impl Iterator<Item = &String> {
        self.markers.iter().filter(|word| !is_qualifier(word) && !macros.0.contains_key(*word))
    }

    /// Whether something in its signature looks like a macro, and is not defined.
    pub fn may_hide_qualifier(&self, macros: &Macros) -> bool {
        self.undefined_macros(macros).any(|word| is_marker(word) && *word != self.name)
    }

    /// Where it runs, with no macro expanded.
    pub fn own_side(&self) -> Side {
        static NONE: LazyLock<Macros> = LazyLock::new(Macros::default);
        self.side(|| &NONE)
    }

    /// Where it runs. `macros` is called only if its own qualifiers do not settle that.
    pub fn side<'a>(&self, macros: impl FnOnce() -> &'a Macros) -> Side {
        let mut found = Macros::default().qualifiers(&self.markers);
        let mut is_unknown = false;
        if !found[0] && !found[1] {
            let macros = macros();
            found = macros.qualifiers(&self.markers);
            // A library's name may end in one.
            let speaks_of_gpu =
                |part: &str| GPU_WORDS.contains(&part) || part.ends_with("GPU") || part.ends_with("CUDA");
            is_unknown = self.undefined_macros(macros).any(|word| word.split('_').any(speaks_of_gpu));
        }
        match found {
            [true, false, _] => Side::Kernel,
            [_, true, true] => Side::Both,
            [_, true, false] => Side::Device,
            _ if is_unknown => Side::Unknown,
            _ => Side::Host,
        }
    }
}
