//! CEL conditions over facts.

use std::{collections::HashMap, sync::OnceLock};

use anyhow::{Result, anyhow, bail};
use cel::{Context, ExecutionError, Program, Value};
use serde::Deserialize;
use serde_json::Value as Json;

/// The outcome of a condition.
#[derive(Debug, PartialEq, Eq)]
pub enum Truth {
    Holds,
    Fails,
    /// It needs this fact, which is not known.
    Needs(String),
}

/// A CEL expression. It is compiled on first use, since a command needs the rules of few subjects.
#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Condition {
    pub source: String,
    program: OnceLock<Result<Program, String>>,
}

impl From<String> for Condition {
    fn from(source: String) -> Self {
        Self { source, program: OnceLock::new() }
    }
}

impl Condition {
    pub fn program(&self) -> Result<&Program> {
        let compiled = self.program.get_or_init(|| Program::compile(&self.source).map_err(|error| error.to_string()));
        compiled.as_ref().map_err(|error| anyhow!("{error}"))
    }

    pub fn test(&self, scope: &Context) -> Result<Truth> {
        match self.program()?.execute(scope) {
            Ok(Value::Bool(true)) => Ok(Truth::Holds),
            Ok(Value::Bool(false)) => Ok(Truth::Fails),
            Ok(other) => bail!("the condition gives {other:?}, not true or false"),
            Err(ExecutionError::NoSuchKey(fact)) => Ok(Truth::Needs(fact.to_string())),
            Err(error) => bail!("{error}"),
        }
    }
}

/// Facts as CEL values. Whole numbers become signed, so that they mix with plain literals.
pub fn to_cel(facts: &Json) -> Value {
    match facts {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => number.as_i64().map_or(Value::Float(number.as_f64().unwrap_or_default()), Value::Int),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            let known = fields.iter().filter(|(_, value)| !value.is_null());
            known.map(|(name, value)| (name.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
