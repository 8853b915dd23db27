//! How `diagnose` and `capacity` print their progress and their result.

use super::{Exit, Failure, Outcome, OutputArgs};
use crate::output::{self, Live};
use engine::Cancel;
use model::Warning;
use runner::Progress;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", content = "data", rename_all = "lowercase")]
#[schemars(inline)]
pub enum LastEvent<T> {
    /// Always last, also after a failure.
    Finished(T),
}

/// Shows progress as `output` asks, and stops the work once nobody reads it.
pub fn report(progress: &Progress, output: &OutputArgs, cancel: &Cancel, as_text: impl FnOnce()) {
    match progress {
        _ if output.json_stream => output::say(output::json_line(progress)),
        Progress::Queued { position } => Live::queued(*position),
        Progress::Retrying(retry) => Live::retrying(retry),
        _ if output.json => {}
        _ => as_text(),
    }
    if output::has_failed() {
        cancel.cancel();
    }
}

pub fn finish(
    document: &impl Serialize,
    text: Option<String>,
    warnings: &[Warning],
    error: Option<&str>,
    output: &OutputArgs,
) -> Outcome {
    if output.json_stream {
        output::say(output::json_line(&LastEvent::Finished(document)));
    } else if output.json {
        output::print_json(document);
    } else if let Some(text) = text {
        output::say(text);
    }
    output::warn_all(warnings);
    error.map_or(Ok(Exit::Measured), |error| Err(Failure::failed(error)))
}
