//! A program with everything that it loads.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Result;

use crate::{
    artifact::{
        Artifact, HostCode, HostFile, Kind, Part,
        loader::{self, Environment, Library},
    },
    base::{arch::Arch, level::DebugLevel, paths, workspace},
    device::{Code, ImageKind},
    project::{
        model::{Origin, Project},
        recorded::Step,
    },
};

/// In somebody else's library above this size, only images built with `-G` or `-lineinfo` are
/// decoded. The rest of cuBLAS takes seconds and cannot hold the user's line.
const LARGEST_FOREIGN_LIBRARY: usize = 16 << 20;

/// The C and C++ run time. Where its debug packages are installed, reading them takes longer than all else.
const RUN_TIME: [&str; 5] = ["libc.so", "libm.so", "ld-linux", "libstdc++.so", "libgcc_s.so"];

/// One file of a program.
pub struct Loaded<'p> {
    pub artifact: Artifact,
    /// How the loader finds it. `None` for the program itself, and for a plugin.
    pub library: Option<Library>,
    pub origin: Option<Origin<'p>>,
    /// Whether it is the project's own, as opposed to the system's or a vendor's.
    pub is_own: bool,
}

/// Whether an image can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The GPU would load it.
    Chosen,
    /// Its module has nothing for the GPU.
    Unloadable,
    /// It was input to a device link, which kept only what is called.
    Superseded,
}

/// One decoded image of a program.
pub struct ImageView<'a> {
    pub file: &'a Loaded<'a>,
    pub part: &'a Part,
    pub kind: ImageKind,
    /// Empty if its kind cannot be read.
    pub code: &'a Code,
    /// The GPU that it was picked for.
    pub gpu: Arch,
    pub standing: Standing,
    pub is_linked_by_driver: bool,
}

#[derive(Clone)]
pub struct Program<'p> {
    pub project: &'p Project,
    pub environment: Environment,
    /// The program itself first.
    pub files: Vec<Rc<Loaded<'p>>>,
    pub missing_libraries: Vec<String>,
}

impl<'p> Loaded<'p> {
    pub fn open(path: &Path, library: Option<Library>, project: &'p Project) -> Result<Self> {
        let artifact = Artifact::open(path)?;
        let origin = project.origin_of(&artifact);
        let is_inside = paths::real(path).starts_with(&project.root) || workspace::holds(path);
        Ok(Self { is_own: library.is_none() || origin.is_some() || is_inside, artifact, library, origin })
    }

    /// The compile steps whose code may be in it.
    pub fn compile_steps(&self) -> Vec<Origin<'p>> {
        let inside = |origin: Origin<'p>| {
            let steps = origin.graph.steps_inside(origin.step).into_iter();
            steps.filter(|step: &&Step| step.compiles()).map(move |step| Origin { step, ..origin })
        };
        self.origin.into_iter().flat_map(inside).collect()
    }

    pub fn host(&self) -> HostCode<'_> {
        HostCode::of(&self.artifact)
    }
}

impl<'p> Program<'p> {
    pub fn load(path: &Path, environment: &Environment, project: &'p Project) -> Result<Self> {
        let mut program =
            Self { project, environment: environment.clone(), files: Vec::new(), missing_libraries: Vec::new() };
        program.add(Rc::new(Loaded::open(path, None, project)?))?;
        Ok(program)
    }

    /// A process's program with the libraries that it has mapped, whatever the loader would pick today.
    pub fn running(path: &Path, libraries: &[PathBuf], project: &'p Project) -> Result<Self> {
        let open = |file: &PathBuf| {
            let library = Library { path: file.clone(), found_by: "the running process", hides: Vec::new() };
            Loaded::open(file, Some(library), project)
        };
        let files = [Loaded::open(path, None, project)].into_iter().chain(libraries.iter().map(open));
        let files = files.map(|file| file.map(Rc::new)).collect::<Result<_>>()?;
        Ok(Self { project, environment: Environment::default(), files, missing_libraries: Vec::new() })
    }

    /// Adds a file, and those of its libraries that are not loaded yet.
    pub(super) fn add(&mut self, file: Rc<Loaded<'p>>) -> Result<()> {
        let loading = loader::load(&file.artifact, &self.environment);
        let is_linked = matches!(file.artifact.kind, Kind::Executable | Kind::SharedLibrary);
        self.files.push(file);
        for library in loading.libraries.into_iter().filter(|_| is_linked) {
            if !self.has(&library.path) {
                self.files.push(Rc::new(Loaded::open(&library.path.clone(), Some(library), self.project)?));
            }
        }
        // The driver's libraries are absent wherever there is no GPU, and hold none of the user's code.
        let is_driver = |name: &String| name.starts_with("libcuda.so") || name.starts_with("libnvidia-");
        self.missing_libraries.extend(loading.missing.into_iter().filter(|name| !is_driver(name)));
        Ok(())
    }

