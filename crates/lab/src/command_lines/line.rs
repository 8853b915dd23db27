//! A command line, and how a seed draws one.

use super::{Program, help::Flag};
use crate::random::Random;
use model::Role;
use std::fmt;

pub(super) struct Line {
    pub program: &'static Program,
    pub seed: u64,
    pub role: Role,
    /// The arguments, with addresses still as `$SERVER`.
    pub words: Vec<String>,
    given: Vec<(Flag, Option<String>)>,
}

impl Line {
    pub fn draw(program: &'static Program, flags: &[Flag], seed: u64) -> Self {
        let random = &mut Random::new(seed);
        let role = if random.chance(0.75) { Role::Client } else { Role::Server };
        let mut line = Self { program, seed, role, words: Vec::new(), given: Vec::new() };
        let is_drawn = |flag: &&Flag| !program.not_drawn.iter().any(|name| flag.is(name));
        let all: Vec<_> = flags.iter().filter(is_drawn).collect();
        let own: Vec<_> = all.iter().copied().filter(|f| f.role != Some(role.other())).collect();
        for name in program.frequent {
            if let (true, Some(flag)) = (random.chance(0.2), own.iter().find(|flag| flag.is(name)))
            {
                line.add_drawn(flag, random);
            }
        }
        for _ in 0..random.pick(&[1, 2, 2, 3, 4]) {
            let among = if random.chance(0.9) { &own } else { &all };
            line.add_drawn(random.pick(among), random);
        }
        (program.complete)(&mut line, random);
        line
    }

    fn add_drawn(&mut self, flag: &Flag, random: &mut Random) {
        let mut name = random.pick(&Vec::from_iter(&flag.names)).clone();
        let is_long = name.starts_with("--");
        if is_long && name.len() > 6 && random.chance(0.05) {
            name.pop();
        }
        let is_optional = self.program.optional_values.iter().any(|name| flag.is(name));
        let spellings = self.program.values.iter().find(|(name, _)| flag.is(name));
        let value = spellings.filter(|_| !is_optional || random.chance(0.7)).map(|(_, all)| {
            let (usual, odd) = all.split_once('|').unwrap_or((all, all));
            let among = if random.chance(0.75) { usual } else { odd };
            random.pick(&Vec::from_iter(among.split_whitespace())).replace("''", "")
        });
        match &value {
            None => self.words.push(name),
            Some(value) if is_optional || (!value.is_empty() && random.chance(0.4)) => {
                self.words.push(format!("{name}{}{value}", if is_long { "=" } else { "" }));
            }
            Some(value) => self.words.extend([name, value.clone()]),
        }
        self.given.push((flag.clone(), value));
    }

    /// Puts words before the drawn flags, which can then override them.
    pub fn prepend(&mut self, words: &str) {
        self.words.splice(0..0, words.split_whitespace().map(String::from));
    }

    pub fn append(&mut self, words: &str) {
        self.words.extend(words.split_whitespace().map(String::from));
    }

    /// Whether any of these flags was drawn, under any of its names: `"-n -k"`.
    pub fn has(&self, names: &str) -> bool {
        names.split(' ').any(|name| self.given.iter().any(|(flag, _)| flag.is(name)))
    }

    /// The values that were drawn for a flag, in order.
    pub fn values(&self, name: &str) -> Vec<&str> {
        let uses = self.given.iter().filter(|(flag, _)| flag.is(name));
        uses.filter_map(|(_, value)| value.as_deref()).collect()
    }

    /// The port that the flag names last, read as C's `atoi` would.
    pub fn port(&self, name: &str) -> Option<u16> {
        let value = self.values(name).pop()?.trim_start_matches('+');
        value.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().filter(|port| *port >= 5000)
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "seed {}: {}", self.seed, self.program.name)?;
        self.words.iter().try_for_each(|w| write!(f, " {}", if w.is_empty() { "''" } else { w }))
    }
}
