//! One `.cu` file that its user compiles by hand.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::{BuildOutputs, BuildSite, Tool};
use crate::{
    artifact::{Artifact, Inventory},
    base::{level::DebugLevel, paths, text, workspace},
    build::{
        driven::Wanted,
        fingerprint::Fingerprint,
        inferred,
        proof::{self, Guess},
    },
    machine::tools,
    project::layout,
    sandbox::Reads,
    source::includes,
};

/// The toolkit's libraries, by how the names of their headers start.
const LIBRARIES: [(&str, &str); 7] = [
    ("cublasLt", "-lcublasLt"),
    ("cublas", "-lcublas"),
    ("cufft", "-lcufft"),
    ("curand.h", "-lcurand"),
    ("cusolver", "-lcusolver"),
    ("cusparse", "-lcusparse"),
    ("nvrtc", "-lnvrtc"),
];

pub struct LoneFile {
    source: PathBuf,
    program: PathBuf,
    include_folders: Vec<PathBuf>,
}

impl LoneFile {
    /// The program need not exist. Include folders are guessed only if it does, and so can prove them.
    pub fn new(source: &Path, program: &Path) -> Self {
        let top = source.parent().filter(|_| program.exists()).map(layout::top_of);
        let guess =
            |top: PathBuf| includes::guessed_folders(source, &layout::source_files(&top), &tools::include_folders());
        Self { source: source.into(), program: program.into(), include_folders: top.map(guess).unwrap_or_default() }
    }

    /// The flags that the program shows itself to have been built with.
    fn evident_flags(&self, built: &Artifact) -> Result<Vec<String>> {
        let mut flags = proof::architecture_flags(&Vec::from_iter(Fingerprint::of(&self.program)?.targets()));
        let functions = Inventory::take(built, None)?.images.into_iter().flat_map(|image| image.functions);
        flags.extend(match functions.map(|function| function.level).max() {
            Some(DebugLevel::Full) => Some("-G".into()),
            Some(DebugLevel::Lines) => Some("-lineinfo".into()),
            _ => None,
        });
        flags.extend(built.parts.iter().any(|part| part.module.relocatable).then(|| "-rdc=true".into()));
        let has_openmp = built.dynamic.needed.iter().any(|name| name.starts_with("libgomp."));
        flags.extend(has_openmp.then(|| "-Xcompiler=-fopenmp".into()));
        Ok([flags, inferred::libraries_of(built)].concat())
    }

    fn implied_libraries(&self) -> Result<Vec<String>> {
        let text = text::read(&self.source)?;
        let headers: Vec<_> = text.lines().filter_map(includes::included_name).collect();
        let implied = LIBRARIES.iter().filter(|(start, _)| headers.iter().any(|header| header.starts_with(start)));
        Ok(implied.map(|&(_, flag)| flag.into()).collect())
    }

    /// The folder that the user ran nvcc in, and the source as they typed it, which `__FILE__` has kept.
    fn as_typed(&self, built: Option<&Artifact>) -> (PathBuf, PathBuf) {
        let is_kept = |typed: &str| {
            built.is_some_and(|built| memchr::memmem::find(built.bytes(), format!("\0{typed}\0").as_bytes()).is_some())
        };
        let from_above =
            self.source.ancestors().skip(1).filter_map(|folder| Some((folder, self.source.strip_prefix(folder).ok()?)));
        let mut spellings: Vec<_> = from_above
            .flat_map(|(folder, rest)| [rest.into(), Path::new(".").join(rest)].map(|typed| (folder.into(), typed)))
            .collect();
        spellings.push((self.folder().into(), self.source.clone()));
        let kept = spellings.iter().rposition(|(_, typed): &(PathBuf, PathBuf)| is_kept(&typed.to_string_lossy()));
        // A name that starts with a dash would be an option.
        spellings.swap_remove(kept.unwrap_or(usize::from(paths::name(&self.source).starts_with('-'))))
    }

    fn output(&self, site: &BuildSite) -> PathBuf {
        site.out.join(paths::name(&self.program))
    }
}

impl Tool for LoneFile {
    fn name(&self) -> String {
        format!(
            "file-{}",
            workspace::digest([&self.source, &self.program].map(|file| file.as_os_str().as_encoded_bytes()))
        )
    }

    fn folder(&self) -> &Path {
        self.source.parent().unwrap_or(&self.source)
    }

    fn originals(&self, _wanted: &Wanted) -> Vec<PathBuf> {
        Vec::from_iter(Artifact::open(&self.program).ok().map(|_| self.program.clone()))
    }

    fn sources(&self) -> Vec<PathBuf> {
        [vec![self.source.clone()], includes::reachable(&self.source, &self.include_folders)].concat()
    }

    fn reads(&self) -> Reads {
        Reads::Direct
    }

    fn ways(&self, site: &BuildSite, guess: &Guess) -> Result<Vec<Vec<Command>>> {
        let built = Artifact::open(&self.program).ok();
        let (folder, source) = self.as_typed(built.as_ref());
        workspace::create_private(&site.out)?;
        let mut nvcc = Command::new(tools::nvcc()?);
        nvcc.current_dir(folder).arg(source).args(guess.definitions.iter().map(|definition| format!("-D{definition}")));
        nvcc.arg("-o").arg(self.output(site)).args(["--extended-lambda", "--expt-relaxed-constexpr"]);
        nvcc.args(self.include_folders.iter().flat_map(|folder| [Path::new("-I"), folder]));
        nvcc.args(built.map_or_else(|| self.implied_libraries(), |built| self.evident_flags(&built))?);
        Ok(vec![vec![nvcc]])
    }

    fn outputs(&self, site: &BuildSite, _output: &str) -> Result<BuildOutputs> {
        let files = vec![(self.program.clone(), self.output(site))];
        Ok(BuildOutputs { files, program: Some(self.program.clone()), ..BuildOutputs::default() })
    }
}
