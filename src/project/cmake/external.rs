//! Superbuilds: a project of `ExternalProject_Add` gets only the settings that its call hands on.

use std::rc::Rc;

use super::{
    CmakeProject,
    language::files::{Files, Origin},
    setup::{BUILD_TYPE, Setup},
};
use crate::{
    facts::unit::{CauseKind, Unit},
    project::{
        query::{CmakeCall, Settings},
        recorded::BuildFolder,
    },
};

impl CmakeProject {
    /// Blames the call for a source that would have `-G` if it were built in Debug, as the superbuild is.
    pub(super) fn blame_call(&self, (at, call): &(Origin, CmakeCall), unit: &mut Unit) {
        let cause = &mut unit.cause;
        let wants_debug = cause.kind == CauseKind::WrongConfiguration && cause.name.as_deref() == Some("Debug");
        if wants_debug && self.setup.is_debug() && !call.is_debug() {
            cause.with = Some(self.place(*at));
            cause.remedy =
                Some(format!("add -D{BUILD_TYPE}=${{{BUILD_TYPE}}} to the CMAKE_ARGS at {}", self.place(*at)));
        }
    }
}

/// Does [`CmakeProject::blame_call`] for the sources of a build folder that lies in a superbuild's.
pub fn blame_superbuild(inner: &BuildFolder, units: &mut [Unit]) -> Option<()> {
    units.iter().find(|unit| unit.cause.kind == CauseKind::WrongConfiguration)?;
    let (outer, files) = (BuildFolder::around(inner.path.parent()?).ok()??, Rc::new(Files::default()));
    let setup = Setup::new(outer.source.as_ref()?, Some(&outer), &Settings::default(), &files).ok()?;
    let project = CmakeProject::evaluate(setup, files).ok()?;
    let call = project.model.external.iter().find(|(_, call)| Some(&call.source) == inner.source.as_ref())?;
    units.iter_mut().for_each(|unit| project.blame_call(call, unit));
    Some(())
}
