//! CMake projects: how flags flow to each CUDA source, and which line loses `-G`.
//!
//! [`eval`] runs the project's files into a [`model`], from which [`compile`] takes each source's
//! flags and [`prediction`] its debug level. Where that falls short, [`diagnose`] finds the cause.

pub mod compile;
mod diagnose;
mod eval;
mod genex;
pub mod language;
pub mod model;
pub mod prediction;
pub mod presets;
pub mod setup;
mod survey;
mod traced;

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use anyhow::Result;

pub use self::survey::{macro_switch, source, survey};
use self::{
    compile::{Compile, Compiles},
    language::files::Files,
    model::Model,
    setup::Setup,
};

/// The file that makes a folder a CMake project.
pub const FILE: &str = "CMakeLists.txt";

/// One evaluation of a project, which can be asked what would change under other settings.
pub struct Project {
    pub setup: Setup,
    pub files: Rc<Files>,
    pub model: Model,
    pub compiles: Compiles,
    variants: RefCell<HashMap<Change, Option<Rc<Project>>>>,
    clues: std::cell::OnceCell<diagnose::Clues>,
}

/// Another way to configure a project.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Change {
    /// Cache entries with their values.
    Define(Vec<(String, String)>),
    Preset(String),
    /// A variable of the environment with its value.
    Export(String, String),
}

impl Project {
    pub fn evaluate(setup: Setup, files: Rc<Files>) -> Result<Self> {
        let model = eval::evaluate(&setup, &files)?;
        Ok(Self::of(setup, files, model))
    }

    fn of(setup: Setup, files: Rc<Files>, model: Model) -> Self {
        let compiles = Compiles::of(&model, &setup);
        Self { setup, files, model, compiles, variants: RefCell::default(), clues: Default::default() }
    }

    /// The project after a change, unless CMake would refuse it or trying has cost too much already.
    fn variant(&self, change: &Change) -> Option<Rc<Self>> {
        const MOST_STEPS_IN_ALL: usize = 3_000_000;
        if let Some(known) = self.variants.borrow().get(change) {
            return known.clone();
        }
        if self.variants.borrow().len() * self.model.steps > MOST_STEPS_IN_ALL {
            return None;
        }
        let mut setup = self.setup.clone();
        match change {
            Change::Define(entries) => entries.iter().for_each(|(name, value)| setup = setup.with(name, value)),
            Change::Preset(name) => setup = setup.with_preset(name, &self.files).ok()?,
            Change::Export(name, value) => drop(setup.environment.insert(name.clone(), value.clone())),
        }
        let configures = |variant: &Self| variant.model.refusal().is_none() || self.model.refusal().is_some();
        let variant = Self::evaluate(setup, self.files.clone()).ok().filter(configures).map(Rc::new);
        self.variants.borrow_mut().insert(change.clone(), variant.clone());
        variant
    }

    /// The compile that stands for one of another evaluation.
    pub fn counterpart(&self, other: &Compile) -> Option<&Compile> {
        self.compiles.all.iter().find(|compile| compile.is_same(other))
    }
}
