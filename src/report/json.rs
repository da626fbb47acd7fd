//! `--format json`: one object with the schema's version.

use anyhow::Result;
use serde::Serialize;

const SCHEMA: u32 = 1;

pub fn render(report: &impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct Versioned<'a, R> {
        schema: u32,
        #[serde(flatten)]
        report: &'a R,
    }
    Ok(serde_json::to_string_pretty(&Versioned { schema: SCHEMA, report })? + "\n")
}
