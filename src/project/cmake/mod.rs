//! CMake projects: how flags flow to each CUDA source, and which line loses `-G`.
//!
//! [`eval`] runs the project's files into a [`model`], from which [`compile`] takes each source's
//! flags and [`prediction`] its debug level. Where that falls short, [`diagnose`] finds the cause.

pub mod compile;
mod cuda_switch;
pub mod debug_lines;
mod diagnose;
mod eval;
mod external;
mod genex;
pub mod language;
mod macros;
pub mod model;
pub mod prediction;
pub mod presets;
pub mod setup;
mod survey;
mod traced;
mod unit;

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result};

use self::{
    compile::{Compile, Compiles},
    language::files::Files,
    model::Model,
    prediction::Prediction,
    setup::Setup,
};
pub use self::{
    macros::macro_switch,
    survey::{source, survey},
};
use super::{
    conflicts::{self, SourceScan},
    query::BUILD_TYPE,
    recorded::BuildFolder,
};
use crate::base::paths;

/// The file that makes a folder a CMake project.
pub const FILE: &str = "CMakeLists.txt";

/// The sources of the project that a folder holds or was configured from, and in that case the build.
pub fn project_at(folder: &Path) -> Result<Option<(PathBuf, Option<BuildFolder>)>> {
    let build = BuildFolder::is_at(folder).then(|| BuildFolder::open(folder)).transpose()?;
    let Some(build) = build.filter(|build| build.cache.is_some()) else {
        return Ok(top_of(folder).map(|top| (top.into(), None)));
    };
    let source =
        build.source.clone().with_context(|| format!("the cache in {} names no sources", paths::shown(folder)))?;
    Ok(Some((source, Some(build))))
}

/// The folder that CMake would be started in for the one at hand: the nearest whose file calls `project`.
pub fn top_of(folder: &Path) -> Option<&Path> {
    let declares_project = |folder: &&Path| {
        let script = Files::default().script(&folder.join(FILE));
        script.is_ok_and(|script| {
            script.syntax.statements.iter().any(|statement| statement.clauses[0].head.name == "project")
        })
    };
    let mut above = folder.ancestors().filter(|folder| folder.join(FILE).is_file());
    let own = above.next().filter(|own| *own == folder)?;
    Some(std::iter::once(own).chain(above).find(declares_project).unwrap_or(own))
}

/// One evaluation of a project, which can be asked what would change under other settings.
pub struct CmakeProject {
    pub setup: Setup,
    pub files: Rc<Files>,
    pub model: Model,
    pub compiles: Compiles,
    variants: RefCell<HashMap<Change, Option<Rc<CmakeProject>>>>,
    clues: OnceCell<diagnose::Clues>,
    scan: OnceCell<Rc<SourceScan>>,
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

impl Change {
    fn configuration(name: &str) -> Self {
        Self::Define(vec![(BUILD_TYPE.into(), name.into())])
    }
}

impl CmakeProject {
    pub fn evaluate(setup: Setup, files: Rc<Files>) -> Result<Self> {
        let model = eval::evaluate(&setup, &files)?;
        Ok(Self::of(setup, files, model))
    }

    fn of(setup: Setup, files: Rc<Files>, model: Model) -> Self {
        let compiles = Compiles::of(&model, &setup);
        Self {
            setup,
            files,
            model,
            compiles,
            variants: RefCell::default(),
            clues: OnceCell::new(),
            scan: OnceCell::new(),
        }
    }

    /// The project after a change, unless CMake would refuse it or trying has cost too much already.
    fn variant(&self, change: &Change) -> Option<Rc<Self>> {
        const MAX_WORK: usize = 1_000_000;
        if let Some(known) = self.variants.borrow().get(change) {
            return known.clone();
        }
        if self.variants.borrow().len() * self.model.work > MAX_WORK {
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

    pub fn scan(&self) -> &Rc<SourceScan> {
        let is_rdc = |compile: &Compile| {
            compile.is_rdc || Prediction::of(compile).alternatives.iter().any(|it| conflicts::is_rdc(&it.command))
        };
        let sources = self.compiles.all.iter().map(|compile| (compile.source.clone(), is_rdc(compile)));
        self.scan.get_or_init(|| SourceScan::new(&self.setup.source, sources).into())
    }

    /// The compile that stands for one of another evaluation.
    pub fn counterpart(&self, other: &Compile) -> Option<&Compile> {
        self.compiles.named_as(&other.source).find(|compile| compile.is_same(other))
    }
}
