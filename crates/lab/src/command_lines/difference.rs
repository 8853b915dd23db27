//! Where two outcomes differ, and which differences are deliberate.
//!
//! The list of those is in the drop-in's flag table, which also yields its help and its page of
//! the docs. A [`Difference`] only says how to recognise an entry of that list.

use super::{line::Line, trial::Outcome};
use std::collections::BTreeSet;

pub(super) struct Difference {
    /// Words of the entry, which the drop-in's help must hold.
    pub listed: &'static str,
    /// Takes away the facts that the entry explains.
    pub excuse: fn(&mut Pair),
}

/// The help lists these flags under this heading, each with its reason.
pub(super) const REFUSED_FLAGS: Difference = Difference {
    listed: "Not supported:",
    excuse: |pair| pair.excuse_refusal(" is not supported: "),
};

pub(super) struct Pair<'a> {
    pub line: &'a Line,
    /// What the original prints as its version.
    pub version: &'a str,
    pub original: Outcome,
    pub drop_in: Outcome,
}

impl Outcome {
    /// Whether a fact begins so.
    pub fn has(&self, start: &str) -> bool {
        self.facts.iter().any(|fact| fact.starts_with(start))
    }

    pub fn printed(&self, text: &str) -> bool {
        self.transcript.contains(text)
    }

    /// Whether it ended by itself with a code other than 0.
    pub fn failed(&self) -> bool {
        self.has("exit ") && !self.has("exit 0")
    }
}

impl Pair<'_> {
    /// The facts of the original alone after `-`, and those of the drop-in alone after `+`.
    pub fn differences(&self) -> Vec<String> {
        let (original, drop_in) = (&self.original.facts, &self.drop_in.facts);
        let missing = original.difference(drop_in).map(|fact| format!("- {fact}"));
        missing.chain(drop_in.difference(original).map(|fact| format!("+ {fact}"))).collect()
    }

    /// The drop-in may lack these facts.
    pub fn allow_missing(&mut self, fits: impl Fn(&str) -> bool) {
        self.original.facts.retain(|fact| self.drop_in.facts.contains(fact) || !fits(fact));
    }

    /// The drop-in may add these facts.
    pub fn allow_extra(&mut self, fits: impl Fn(&str) -> bool) {
        self.drop_in.facts.retain(|fact| self.original.facts.contains(fact) || !fits(fact));
    }

    pub fn allow_either(&mut self, fits: impl Fn(&str) -> bool) {
        self.allow_missing(&fits);
        self.allow_extra(&fits);
    }

    /// Compares the facts of both as `change` leaves them.
    pub fn rewrite(&mut self, change: impl Fn(&str) -> String) {
        for facts in [&mut self.original.facts, &mut self.drop_in.facts] {
            *facts = BTreeSet::from_iter(facts.iter().map(|fact| change(fact)));
        }
    }

    pub fn excuse_all_if(&mut self, condition: bool) {
        self.allow_either(|_| condition);
    }

    /// The drop-in may fail with these words, whatever the original did.
    pub fn excuse_refusal(&mut self, words: &str) {
        self.excuse_all_if(self.drop_in.has("exit 1") && self.drop_in.printed(words));
    }
}
