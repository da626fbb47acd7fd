//! The files that an evaluation has read, and spots in them.

use std::{
    cell::RefCell,
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Result, anyhow};

use super::syntax::{self, Command, Syntax, SyntaxError};
use crate::base::{place::Place, text};

/// A byte in one of the [`Files`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub file: usize,
    pub offset: usize,
    /// Whether it stands for a whole text that is not in the file, such as code that a command made up.
    is_pinned: bool,
}

impl Origin {
    pub fn plus(self, bytes: usize) -> Self {
        if self.is_pinned { self } else { Self { offset: self.offset + bytes, ..self } }
    }

    pub fn pinned(self) -> Self {
        Self { is_pinned: true, ..self }
    }
}

#[derive(Debug)]
pub struct File {
    pub path: PathBuf,
    pub text: String,
    pub start: Origin,
    /// Empty for a file that is not in CMake's language.
    pub syntax: Syntax,
    /// Where each line but the first starts.
    line_starts: Vec<usize>,
}

impl File {
    /// Where a line, counted from 1, starts.
    pub fn line(&self, number: u32) -> Origin {
        let start = |index: usize| self.line_starts.get(index).copied().unwrap_or(self.text.len());
        self.start.plus((number as usize).checked_sub(2).map_or(0, start))
    }

    /// The command that is written over a byte.
    pub fn command_at(&self, origin: Origin) -> Option<&Command> {
        let (_, clause) = self.syntax.around(origin.offset).pop()?;
        Some(&clause.head).filter(|command| command.contains(origin))
    }
}

/// Reads and parses each file once, however often a project is evaluated.
#[derive(Clone, Default)]
pub struct Files {
    loaded: RefCell<Vec<Rc<File>>>,
    numbers: RefCell<HashMap<PathBuf, usize>>,
}

impl Files {
    pub fn script(&self, path: &Path) -> Result<Rc<File>> {
        self.find(path).map_or_else(|| self.add_script(path, text::read_script(path)?), Ok)
    }

    /// A file that values come from, but that holds no commands.
    pub fn data(&self, path: &Path) -> Result<Rc<File>> {
        self.find(path).map_or_else(|| Ok(self.add(path, text::read(path)?, Syntax::default())), Ok)
    }

    /// The same files, with some of them holding these texts instead of what is on disk.
    pub fn with_scripts<'a>(&self, scripts: impl IntoIterator<Item = (&'a Path, String)>) -> Result<Self> {
        let files = self.clone();
        for (path, text) in scripts {
            files.add_script(path, text)?;
        }
        Ok(files)
    }

    fn find(&self, path: &Path) -> Option<Rc<File>> {
        self.numbers.borrow().get(path).map(|&number| self.loaded.borrow()[number].clone())
    }

    fn start_of(&self, path: &Path) -> Origin {
        let file = self.numbers.borrow().get(path).copied();
        Origin { file: file.unwrap_or_else(|| self.loaded.borrow().len()), ..Origin::default() }
    }

    fn add_script(&self, path: &Path, text: String) -> Result<Rc<File>> {
        let syntax = syntax::parse(&text, self.start_of(path)).map_err(|SyntaxError(offset, what)| {
            anyhow!("{}: syntax error: {what}", Place::line(path, line_of(&text, offset)))
        })?;
        Ok(self.add(path, text, syntax))
    }

    fn add(&self, path: &Path, text: String, syntax: Syntax) -> Rc<File> {
        let line_starts = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1).collect();
        let file = Rc::new(File { path: path.into(), text, start: self.start_of(path), syntax, line_starts });
        self.numbers.borrow_mut().insert(path.into(), file.start.file);
        let mut loaded = self.loaded.borrow_mut();
        match loaded.get_mut(file.start.file) {
            Some(older) => *older = file.clone(),
            None => loaded.push(file.clone()),
        }
        file
    }

    pub fn get(&self, origin: Origin) -> Rc<File> {
        self.loaded.borrow()[origin.file].clone()
    }

    /// The word or command name that starts at `origin`.
    pub fn place(&self, origin: Origin) -> Place {
        let file = self.get(origin);
        let (before, rest) = file.text.split_at_checked(origin.offset).unwrap_or((&file.text, ""));
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let ends_word = |c: char| c.is_whitespace() || "()\";>".contains(c);
        let width = rest.chars().take_while(|&c| !ends_word(c)).count().max(1);
        let line = Place::line(&file.path, file.line_starts.partition_point(|&start| start <= before.len()) as u32 + 1);
        Place { column: Some(column as u32), width: Some(width as u32), ..line }
    }
}

fn line_of(text: &str, offset: usize) -> u32 {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u32 + 1
}
