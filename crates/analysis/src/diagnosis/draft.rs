//! A finding in the making, with how much it matters and what it accounts for.

use super::{
    facts::{Facts, end::End},
    remedy::Fix,
};
use model::{
    Role,
    diagnosis::{Cause, Finding, Remedy},
    units::{format_percent, format_rate},
};

/// Evidence that a path is not simply healthy. What no finding accounts for makes it `unknown`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Symptom {
    /// One stream is not known to fill the path.
    Shortfall,
    /// Tests got rates that one steady link does not give.
    Disagreement,
    /// Light traffic was held up at times.
    DelaySpikes,
}

#[derive(Debug, Clone)]
pub(super) struct Draft {
    pub finding: Finding,
    /// From 0 to 1: the share of the rate that it costs, or a fixed figure for other harm.
    pub weight: f64,
    pub accounts_for: &'static [Symptom],
}

pub(super) fn percent(share: f64) -> String {
    format_percent(100.0 * share)
}

impl Draft {
    pub fn new(facts: &Facts, cause: Cause, summary: String, evidence: String) -> Self {
        let finding = Finding {
            cause,
            note: false,
            direction: Some(facts.direction),
            summary,
            evidence,
            gain: None,
            expected_bits_per_second: None,
            advice: String::new(),
            commands: Vec::new(),
        };
        Self { finding, weight: 0.0, accounts_for: &[] }
    }

    /// It matters at least this much.
    pub fn min_weight(mut self, weight: f64) -> Self {
        self.weight = self.weight.max(weight);
        self
    }

    /// It is why one stream gets no more.
    pub fn limits_rate(mut self) -> Self {
        self.accounts_for = &[Symptom::Shortfall];
        self
    }

    /// It is also why tests differ.
    pub fn unsettles_rate(mut self) -> Self {
        self.accounts_for = &[Symptom::Shortfall, Symptom::Disagreement, Symptom::DelaySpikes];
        self
    }

    /// It costs nothing that was measured, so it comes last and leaves the verdict alone.
    pub fn note(mut self) -> Self {
        (self.finding.note, self.weight) = (true, -1.0);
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

    /// `what` is a whole instruction, since the end's system may have no command for it.
    pub fn fix(self, end: &End, what: impl AsRef<str>, fix: Fix) -> Self {
        let (what, system) = (what.as_ref(), end.system());
        match fix.command(end) {
            Some(command) if system.is_some() => self.command(Some(end.role), what, command),
            Some(command) => self.command(Some(end.role), format!("{what}. On Linux"), command),
            None => self.advise(format!("{what}.")),
        }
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

/// A goodput command for the same target and direction.
pub(super) fn again(facts: &Facts, command: &str, flags: &str) -> String {
    let target = shell_word(&facts.target.to_string());
    format!("goodput {command} {target} --{} {flags}", facts.direction.name()).trim_end().into()
}
