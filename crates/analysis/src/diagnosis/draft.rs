//! A finding in the making, with how much it matters.

use model::{
    Role,
    diagnosis::{Cause, Finding, Remedy},
    units::{format_percent, format_rate},
};

#[derive(Debug, Clone)]
pub(super) struct Draft {
    pub finding: Finding,
    /// From 0 to 1: the share of the rate that it costs, or a fixed figure for other harm.
    pub weight: f64,
    /// Whether it accounts for the rate, so that no other reason need be sought.
    pub explains_rate: bool,
}

pub(super) fn percent(share: f64) -> String {
    format_percent(100.0 * share)
}

impl Draft {
    pub fn new(path: &super::Path, cause: Cause, summary: String, evidence: String) -> Self {
        let finding = Finding {
            cause,
            direction: Some(path.direction),
            summary,
            evidence,
            gain: None,
            expected_bits_per_second: None,
            advice: String::new(),
            commands: Vec::new(),
        };
        Self { finding, weight: 0.0, explains_rate: true }
    }

    /// It matters at least this much.
    pub fn min_weight(mut self, weight: f64) -> Self {
        self.weight = self.weight.max(weight);
        self
    }

    /// It harms something other than TCP's rate.
    pub fn secondary(mut self) -> Self {
        self.explains_rate = false;
        self
    }

    pub fn both_ways(mut self) -> Self {
        self.finding.direction = None;
        self
    }

    pub fn gain(mut self, gain: impl Into<String>) -> Self {
        self.finding.gain = Some(gain.into());
        self
    }

    /// Promises `expected` in place of `now`, where that is known and worth having.
    pub fn expected_rate(mut self, now: f64, expected: Option<f64>) -> Self {
        let Some(expected) = expected.filter(|rate| *rate > 1.05 * now) else { return self };
        self.finding.expected_bits_per_second = Some(expected);
        self.gain(format!("About {} instead of {}.", format_rate(expected), format_rate(now)))
            .min_weight(1.0 - now / expected)
    }

    pub fn advise(mut self, sentences: impl AsRef<str>) -> Self {
        let advice = &mut self.finding.advice;
        if !advice.is_empty() {
            let after_command = advice.lines().last().is_some_and(|line| line.starts_with(' '));
            advice.push(if after_command { '\n' } else { ' ' });
        }
        advice.push_str(sentences.as_ref());
        self
    }

    /// `lead` introduces the command, and says where to run it.
    pub fn command(self, at: Option<Role>, lead: impl AsRef<str>, command: String) -> Self {
        let mut draft = self.advise(format!("{}:\n    {command}", lead.as_ref()));
        draft.finding.commands.push(Remedy { at, command });
        draft
    }
}

/// A word that a shell passes on as it is. Names from the far end go through this.
pub(super) fn shell_word(text: &str) -> String {
    let text = model::text::printable(text, 300);
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c)) {
        true => text,
        false => format!("'{}'", text.replace('\'', "'\\''")),
    }
}
