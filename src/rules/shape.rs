//! The types of facts, read from their JSON schema.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result, bail, ensure};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::Value as Json;

use crate::base::text;

/// The type of a fact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Nothing can be said of it.
    Any,
    Truth,
    Number,
    Text,
    /// One of these words.
    Choice(Vec<String>),
    List(Box<Shape>),
    /// Any names, with values of one shape.
    Map(Box<Shape>),
    Record(BTreeMap<String, Field>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its doc comment.
    pub about: String,
    pub shape: Shape,
}

impl Shape {
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::draft2020_12().for_serialize().with(|all| all.inline_subschemas = true);
        Self::read(settings.into_generator().into_root_schema_for::<T>().as_value())
    }

    fn read(schema: &Json) -> Self {
        let items = |key| schema[key].as_array().into_iter().flatten();
        let words: Vec<_> = items("enum").chain([&schema["const"]]).filter_map(Json::as_str).map(Into::into).collect();
        // An optional fact has the type `[T, "null"]`.
        let own = items("type").chain([&schema["type"]]).find_map(Json::as_str).map(|kind| match kind {
            "boolean" => Self::Truth,
            "integer" | "number" => Self::Number,
            "string" if words.is_empty() => Self::Text,
            "string" => Self::Choice(words),
            "array" => Self::List(Self::read(&schema["items"]).into()),
            "object" if schema["additionalProperties"].is_object() => {
                Self::Map(Self::read(&schema["additionalProperties"]).into())
            }
            "object" => {
                let field = |(name, schema): (&String, &Json)| {
                    let about = schema["description"].as_str().unwrap_or_default().replace('\n', " ");
                    (name.clone(), Field { about, shape: Self::read(schema) })
                };
                Self::Record(schema["properties"].as_object().into_iter().flatten().map(field).collect())
            }
            _ => Self::Any,
        });
        let variants = items("oneOf").chain(items("anyOf")).filter(|variant| variant["type"] != "null");
        own.into_iter().chain(variants.map(Self::read)).reduce(Self::either).unwrap_or(Self::Any)
    }

    /// The shape of a fact that may be this or the other.
    pub fn either(self, other: Self) -> Self {
        match (self, other) {
            (one, other) if one == other => one,
            (Self::Choice(some), Self::Choice(more)) => Self::Choice([some, more].concat()),
            (Self::Record(mut fields), Self::Record(more)) => {
                for (name, mut field) in more {
                    if let Some(earlier) = fields.remove(&name) {
                        field.shape = earlier.shape.either(field.shape);
                    }
                    fields.insert(name, field);
                }
                Self::Record(fields)
            }
            _ => Self::Any,
        }
    }

    pub fn field(&self, name: &str) -> Result<&Shape> {
        match self {
            Self::Any => Ok(self),
            Self::Map(value) => Ok(value),
            Self::Record(fields) => fields
                .get(name)
                .map(|field| &field.shape)
                .with_context(|| format!("there is no fact `{name}`{}", hint(name, fields.keys()))),
            _ => bail!("{self} has no field `{name}`"),
        }
    }

    /// Refuses a word that a choice does not offer.
    pub fn admit_word(&self, word: &str) -> Result<()> {
        if let Self::Choice(words) = self {
            ensure!(words.iter().any(|known| known == word), "'{word}' is not a possible value{}", hint(word, words));
        }
        Ok(())
    }

    /// Refuses facts that could not occur. Any field may be left out.
    pub fn admit(&self, facts: &Json) -> Result<()> {
        match (self, facts) {
            (Self::Any, _) | (Self::Truth, Json::Bool(_)) | (Self::Number, Json::Number(_)) => Ok(()),
            (Self::Text | Self::Choice(_), Json::String(word)) => self.admit_word(word),
            (Self::List(item), Json::Array(items)) => items.iter().try_for_each(|fact| item.admit(fact)),
            (Self::Map(_) | Self::Record(_), Json::Object(fields)) => fields
                .iter()
                .try_for_each(|(name, fact)| self.field(name)?.admit(fact).with_context(|| format!("`{name}`"))),
            _ => bail!("{facts} is not {self}"),
        }
    }

    pub fn is_place(&self) -> bool {
        matches!(self, Self::Record(fields) if fields.keys().eq(["column", "file", "line", "width"]))
    }
}

/// The end of a complaint about `word`: what it probably meant, or else all that it could have been.
pub fn hint<'a>(word: &str, known: impl IntoIterator<Item = &'a String>) -> String {
    let known: Vec<_> = known.into_iter().map(String::as_str).collect();
    match text::near_matches(word, known.iter().copied()).first() {
        Some(near) => format!("; did you mean `{near}`?"),
        None => format!("; expected one of {}", known.join(", ")),
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any value"),
            Self::Truth => f.write_str("true or false"),
            Self::Number => f.write_str("a number"),
            Self::Text => f.write_str("text"),
            Self::Choice(words) => write!(f, "one of {}", words.join(", ")),
            Self::List(item) => write!(f, "a list (each {item})"),
            Self::Map(value) => write!(f, "a map (each {value})"),
            Self::Record(_) if self.is_place() => f.write_str("a place"),
            Self::Record(_) => f.write_str("a record"),
        }
    }
}
