//! Holding an assessment against the rules, with the build line at fault before its symptoms.

use anyhow::Result;

use super::{Assessment, Program};
use crate::{
    base::arch::Arch,
    rules::{Judgement, RuleSet},
};

/// What the rules say about an assessment.
pub struct Explanation {
    /// About the build files.
    pub causes: Judgement,
    /// About the program.
    pub symptoms: Judgement,
}

pub fn explain(
    assessment: &mut Assessment,
    _program: &Program,
    _gpu: Option<Arch>,
    rules: &RuleSet,
) -> Result<Explanation> {
    let causes = Judgement::default();
    assessment.facts.blamed = causes.has_errors();
    Ok(Explanation { causes, symptoms: rules.judge(&assessment.facts)? })
}
