//! Configure presets, from `CMakePresets.json` and `CMakeUserPresets.json`.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::base::{allowance::Allowance, paths, place::Place, text};

/// How many files may be included, and how deeply presets and macros may refer to each other.
const DEEPEST: usize = 64;
/// How many bytes the macros of one preset may expand to together, each macro counting as 16 more.
const MAX_EXPANDED: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PresetFile {
    #[serde(default)]
    include: Vec<String>,
    #[serde(default)]
    configure_presets: Vec<Written>,
}

/// A preset as its file has it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    name: String,
    #[serde(default)]
    hidden: bool,
    #[serde(default)]
    inherits: Json,
    generator: Option<String>,
    binary_dir: Option<String>,
    toolchain_file: Option<String>,
    #[serde(default)]
    cache_variables: BTreeMap<String, Json>,
    #[serde(default)]
    environment: BTreeMap<String, Option<String>>,
    #[serde(skip)]
    file: PathBuf,
}

/// A configure preset, with what it inherits filled in and its macros expanded.
#[derive(Clone, Debug, Default)]
pub struct Preset {
    pub generator: Option<String>,
    pub binary_dir: Option<PathBuf>,
    /// Each cache variable with the line that gives it.
    pub variables: BTreeMap<String, (String, Place)>,
    pub environment: BTreeMap<String, String>,
}

impl Preset {
    /// The names of the project's presets that can be chosen.
    pub fn names(source: &Path) -> Result<Vec<String>> {
        Ok(read_all(source)?.into_iter().filter(|preset| !preset.hidden).map(|preset| preset.name).collect())
    }

    pub fn load(source: &Path, name: &str) -> Result<Self> {
        let all = read_all(source)?;
        if !all.iter().any(|preset| preset.name == name && !preset.hidden) {
            match Self::names(source)?.join(", ").as_str() {
                "" => bail!("there is no preset `{name}`: {} has no presets", paths::shown(source)),
                names => bail!("there is no preset `{name}`; the presets are: {names}"),
            }
        }
        let mut lineage = Vec::new();
        ancestry(&all, name, 0, &mut lineage)?;
        let generator = lineage.iter().find_map(|preset| preset.generator.clone());
        // The first preset of the lineage that has a key decides it, even with null.
        let environment = lineage.iter().rev().flat_map(|preset| &preset.environment).collect();
        let macros =
            Macros { name, generator: generator.as_deref(), environment, ..Macros::of(source, &lineage[0].file) };
        let mut preset = Self { generator: generator.clone(), ..Self::default() };
        for written in lineage.iter().rev() {
            for (variable, value) in &written.cache_variables {
                let value = match value.get("value").unwrap_or(value) {
                    Json::String(text) => Some(macros.expand(text, 0)?),
                    Json::Bool(truth) => Some(truth.to_string().to_uppercase()),
                    _ => None,
                };
                match value {
                    Some(value) => preset.variables.insert(variable.clone(), (value, written.place_of(variable))),
                    None => preset.variables.remove(variable),
                };
            }
            if let Some(file) = &written.toolchain_file {
                let entry = (macros.expand(file, 0)?, written.place_of("toolchainFile"));
                preset.variables.insert("CMAKE_TOOLCHAIN_FILE".into(), entry);
            }
            if let Some(folder) = &written.binary_dir {
                preset.binary_dir = Some(paths::resolve(source, macros.expand(folder, 0)?));
            }
        }
        for (variable, value) in macros.environment.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))) {
            preset.environment.insert(variable.to_string(), macros.expand(value, 0)?);
        }
        Ok(preset)
    }
}

impl Written {
    /// The line of one of its keys: the first that has the key after the preset's name.
    fn place_of(&self, key: &str) -> Place {
        let content = text::read(&self.file).unwrap_or_default();
        let has = |line: &str, word: &str| line.contains(&format!("\"{word}\""));
        let mut lines =
            (1..).zip(content.lines()).skip_while(|(_, line)| !(has(line, "name") && has(line, &self.name)));
        Place { line: lines.find(|(_, line)| has(line, key)).map(|(number, _)| number), ..Place::file(&self.file) }
    }
}

