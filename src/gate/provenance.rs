//! Where a binary's kernels come from, which the binary does not say unless it has line info.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use crate::{
    artifact::symbol,
    base::{files, level::DebugLevel, paths, place::Place, text},
    facts::unit::Cause,
    nvcc::CompilerCommand,
    project::{
        blame,
        query::Question,
        recorded::{BuildFolder, Graph},
    },
    source::Outline,
};

const DEVICE_EXTENSIONS: [&str; 6] = ["cu", "cuh", "h", "hpp", "hxx", "inl"];

/// The places at which a project's sources define each function.
pub struct Definitions(HashMap<String, Vec<Place>>);

impl Definitions {
    pub fn under(folder: &Path) -> Self {
        let may_define =
            |file: &PathBuf| file.extension().is_some_and(|end| DEVICE_EXTENSIONS.iter().any(|own| end == *own));
        let defined_in = |file: PathBuf| {
            let text = text::read(&file).ok().filter(|text| files::is_cuda(&file) || text.contains("__global__"));
            let functions = Outline::of(&text.unwrap_or_default()).definitions.into_iter();
            functions.map(|function| (function.name, Place::line(&file, function.first_line))).collect::<Vec<_>>()
        };
        let sources: Vec<_> = files::under(folder).filter(may_define).collect();
        let mut places = HashMap::<_, Vec<_>>::new();
        for (name, place) in sources.into_par_iter().flat_map(defined_in).collect::<Vec<_>>() {
            places.entry(name).or_default().push(place);
        }
        Self(places)
    }

    /// Every place that may define the kernel with this demangled name. Scopes are not compared.
    pub fn of(&self, name: &str) -> &[Place] {
        self.0.get(symbol::unqualified(&symbol::plain(name))).map_or(&[], Vec::as_slice)
    }
}

/// The build folders that binaries lie in, each read once.
#[derive(Default)]
pub struct Builds(HashMap<PathBuf, Option<(BuildFolder, Graph)>>);

/// A recorded compile of a CUDA source.
pub struct Compile<'a> {
    pub source: PathBuf,
    pub level: DebugLevel,
    command: &'a CompilerCommand,
    build: &'a BuildFolder,
}

impl Builds {
    /// The compiles that go into a binary. None are known unless it lies where its build folder made it.
    pub fn compiles_in(&mut self, binary: &Path) -> Vec<Compile<'_>> {
        let binary = paths::real(binary);
        let Some(folder) = binary.ancestors().find(|folder| BuildFolder::is_at(folder)) else { return Vec::new() };
        let read = |folder: &PathBuf| {
            let build = BuildFolder::open(folder).ok()?;
            build.graph().ok().map(|graph| (build, graph))
        };
        let Some((build, graph)) = &*self.0.entry(folder.into()).or_insert_with_key(read) else { return Vec::new() };
        let steps = graph.producer(&binary).into_iter().flat_map(|link| graph.steps_inside(link));
        let compiles = steps.filter_map(|step| Some((step, step.command().filter(|command| command.compiles_cuda())?)));
        compiles
            .filter(|(step, _)| step.compiles())
            .flat_map(|(step, command)| {
                step.sources().map(move |source| Compile { source, level: command.effect().device, command, build })
            })
            .collect()
    }
}

impl Compile<'_> {
    /// The build line that decides its level. Build files that cannot be read cost only that.
    pub fn cause(&self, program: &Path, folder: &Path) -> Option<Cause> {
        let (source, built, build, command) = (&self.source, Some(self.level), Some(self.build), Some(self.command));
        let units = blame::source(&Question { source, program, folder, built, build, command, gpu: None }).ok()?;
        Some(units.into_iter().next()?.cause)
    }
}
