//! The schemas that reports are validated against.

use std::{fs, sync::LazyLock};

use serde_json::Value;

pub struct Schema {
    pub text: Value,
    compiled: boon::Schemas,
    top: boon::SchemaIndex,
}

pub static REPORT: LazyLock<Schema> = LazyLock::new(|| Schema::new(include_str!("../../schemas/report.schema.json")));

/// OASIS's schema of SARIF 2.1.0, which the package `serde-sarif` carries.
pub static SARIF: LazyLock<Schema> = LazyLock::new(|| {
    let mut cargo = cargo_metadata::MetadataCommand::new();
    let packages = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).exec().unwrap().packages;
    let carrier = packages.iter().find(|package| package.name == "serde-sarif").unwrap();
    Schema::new(&fs::read_to_string(carrier.manifest_path.with_file_name("src/schema.json")).unwrap())
});

impl Schema {
    fn new(source: &str) -> Self {
        let text: Value = serde_json::from_str(source).unwrap();
        let (mut compiler, mut compiled) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.enable_format_assertions();
        compiler.add_resource("file:///schema.json", text.clone()).unwrap();
        let top = compiler.compile("file:///schema.json", &mut compiled).unwrap();
        Self { text, compiled, top }
    }

    pub fn fault_in(&self, document: &Value) -> Option<String> {
        self.compiled.validate(document, self.top).err().map(|fault| format!("{fault:#}"))
    }
}
