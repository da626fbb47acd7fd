//! The lines that decide whether a macro is defined for a source.

use anyhow::Result;

use super::{
    Change, CmakeProject,
    language::{files::Origin, value::Value},
    prediction::Prediction,
    setup::BUILD_TYPE,
    survey::project_for,
};
use crate::{
    base::text,
    project::query::{MacroSwitch, Question},
};

/// What would make a macro defined for a source or, without `wanted`, undefined.
pub fn macro_switch(question: &Question, name: &str, wanted: bool) -> Result<Option<MacroSwitch>> {
    let project = project_for(question)?;
    let is_part_of_name = |c: char| c.is_alphanumeric() || c == '_';
    let (spots, _) = project.mentions(|text| {
        let is_whole = |at: usize| {
            (!text[..at].ends_with(is_part_of_name) || text[..at].ends_with("-D"))
                && !text[at + name.len()..].starts_with(is_part_of_name)
        };
        text.match_indices(name).map(|(at, _)| at).filter(|&at| is_whole(at)).collect()
    });
    let definition = |project: &CmakeProject| -> Option<Option<Origin>> {
        let compile = project.compile_for(question.source, question.command)?;
        let alternative = Prediction::of(compile).alternatives.swap_remove(0);
        let defines =
            |word: &&Value| word.text().strip_prefix("-D").unwrap_or(word.text()).split('=').next() == Some(name);
        alternative.command.defines(name).then(|| alternative.words.iter().find(defines).and_then(Value::origin))
    };
    let now = definition(&project);
    let changes = project.changes_near(&spots, &[&name.to_uppercase()]).into_iter();
    for change in
        changes.chain([Change::Define(vec![(BUILD_TYPE.into(), "Debug".into())])]).filter(|_| now.is_some() != wanted)
    {
        let (Change::Define(entries), Some(variant)) = (&change, project.variant(&change)) else { continue };
        let then = definition(&variant);
        if then.is_some() == wanted && variant.compile_for(question.source, question.command).is_some() {
            let options = text::command_line(entries.iter().map(|(name, value)| format!("-D{name}={value}")));
            let option = project.model.switches.get(&entries[0].0).map(|switch| project.place(switch.at));
            let definition = then.or(now).flatten().map(|origin| project.place(origin));
            return Ok(Some(MacroSwitch { definition, option, remedy: format!("configure with {options}") }));
        }
    }
    // An option of the macro's own name reaches the source through a configured header.
    if let Some(switch) = project.model.switches.get(name).filter(|switch| switch.declared) {
        let remedy = format!("configure with -D{name}={}", if wanted { "ON" } else { "OFF" });
        return Ok(Some(MacroSwitch { definition: None, option: Some(project.place(switch.at)), remedy }));
    }
    let remedy = if wanted {
        format!("make this definition of {name} reach the file")
    } else {
        format!("remove this definition of {name}")
    };
    let spot = now.flatten().or(spots.first().copied());
    Ok(spot.map(|spot| MacroSwitch { definition: Some(project.place(spot)), option: None, remedy }))
}
