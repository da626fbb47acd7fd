//! CMake and Meson projects that no replay can serve, such as those whose device code passes through
//! a command of their own. They are configured again, as the user's build folder was.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::{Harvest, Site, Tool, made_in, parallel_jobs};
use crate::{
    base::text,
    project::{
        layout,
        recorded::{BuildFolder, Cache},
    },
};

pub struct Generator {
    source: PathBuf,
    /// The user's build folder, which need not exist.
    build: PathBuf,
    /// Present for CMake.
    cache: Option<Cache>,
    /// What the build tool calls the files that are wanted. Empty for all.
    targets: Vec<String>,
}

impl Generator {
    pub fn like(folder: &BuildFolder, source: &Path, targets: Vec<String>) -> Self {
        Self { source: source.into(), build: folder.path.clone(), cache: folder.cache.clone(), targets }
    }

    /// A Meson project with no build folder yet.
    pub fn unbuilt_meson(source: &Path) -> Self {
        Self { source: source.into(), build: source.join("build"), cache: None, targets: Vec::new() }
    }

    fn relocated(&self, site: &Site, value: &str) -> String {
        let in_ours = |part| site.mirror.relocated(part);
        let parts: Vec<_> = value.split(&*self.build.to_string_lossy()).map(in_ours).collect();
        if self.build == self.source { in_ours(value) } else { parts.join(&site.out.to_string_lossy()) }
    }

    fn cmake(&self, site: &Site, cache: &Cache) -> Result<Vec<Command>> {
        let (mut configure, mut build) = (site.command("cmake", &self.source)?, site.command("cmake", &self.source)?);
        configure
            .args(["-S", ".", "-B"])
            .arg(&site.out)
            .args(cache.get("CMAKE_GENERATOR").into_iter().flat_map(|name| ["-G", name]));
        let chosen = cache.entries.iter().filter(|(_, entry)| !["INTERNAL", "STATIC"].contains(&&*entry.kind));
        configure.args(
            chosen.map(|(name, entry)| format!("-D{name}:{}={}", entry.kind, self.relocated(site, &entry.value))),
        );
        build.arg("--build").arg(&site.out).args(["--parallel", &parallel_jobs()]);
        build.args(self.targets.iter().flat_map(|target| ["--target".into(), site.mirror.relocated(target)]));
        Ok(vec![configure, build])
    }

    fn meson(&self, site: &Site) -> Result<Vec<Command>> {
        let (mut configure, mut build) = (site.command("meson", &self.source)?, site.command("ninja", &self.source)?);
        let recorded = text::read(&self.build.join("meson-private/cmd_line.txt")).unwrap_or_default();
        let options = recorded
            .lines()
            .skip(1)
            .take_while(|line| !line.starts_with('['))
            .filter_map(|line| line.split_once(" = "));
        let options =
            options.map(|(name, value)| format!("{name}={value}")).chain(site.request.definitions.iter().cloned());
        configure
            .arg("setup")
            .arg(&site.out)
            .args(options.map(|option| format!("-D{}", self.relocated(site, &option))));
        configure.args(site.out.join("build.ninja").exists().then_some("--reconfigure"));
        build.arg("-C").arg(&site.out).args(&self.targets);
        Ok(vec![configure, build])
    }
}

impl Tool for Generator {
    fn name(&self) -> &'static str {
        "generator"
    }

    fn folder(&self) -> &Path {
        &self.source
    }

    fn reach(&self) -> Vec<PathBuf> {
        layout::reached_by(&text::read(&self.source.join("CMakeLists.txt")).unwrap_or_default(), &self.source)
    }

    fn is_build_file(&self, _file: &Path) -> bool {
        false
    }

    fn ways(&self, site: &Site) -> Result<Vec<Vec<Command>>> {
        Ok(vec![self.cache.as_ref().map_or_else(|| self.meson(site), |cache| self.cmake(site, cache))?])
    }

    fn harvest(&self, site: &Site, _output: &str) -> Result<Harvest> {
        site.harvest([made_in(&site.out, &self.build), site.made_in_mirror()].concat())
    }
}