fn read_all(source: &Path) -> Result<Vec<Written>> {
    let tops = ["CMakePresets.json", "CMakeUserPresets.json"].map(|name| source.join(name));
    let mut files: Vec<_> = tops.into_iter().filter(|file| file.is_file()).collect();
    let (mut presets, mut next) = (Vec::new(), 0);
    while let Some(file) = files.get(next).cloned() {
        ensure!(next < DEEPEST, "{}: presets include more than {DEEPEST} files", paths::shown(&file));
        let content: PresetFile = serde_json::from_str(&text::read_script(&file)?)
            .map_err(|error| anyhow::anyhow!("{}: syntax error: {error}", Place::line(&file, error.line() as u32)))?;
        let macros = Macros::of(source, &file);
        for included in content.include {
            let included = paths::resolve(file.parent().unwrap_or(source), macros.expand(&included, 0)?);
            if !files.contains(&included) {
                files.push(included);
            }
        }
        presets.extend(content.configure_presets.into_iter().map(|preset| Written { file: file.clone(), ..preset }));
        next += 1;
    }
    Ok(presets)
}

/// Adds a preset and those that it inherits from, the ones that win first.
fn ancestry<'a>(all: &'a [Written], name: &str, depth: usize, lineage: &mut Vec<&'a Written>) -> Result<()> {
    ensure!(depth < DEEPEST, "preset `{name}` inherits more than {DEEPEST} levels deep");
    let preset = all.iter().find(|preset| preset.name == name);
    let preset = preset.with_context(|| format!("a preset inherits from `{name}`, which does not exist"))?;
    if lineage.iter().any(|seen| seen.name == name) {
        return Ok(());
    }
    lineage.push(preset);
    let parents = preset.inherits.as_array().map_or(std::slice::from_ref(&preset.inherits), Vec::as_slice);
    parents.iter().filter_map(Json::as_str).try_for_each(|parent| ancestry(all, parent, depth + 1, lineage))
}

struct Macros<'a> {
    source: &'a Path,
    name: &'a str,
    generator: Option<&'a str>,
    environment: BTreeMap<&'a String, &'a Option<String>>,
    file: &'a Path,
    bytes: Allowance,
}

impl<'a> Macros<'a> {
    fn of(source: &'a Path, file: &'a Path) -> Self {
        let bytes = Allowance::of(MAX_EXPANDED);
        Self { source, name: "", generator: None, environment: BTreeMap::new(), file, bytes }
    }

    fn expand(&self, text: &str, depth: usize) -> Result<String> {
        ensure!(depth < DEEPEST, "the environment of preset `{}` refers to itself", self.name);
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            expanded += before;
            let parts = after.split_once('{').and_then(|(kind, after)| Some((kind, after.split_once('}')?)));
            let Some((kind @ ("" | "env" | "penv"), (name, after))) = parts else {
                expanded.push('$');
                rest = after;
                continue;
            };
            let shown = |path: Option<&Path>| path.unwrap_or(self.source).to_string_lossy().into_owned();
            let value = match (kind, name, self.environment.get(&name.to_owned())) {
                ("env", _, Some(Some(own))) => self.expand(own, depth + 1)?,
                ("env" | "penv", ..) => env::var(name).unwrap_or_default(),
                (_, "sourceDir", _) => shown(None),
                (_, "sourceParentDir", _) => shown(self.source.parent()),
                (_, "sourceDirName", _) => paths::name(self.source),
                (_, "fileDir", _) => shown(self.file.parent()),
                (_, "presetName", _) => self.name.into(),
                (_, "generator", _) => self.generator.unwrap_or_default().into(),
                (_, "hostSystemName", _) => "Linux".into(),
                (_, "dollar", _) => "$".into(),
                (_, "pathListSep", _) => ":".into(),
                _ => bail!("{}: `${{{name}}}` is not a macro of presets", paths::shown(self.file)),
            };
            ensure!(self.bytes.spend(16 + value.len()), "the macros of preset `{}` expand to over 1 MiB", self.name);
            expanded += &value;
            rest = after;
        }
        Ok(expanded + rest)
    }
}