    /// Each unit's record of the host code in files of this name.
    pub(super) fn host_records(&self, name: &str) -> Result<Vec<(&Loaded<'p>, HostFile)>> {
        let mut records = Vec::new();
        for file in &self.files {
            let own_name = paths::name(&file.artifact.path);
            if file.is_own || !RUN_TIME.iter().any(|library| own_name.starts_with(library)) {
                records.extend(file.host().files(|found| found == name)?.into_iter().map(|record| (&**file, record)));
            }
        }
        Ok(records)
    }

    pub(super) fn has(&self, file: &Path) -> bool {
        let real = paths::real(file);
        self.files.iter().any(|loaded| paths::real(&loaded.artifact.path) == real)
    }

    pub fn path(&self) -> &Path {
        &self.files[0].artifact.path
    }

    /// The compile steps, of any file of the program, that read `source`.
    pub fn steps_reading(&self, source: &Path) -> Vec<Origin<'p>> {
        let steps: Vec<_> = self.files.iter().flat_map(|file| file.compile_steps()).collect();
        let compiling: Vec<_> =
            steps.iter().filter(|origin| origin.step.sources().any(|own| own == source)).copied().collect();
        // Reading every step's headers is the slow part, and a compiled file is seldom included too.
        let mut found = if compiling.is_empty() { steps } else { compiling };
        found.retain(|origin| origin.graph.reads(origin.step, source));
        found.sort_by_key(|origin| origin.step.output());
        found.dedup_by_key(|origin| origin.step.output());
        found
    }

    /// The project's sources and headers that may be in the program.
    pub(super) fn sources(&self) -> Vec<PathBuf> {
        let steps: Vec<_> = self.files.iter().flat_map(|file| file.compile_steps()).collect();
        if steps.is_empty() {
            return self.project.source_files().to_vec();
        }
        let headers: BTreeSet<_> = steps.iter().flat_map(|origin| origin.graph.headers(origin.step)).collect();
        let own = headers
            .iter()
            .filter(|header| !header.starts_with("/usr"))
            .map(paths::real)
            .filter(|header| header.starts_with(&self.project.root));
        steps.iter().flat_map(|origin| origin.step.sources()).chain(own).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn has_own_kernels(&self) -> bool {
        self.files.iter().any(|file| file.is_own && !file.artifact.parts.is_empty())
    }

    /// The project's files whose device code has full debug info.
    pub fn debuggable_files(&self, gpu: Option<Arch>) -> Result<Vec<PathBuf>> {
        let Some(gpu) = gpu.or_else(|| self.architectures().pop_last()) else { return Ok(Vec::new()) };
        let mut recorded = BTreeSet::new();
        for image in self.images(gpu)?.iter().filter(|image| image.standing == Standing::Chosen) {
            let full = image.code.functions.iter().filter(|function| function.level == DebugLevel::Full);
            recorded.extend(full.flat_map(|function| &function.rows).map(|row| &image.code.files[row.file].path));
        }
        let files = recorded.into_iter().map(paths::real).filter(|file| file.starts_with(&self.project.root));
        Ok(files.collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// Every GPU that the program's own code is built for.
    pub(super) fn architectures(&self) -> BTreeSet<Arch> {
        let mut files: Vec<_> = self.files.iter().filter(|file| !file.artifact.parts.is_empty()).collect();
        if files.iter().any(|file| file.is_own) {
            files.retain(|file| file.is_own);
        }
        let images = files.into_iter().flat_map(|file| &file.artifact.parts).flat_map(|part| &part.module.images);
        images.filter(|image| image.kind != ImageKind::Unknown).map(|image| Arch::new(image.arch.number)).collect()
    }

    /// One image of each module: the one that `gpu` would load, where there is one.
    pub(super) fn images(&self, gpu: Arch) -> Result<Vec<ImageView<'_>>> {
        let policy = self.environment.ptx_policy();
        let mut views = Vec::new();
        for file in &self.files {
            let artifact = &file.artifact;
            let is_skimmed = !file.is_own && artifact.bytes().len() > LARGEST_FOREIGN_LIBRARY;
            let is_linked_by_driver = artifact.is_linked_by_driver(gpu, policy);
            for part in &artifact.parts {
                let images = &part.module.images;
                let chosen = part.module.image_for(gpu, policy);
                let readable = || images.iter().rposition(|image| image.kind.is_readable());
                let Some(at) = chosen.or_else(readable).filter(|&at| !is_skimmed || !images[at].identifier.is_empty())
                else {
                    continue;
                };
                let standing = match chosen {
                    _ if part.superseded && !is_linked_by_driver => Standing::Superseded,
                    Some(_) => Standing::Chosen,
                    None => Standing::Unloadable,
                };
                views.push(ImageView {
                    file,
                    part,
                    kind: images[at].kind,
                    code: artifact.code(part, at)?,
                    gpu,
                    standing,
                    is_linked_by_driver: is_linked_by_driver && part.module.relocatable,
                });
            }
        }
        Ok(views)
    }
}
