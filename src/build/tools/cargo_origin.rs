//! How cargo built a program, from the fingerprint that it keeps beside the original.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::{
    artifact::Artifact,
    base::{files, paths, text},
};

/// How deep a profile's folder lies, as in `build/target/x86_64-unknown-linux-gnu/debug`.
const PROFILE_DEPTH: usize = 4;

pub struct Origin {
    pub package: String,
    /// The fingerprint's name for the target, such as `bin-app` or `test-integration-test-sums`.
    pub target: String,
    pub profile: String,
    pub features: Vec<String>,
}

/// The origin of a program in a target folder under one of `places`, or of a copy of it anywhere.
pub fn of(program: &Path, places: &[&Path]) -> Option<Origin> {
    let is_profile = |folder: &PathBuf| folder.join(".fingerprint").is_dir();
    let around = paths::real(program).ancestors().map(PathBuf::from).collect::<Vec<_>>();
    let below = places.iter().flat_map(|place| {
        WalkDir::new(place)
            .max_depth(PROFILE_DEPTH)
            .into_iter()
            .filter_entry(|entry| entry.file_type().is_dir())
            .flatten()
    });
    let program = Artifact::open(program).ok()?;
    around
        .into_iter()
        .chain(below.map(|entry| entry.into_path()))
        .filter(is_profile)
        .find_map(|profile| in_profile(&program, &profile))
}

fn in_profile(program: &Artifact, profile: &Path) -> Option<Origin> {
    let is_copy = |file: &PathBuf| {
        Artifact::open(file).is_ok_and(|copy| match program.build_id() {
            Some(id) => copy.build_id() == Some(id),
            None => copy.bytes() == program.bytes(),
        })
    };
    let built = files::entries(&profile.join("deps")).chain(files::entries(&profile.join("examples")));
    built.filter(|file| file.extension().is_none()).filter(is_copy).find_map(|copy| {
        let hash = format!("-{}", paths::name(&copy).rsplit_once('-')?.1);
        let folder =
            files::entries(&profile.join(".fingerprint")).find(|folder| paths::name(folder).ends_with(&hash))?;
        let file =
            files::entries(&folder).find(|file| file.extension().is_some_and(|extension| extension == "json"))?;
        let fingerprint: serde_json::Value = serde_json::from_str(&text::read(&file).ok()?).ok()?;
        Some(Origin {
            package: paths::name(&folder).strip_suffix(&hash)?.into(),
            target: paths::name(&file.with_extension("")),
            profile: Some(paths::name(profile)).filter(|name| name != "debug").unwrap_or("dev".into()),
            features: serde_json::from_str(fingerprint["features"].as_str()?).ok()?,
        })
    })
}
