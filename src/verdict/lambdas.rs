//! Which lambdas run on the GPU. A line that holds a part of one is GPU code, whatever host code shares it.

use super::{
    evidence::SourceEvidence,
    program::{ImageView, Standing},
};
use crate::{
    device::Function,
    source::{Definition, Lambda, LambdaForm, Side},
};

/// The innermost lambda on a line that runs on the GPU, or else one that may.
pub fn at<'a>(line: u32, source: &'a SourceEvidence, images: &[ImageView]) -> Option<(&'a Definition, Side)> {
    let all = &source.outline.as_ref()?.lambdas;
    let here = || all.iter().filter(|lambda| lambda.definition.lines().contains(&line));
    let is_launched =
        |lambda: &Lambda| lambda.definition.is_lambda && users(&lambda.definition, images).next().is_some();
    let side = |lambda: &Lambda| match source.side_of(&lambda.definition) {
        // Such a macro may as well have a lambda for either side, or host code around it.
        Side::Device if lambda.form == LambdaForm::Call && lambda.definition.is_lambda => Some(Side::Both),
        Side::Host | Side::Unknown => {
            let is_undefined = || lambda.definition.undefined_macros(source.macros()).next().is_some();
            (lambda.form == LambdaForm::Expression && is_launched(lambda) && is_undefined()).then_some(Side::Both)
        }
        side => Some(side),
    };
    // A lambda of this function is on the GPU, and nothing says which: clang needs no qualifier, and an
    // unrecorded `-D` may have given one.
    let is_suspect = |lambda: &&Lambda| {
        lambda.is_conspicuous()
            && is_launched(lambda)
            && !all.iter().any(|other| other.is_beside(lambda) && side(other).is_some())
    };
    let known = here().find_map(|lambda| Some((&lambda.definition, side(lambda)?)));
    known.or_else(|| Some((&here().find(is_suspect)?.definition, Side::Unknown)))
}

/// The device functions whose symbols have the type of a lambda from the same function as this one.
pub fn users<'a>(lambda: &Definition, images: &'a [ImageView]) -> impl Iterator<Item = &'a Function> {
    let parent =
        if lambda.is_called_unnamed() { String::new() } else { format!("{}{}", lambda.name.len(), lambda.name) };
    let live = images.iter().filter(|image| image.standing != Standing::Superseded);
    live.flat_map(|image| &image.code.functions)
        .filter(move |function| function.symbol.split_once(&parent).is_some_and(|(_, rest)| rest.contains("Ul")))
}
