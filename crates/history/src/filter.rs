//! Which runs to take, and how a person writes that.

use crate::path::host_key;
use jiff::{
    Timestamp, ToSpan, ZonedDateTime,
    civil::{Date, DateTime},
};
use model::{Scheme, Target, TargetError, text::printable, units::parse_time};
use rusqlite::types::Value;
use std::str::FromStr;

const MAX_SEARCH_WORDS: usize = 16;
/// SQLite's own `lower` knows only ASCII.
const SEARCH: &str = r#"instr(lowercase(concat_ws(' ', id, study, kind, transport, workload, outcome, target, source, relay, label,
    replace(tags, '":"', '='))), ?)"#;

/// Every part that is given must match. The default matches every run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub kinds: Kinds,
    pub target: Option<TargetFilter>,
    pub label: Option<String>,
    /// A name without a value matches any value.
    pub tags: Vec<(String, Option<String>)>,
    pub since: Option<Timestamp>,
    /// The first moment that no longer matches.
    pub before: Option<Timestamp>,
    /// A study's whole id.
    pub study: Option<String>,
    /// Words that must each be a part of a run's id, kind, target, source, label or tags, in any case.
    pub search: Option<String>,
    /// A sweep tries bad settings on purpose, so its runs say nothing about the path.
    pub without_sweeps: bool,
    /// Of a study's runs that match, only the newest.
    pub one_for_each_study: bool,
    /// Of the runs that match, leave out the newest so many.
    pub skip: u64,
    /// Of the runs that match, only the newest so many.
    pub limit: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Kinds {
    #[default]
    Runs,
    Diagnoses,
    Watches,
    Meshes,
    All,
}

/// A target of which only the parts that were typed must match: `nas` is every run to that name
/// or address, `ftp://nas` only those over FTP.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TargetFilter {
    scheme: Option<Scheme>,
    target: Target,
}

impl FromStr for TargetFilter {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let target: Target = text.parse()?;
        Ok(Self { scheme: text.contains("://").then_some(target.scheme), target })
    }
}

/// Nanoseconds since 1970, as the file keeps times. They reach from 1678 to 2262.
pub(crate) fn nanoseconds(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Filter {
    /// A condition on the table `runs`, and the values of its parameters.
    pub(crate) fn condition(&self) -> (String, Vec<Value>) {
        let (mut sql, mut values) = (String::from("1"), Vec::new());
        let mut require = |condition: &str, given: &[Value]| {
            sql += " AND ";
            sql += condition;
            values.extend_from_slice(given);
        };
        let text = |text: &str| Value::Text(text.to_owned());
        match self.kinds {
            Kinds::Runs => require("kind = 'run'", &[]),
            Kinds::Diagnoses => require("kind = 'diagnosis'", &[]),
            Kinds::Watches => require("kind = 'watch'", &[]),
            Kinds::Meshes => require("kind = 'mesh'", &[]),
            Kinds::All => {}
        }
        if let Some(TargetFilter { scheme, target }) = &self.target {
            require("? IN (host, address)", &[host_key(&target.host).into()]);
            if let Some(scheme) = scheme {
                require("scheme = ?", &[text(scheme.name())]);
            }
            if let Some(port) = target.port {
                require("port = ?", &[port.into()]);
            }
            if target.path.len() > 1 {
                require("file = ?", &[target.decoded_path().into()]);
            }
        }
        if let Some(label) = &self.label {
            require("label = ?", &[text(label)]);
        }
        for (name, value) in &self.tags {
            match value {
                Some(value) => require(
                    "run IN (SELECT run FROM tags WHERE name = ? AND value = ?)",
                    &[text(name), text(value)],
                ),
                None => require("run IN (SELECT run FROM tags WHERE name = ?)", &[text(name)]),
            }
        }
        if let Some(since) = self.since {
            require("time_ns >= ?", &[nanoseconds(since).into()]);
        }
        if let Some(before) = self.before {
            require("time_ns < ?", &[nanoseconds(before).into()]);
        }
        if let Some(study) = &self.study {
            require("study = ?", &[text(study)]);
        }
        for word in
            self.search.iter().flat_map(|words| words.split_whitespace()).take(MAX_SEARCH_WORDS)
        {
            require(SEARCH, &[text(&word.to_lowercase())]);
        }
        if self.without_sweeps {
            require(
                "coalesce(study, '') NOT IN (SELECT id FROM studies WHERE json_array_length(json, '$.design.vary') > 0)",
                &[],
            );
        }
        if self.one_for_each_study {
            sql = format!(
                "{sql} AND (study IS NULL OR run IN (SELECT max(run) FROM runs WHERE study IS NOT NULL AND {sql} GROUP BY study))"
            );
            values.extend_from_within(..);
        }
        (sql, values)
    }
}

/// A moment or a whole day, as a person names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Moment {
    pub start: Timestamp,
    /// The first instant after it.
    pub end: Timestamp,
}

impl Moment {
    /// Reads `2026-03-01`, `2026-03-01 14:30`, RFC 3339, `today`, `yesterday`, or an age such as
    /// `7d`. Without an offset, the time is in the zone of `now`.
    pub fn parse(text: &str, now: &ZonedDateTime) -> Result<Self, String> {
        let text = text.trim();
        let instant =
            |start: Timestamp| Some(Self { start, end: start.checked_add(1.nanosecond()).ok()? });
        let local = |time: DateTime| {
            Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
        };
        let day = |date: Date| {
            Some(Self { start: local(date.into())?, end: local(date.tomorrow().ok()?.into())? })
        };
        let moment = match text.to_ascii_lowercase().as_str() {
            "today" => day(now.date()),
            "yesterday" => now.date().yesterday().ok().and_then(day),
            age if age.ends_with(['s', 'm', 'h', 'd']) => {
                parse_time(age).ok().and_then(|age| instant(now.timestamp().checked_sub(age).ok()?))
            }
            _ if !text.contains(':') => text.parse().ok().and_then(day),
            _ => text.parse().ok().or_else(|| local(text.parse().ok()?)).and_then(instant),
        };
        moment.ok_or_else(|| {
            format!(
                "'{}' is not a date such as 2026-03-01, '2026-03-01 14:30' or yesterday, nor an \
                 age of up to a year such as 12h or 7d",
                printable(text, 60)
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::tz::{TimeZone, offset};

    fn moment(text: &str) -> Result<Moment, String> {
        let now: Timestamp = "2026-03-10T10:00:00Z".parse().unwrap();
        Moment::parse(text, &now.to_zoned_datetime(TimeZone::fixed(offset(2))))
    }

    #[test]
    fn dates_are_local_unless_they_carry_an_offset() {
        for (text, start) in [
            ("2026-03-01", "2026-02-28T22:00:00Z"),
            ("2026-03-01 14:30", "2026-03-01T12:30:00Z"),
            ("2026-03-01T14:30:00Z", "2026-03-01T14:30:00Z"),
            ("Yesterday", "2026-03-08T22:00:00Z"),
            ("7d", "2026-03-03T10:00:00Z"),
        ] {
            assert_eq!(moment(text).unwrap().start.to_string(), start, "{text}");
        }
    }

    #[test]
    fn a_day_lasts_until_the_next_midnight() {
        assert_eq!(moment("2026-03-01").unwrap().end.to_string(), "2026-03-01T22:00:00Z");
    }

    #[test]
    fn ambiguous_and_impossible_dates_are_refused() {
        for text in ["01/02/2026", "2026-02-30", "7", "", "soon", "9999-12-31"] {
            assert!(moment(text).is_err(), "{text}");
        }
    }
}
