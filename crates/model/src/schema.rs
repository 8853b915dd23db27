//! What the JSON Schema says of types from other crates.

use schemars::JsonSchema;

/// In RFC 3339.
#[derive(JsonSchema)]
#[schemars(inline, extend("format" = "date-time"))]
pub struct DateTime(pub String);
