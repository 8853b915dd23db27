//! A class for each object of the schema, and an exception for each error code.

use super::{capitalised, escaped, identifier};
use serde_json::Value;

const RESULTS: &str = r#""""The types of goodput's JSON. What was not measured is None."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

from ._decode import Record
"#;

const ERRORS: &str = r#""""An exception for each error_code."""

from ._failure import GoodputError
"#;

fn docstring(schema: &Value) -> String {
    let text = schema["description"].as_str();
    text.map(|text| format!("    \"\"\"{}\"\"\"\n", escaped(text))).unwrap_or_default()
}

fn alternatives(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

/// The values of a schema that allows only certain strings.
fn literals(schema: &Value) -> Option<Vec<String>> {
    match (alternatives(schema), schema["enum"].as_array(), schema.get("const")) {
        (Some(all), ..) => Some(all.iter().map(literals).collect::<Option<Vec<_>>>()?.concat()),
        (_, Some(values), _) => Some(values.iter().map(Value::to_string).collect()),
        (.., value) => Some(vec![value?.to_string()]),
    }
}

#[derive(Default)]
struct Module {
    classes: String,
    /// They are evaluated as they stand, and so come after the classes.
    aliases: Vec<(String, String)>,
    names: Vec<String>,
}

impl Module {
    /// The annotation for a schema. An object that has no name of its own becomes the class `name`.
    fn annotation(&mut self, name: &str, schema: &Value) -> String {
        if let Some(reference) = schema["$ref"].as_str() {
            return reference.trim_start_matches("#/$defs/").into();
        } else if let Some(values) = literals(schema) {
            return format!("Literal[{}]", values.join(", "));
        }
        let mut choices: Vec<String> = match (alternatives(schema), &schema["type"]) {
            (Some(all), _) => all.iter().map(|one| self.annotation(name, one)).collect(),
            (_, Value::Array(kinds)) => {
                kinds.iter().map(|kind| self.of_kind(name, kind, schema)).collect()
            }
            (_, kind) => vec![self.of_kind(name, kind, schema)],
        };
        choices.dedup();
        choices.join(" | ")
    }

    fn of_kind(&mut self, name: &str, kind: &Value, schema: &Value) -> String {
        match kind.as_str() {
            Some("null") => "None".into(),
            Some("boolean") => "bool".into(),
            Some("integer") => "int".into(),
            Some("number") => "float".into(),
            Some("string") if schema["format"] == "date-time" => "datetime".into(),
            Some("string") => "str".into(),
            Some("array") => {
                let item = schema.get("items").unwrap_or(&schema["prefixItems"][0]);
                format!("list[{}]", self.annotation(name, item))
            }
            Some("object") if schema["properties"].is_object() => self.class(name, schema),
            Some("object") => {
                format!("dict[str, {}]", self.annotation(name, &schema["additionalProperties"]))
            }
            _ => "Any".into(),
        }
    }

    fn class(&mut self, name: &str, schema: &Value) -> String {
        let event = schema["properties"]["event"]["const"].as_str();
        let name = format!("{name}{}", event.map(capitalised).unwrap_or_default());
        let mut code = format!("\n\n@dataclass(frozen=True)\nclass {name}(Record):\n");
        code.extend(
            Some(docstring(schema)).filter(|text| !text.is_empty()).map(|text| text + "\n"),
        );
        for (field, inner) in schema["properties"].as_object().unwrap() {
            let annotation = self.annotation(&format!("{name}{}", capitalised(field)), inner);
            code += &format!("    {}: {annotation}\n{}", identifier(field), docstring(inner));
        }
        assert!(!self.names.contains(&name), "two classes are named {name}");
        self.classes += &code;
        self.names.push(name.clone());
        name
    }
}

pub fn results(definitions: &Value) -> String {
    let mut module = Module::default();
    for (name, schema) in definitions.as_object().unwrap() {
        let annotation = module.annotation(name, schema);
        if annotation != *name {
            module.names.push(name.clone());
            module.aliases.push((name.clone(), annotation));
        }
    }
    let Module { classes, aliases, mut names } = module;
    let uses_alias = |annotation: &str| {
        let mut words = annotation.split(|c: char| !c.is_alphanumeric());
        words.any(|word| aliases.iter().any(|(name, _)| name == word))
    };
    let mut ordered = aliases.clone();
    ordered.sort_by_key(|(_, annotation)| uses_alias(annotation));
    let alias =
        |(name, annotation): &(String, String)| format!("{name}: TypeAlias = {annotation}\n");
    names.sort();
    format!(
        "{RESULTS}\n__all__ = {names:?}\n{classes}\n\n{}",
        ordered.iter().map(alias).collect::<String>()
    )
}

pub fn errors(codes: &Value) -> String {
    let class = |code: &Value| {
        let (name, text) = (capitalised(code["const"].as_str().unwrap()), docstring(code));
        format!("\n\nclass {name}Error(GoodputError, code={}):\n{text}", code["const"])
    };
    alternatives(codes).unwrap().iter().map(class).fold(ERRORS.into(), |all, one| all + &one)
}
