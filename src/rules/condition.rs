//! CEL conditions over facts.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};
use cel::{Context, ExecutionError, Program, Value};
use serde_json::Value as Json;

/// The outcome of a condition.
#[derive(Debug, PartialEq, Eq)]
pub enum Truth {
    Holds,
    Fails,
    /// It needs this fact, which is not known.
    Needs(String),
}

/// A compiled CEL expression.
pub struct Condition(Program);

impl Condition {
    pub fn compile(source: &str) -> Result<Self> {
        Program::compile(source).map(Self).map_err(|error| anyhow!("{error}"))
    }

    pub fn test(&self, scope: &Context) -> Result<Truth> {
        match self.0.execute(scope) {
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
