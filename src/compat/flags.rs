//! A tool's flags as one table, and a `getopt_long`-style parser over it. What a flag means is
//! left to the drop-in; `help` turns the same table into help and documentation. No I/O.

use model::{Role, text::printable};
use std::{ffi::OsString, fmt::Display, ops::RangeInclusive, path::PathBuf, str::FromStr};

/// One drop-in's command line. `K` is the drop-in's own name for each flag.
pub struct Table<K: 'static> {
    /// The word after `goodput`.
    pub command: &'static str,
    /// What may follow the command, one form each.
    pub usage: &'static [&'static str],
    pub flags: &'static [Flag<K>],
    /// Paragraphs that follow the flags, such as the tool's units.
    pub notes: &'static [&'static str],
    /// Every deliberate difference from the original.
    pub differences: &'static [&'static str],
}

pub struct Flag<K> {
    pub(super) effect: Effect<K>,
    /// The names, then `=VALUE` if it needs one, or `[=VALUE]` if one may be attached:
    /// `-b --bitrate --bandwidth=RATE`, `--timestamps[=FORMAT]`, `-T=SECONDS`.
    pub(super) spec: &'static str,
    /// The one role that may use it.
    pub(super) role: Option<Role>,
    /// What it does, or why it is ignored or refused.
    pub(super) help: &'static str,
    /// How the native commands say the same.
    pub(super) native: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) enum Effect<K> {
    Key(K),
    Ignored,
    Warned,
    Refused,
}

#[derive(Clone, Copy)]
pub(super) enum ValueKind {
    Nothing,
    Value(&'static str),
    Attached(&'static str),
}

impl<K: Copy> Flag<K> {
    pub const fn new(key: K, spec: &'static str, help: &'static str) -> Self {
        Self::with(Effect::Key(key), spec, help)
    }

    /// A flag that is accepted, with any value, and changes nothing.
    pub const fn ignored(spec: &'static str, reason: &'static str) -> Self {
        Self::with(Effect::Ignored, spec, reason)
    }

    /// The same, but it adds "FLAG is ignored: `reason`" to [`Parsed::warnings`].
    pub const fn warned(spec: &'static str, reason: &'static str) -> Self {
        Self::with(Effect::Warned, spec, reason)
    }

    /// A flag of the original that is answered with "FLAG is not supported: `reason`".
    pub const fn refused(spec: &'static str, reason: &'static str) -> Self {
        Self::with(Effect::Refused, spec, reason)
    }

    const fn with(effect: Effect<K>, spec: &'static str, help: &'static str) -> Self {
        Self { effect, spec, role: None, help, native: None }
    }

    pub(super) fn is_used(&self) -> bool {
        matches!(self.effect, Effect::Key(_))
    }

    pub(super) fn is_ignored(&self) -> bool {
        matches!(self.effect, Effect::Ignored | Effect::Warned)
    }

    pub(super) fn is_refused(&self) -> bool {
        matches!(self.effect, Effect::Refused)
    }

    pub const fn client(self) -> Self {
        Self { role: Some(Role::Client), ..self }
    }

    pub const fn server(self) -> Self {
        Self { role: Some(Role::Server), ..self }
    }

    pub const fn native(self, native: &'static str) -> Self {
        Self { native: Some(native), ..self }
    }

    /// Each with its dashes.
    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> + use<K> {
        let end = self.spec.find(['=', '[']).unwrap_or(self.spec.len());
        self.spec[..end].split_whitespace()
    }

    pub(super) fn value_kind(&self) -> ValueKind {
        match self.spec.split_once('=') {
            None => ValueKind::Nothing,
            Some((names, value)) if names.ends_with('[') => {
                ValueKind::Attached(value.strip_suffix(']').unwrap_or(value))
            }
            Some((_, value)) => ValueKind::Value(value),
        }
    }
}

/// A command line that cannot be run, as one line that names the flag.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// A command line split up, in the order typed.
#[derive(Debug)]
pub struct Parsed<K> {
    pub flags: Vec<ParsedFlag<K>>,
    /// The arguments that are neither flags nor their values.
    pub operands: Vec<OsString>,
    /// For the drop-in to print before it goes on.
    pub warnings: Vec<String>,
}

impl<K> Default for Parsed<K> {
    fn default() -> Self {
        Self { flags: Vec::new(), operands: Vec::new(), warnings: Vec::new() }
    }
}

/// One flag as the user gave it.
#[derive(Debug)]
pub struct ParsedFlag<K> {
    pub key: K,
    /// The name used, with a prefix completed: `-b` or `--bitrate`.
    pub name: &'static str,
    pub value: Option<OsString>,
    /// The one role that may use it.
    pub role: Option<Role>,
}

impl<K: Copy> Table<K> {
    pub fn parse(&self, args: &[OsString]) -> Result<Parsed<K>, UsageError> {
        let mut parsed = Parsed::default();
        let mut parser = lexopt::Parser::from_args(args);
        // To getopt, the value of `-T=x` is "=x".
        parser.set_short_equals(false);
        while let Some(arg) = parser.next().map_err(|error| UsageError(error.to_string()))? {
            let typed = match arg {
                lexopt::Arg::Short(letter) => format!("-{letter}"),
                lexopt::Arg::Long(name) => format!("--{name}"),
                lexopt::Arg::Value(operand) => {
                    parsed.operands.push(operand);
                    continue;
                }
            };
            let (name, flag) = self.find(&typed)?;
            if flag.is_refused() {
                return Err(UsageError(format!("{name} is not supported: {}", flag.help)));
            }
            let value = match flag.value_kind() {
                ValueKind::Nothing
                    if name.starts_with("--") && parser.optional_value().is_some() =>
                {
                    return Err(UsageError(format!("{name} takes no value")));
                }
                ValueKind::Nothing => None,
                // getopt gives a value only to the long name, so `-du` is two flags.
                ValueKind::Attached(_)
                    if name.len() == 2 && flag.spec.contains("--") && is_letter_next(&parser) =>
                {
                    None
                }
                ValueKind::Attached(_) => parser.optional_value(),
                ValueKind::Value(what) => {
                    let missing = |_| UsageError(format!("{name} needs a value: {what}"));
                    Some(parser.value().map_err(missing)?)
                }
            };
            match flag.effect {
                Effect::Key(key) => {
                    parsed.flags.push(ParsedFlag { key, name, value, role: flag.role });
                }
                Effect::Warned => parsed.warnings.push(format!("{name} is ignored: {}", flag.help)),
                Effect::Ignored | Effect::Refused => {}
            }
        }
        Ok(parsed)
    }

    /// How the native commands say the flag of this name: empty if they cannot.
    pub fn native_of(&self, name: &str) -> Option<&'static str> {
        let flag = self.flags.iter().find(|flag| flag.names().any(|known| known == name))?;
        Some(flag.native.unwrap_or_default())
    }

    /// The flag of that name, or the only one whose long name begins so.
    fn find(&self, typed: &str) -> Result<(&'static str, &Flag<K>), UsageError> {
        let named = || self.flags.iter().flat_map(|flag| flag.names().map(move |n| (n, flag)));
        if let Some(exact) = named().find(|(name, _)| *name == typed) {
            return Ok(exact);
        }
        let is_long = typed.starts_with("--") && typed.len() > 2;
        let near: Vec<_> = named().filter(|(name, _)| is_long && name.starts_with(typed)).collect();
        let typed = printable(typed, 60);
        match near.first() {
            None => Err(UsageError(format!("unknown option '{typed}'"))),
            Some(first) if near.iter().all(|(_, flag)| flag.spec == first.1.spec) => Ok(*first),
            Some(_) => {
                let names: Vec<_> = near.iter().map(|(name, _)| *name).collect();
                Err(UsageError(format!("'{typed}' is ambiguous: {}", names.join(", "))))
            }
        }
    }
}

fn is_letter_next(parser: &lexopt::Parser) -> bool {
    let rest = parser.clone().optional_value().unwrap_or_default();
    rest.as_encoded_bytes().first().is_some_and(u8::is_ascii_alphabetic)
}

impl<K: PartialEq> Parsed<K> {
    /// The last use of a flag, which is the one that counts.
    pub fn last(&self, key: K) -> Option<&ParsedFlag<K>> {
        self.flags.iter().rev().find(|given| given.key == key)
    }

    pub fn has(&self, key: K) -> bool {
        self.last(key).is_some()
    }

    /// Drops the flags that do not apply to this command line, such as the other role's.
    pub fn ignore(&mut self, unused: impl Fn(&ParsedFlag<K>) -> bool) {
        self.flags.retain(|given| !unused(given));
    }

    /// The same, with a warning for each: "FLAG is ignored: `reason`".
    pub fn warn(&mut self, reason: &str, unused: impl Fn(&ParsedFlag<K>) -> bool) {
        let dropped = self.flags.iter().filter(|given| unused(given));
        self.warnings.extend(dropped.map(|given| format!("{} is ignored: {reason}", given.name)));
        self.ignore(unused);
    }

    /// Refuses the first flag that belongs to the other role.
    pub fn check_role(&self, role: Role) -> Result<(), UsageError> {
        match self.flags.iter().find(|given| given.role == Some(role.other())) {
            Some(given) => {
                Err(UsageError(format!("{} is for the {} only", given.name, role.other().name())))
            }
            None => Ok(()),
        }
    }

    pub fn check_no_operands(&self) -> Result<(), UsageError> {
        self.operands.first().map_or(Ok(()), |operand| {
            let operand = printable(&operand.to_string_lossy(), 60);
            Err(UsageError(format!("'{operand}' is neither an option nor the value of one")))
        })
    }
}

impl<K> ParsedFlag<K> {
    /// The value; empty if there is none.
    pub fn text(&self) -> Result<&str, UsageError> {
        self.value.as_deref().unwrap_or_default().to_str().ok_or_else(|| self.invalid("UTF-8 text"))
    }

    pub fn path(&self) -> Result<PathBuf, UsageError> {
        let path = self.value.clone().filter(|value| !value.is_empty());
        path.map(PathBuf::from).ok_or_else(|| self.invalid("a file name"))
    }

    /// The value as `read` understands it, or else "FLAG: 'VALUE' is not `expected`".
    pub fn read<T>(
        &self,
        expected: impl Display,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, UsageError> {
        read(self.text()?).ok_or_else(|| self.invalid(expected))
    }

    pub fn number<T>(&self, range: RangeInclusive<T>) -> Result<T, UsageError>
    where
        T: FromStr + PartialOrd + Display,
    {
        let expected = format_args!("a number from {} to {}", range.start(), range.end());
        self.read(expected, |text| text.trim().parse().ok().filter(|n| range.contains(n)))
    }

    pub fn invalid(&self, expected: impl Display) -> UsageError {
        let value = printable(&self.value.as_deref().unwrap_or_default().to_string_lossy(), 60);
        UsageError(format!("{}: '{value}' is not {expected}", self.name))
    }
}

#[cfg(test)]
pub mod testing {
    use super::*;
    use proptest::{
        prelude::*,
        sample::select,
        test_runner::{Config, RngSeed, TestRunner},
    };

    pub fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(OsString::from).collect()
    }

    /// Calls `check` with seeded command lines: `start`, then the table's flags with likely,
    /// extreme and senseless values.
    pub fn for_any_command_line<K: Copy>(
        table: &Table<K>,
        start: &str,
        check: impl Fn(&[OsString]),
    ) {
        let names = table.flags.iter().flat_map(|flag| {
            flag.names().map(|name| match flag.value_kind() {
                ValueKind::Nothing => (name, None),
                ValueKind::Value(_) => (name, Some(" ")),
                ValueKind::Attached(_) => {
                    (name, Some(if name.starts_with("--") { "=" } else { "" }))
                }
            })
        });
        let value = prop_oneof![
            4 => "[0-9]{1,3}[kKmMgG]?",
            2 => "-?[0-9]{0,22}(\\.[0-9]{0,3})?[kKmMgGtTp]?([/,:%][0-9]{0,12})?",
            1 => "inf|nan|1e999|0x10|--|-|\\PC{0,6}",
        ];
        let flags = prop::collection::vec((select(names.collect::<Vec<_>>()), value), 0..5);
        let config = Config {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&flags, |flags| {
            let mut args = words(start);
            for ((name, joint), value) in flags {
                match joint {
                    None => args.push(name.into()),
                    Some(" ") => args.extend([name.into(), value.into()]),
                    Some(joint) => args.push(format!("{name}{joint}{value}").into()),
                }
            }
            check(&args);
            Ok(())
        });
        outcome.unwrap();
    }
}

#[cfg(test)]
mod tests {
    use super::{testing::words, *};

    const TABLE: Table<char> = Table {
        command: "tool",
        usage: &[],
        flags: &[
            Flag::new('u', "-u --udp", "").client(),
            Flag::new('b', "-b --bitrate --bitspeed=RATE", ""),
            Flag::new('t', "-t --time=SECONDS", ""),
            Flag::new('d', "-d --timestamps[=FORMAT]", ""),
            Flag::refused("--sctp", "use TCP"),
            Flag::ignored("-i=N", ""),
            Flag::warned("-w", "it is obsolete"),
        ],
        notes: &[],
        differences: &[],
    };

    fn parse(line: &str) -> String {
        match TABLE.parse(&words(line)) {
            Ok(parsed) => {
                let flags = parsed.flags.iter().map(|f| format!("{}{}", f.key, f.text().unwrap()));
                let operands = parsed.operands.iter().map(|text| format!("<{}>", text.display()));
                flags.chain(operands).collect::<Vec<_>>().join(" ")
            }
            Err(error) => error.0,
        }
    }

    #[test]
    fn flags_are_read_as_getopt_reads_them() {
        assert_eq!(parse("-ub1M -t 5 --time=6 --time -7 -t=8"), "u b1M t5 t6 t-7 t=8");
        assert_eq!(parse("--timestamps x --timestamps=%s -d3 -- -u"), "d d%s d3 <x> <-u>");
        assert_eq!(parse("--bit 1 --u --times"), "b1 u d");
        assert_eq!(parse("-du"), "d u");
    }

    #[test]
    fn ignored_flags_take_their_values_and_leave_only_warnings() {
        let mut parsed = TABLE.parse(&words("-i 5 -wu -t1 -b2")).unwrap();
        parsed.warn("it is the client's", |given| given.role == Some(Role::Client));
        parsed.ignore(|given| given.key == 't');
        assert_eq!(Vec::from_iter(parsed.flags.iter().map(|given| given.key)), ['b']);
        assert!(parsed.operands.is_empty());
        let warnings = ["-w is ignored: it is obsolete", "-u is ignored: it is the client's"];
        assert_eq!(parsed.warnings, warnings);
    }

    #[test]
    fn every_refusal_names_the_flag() {
        assert_eq!(parse("--tim 1"), "'--tim' is ambiguous: --time, --timestamps");
        assert_eq!(parse("-uq"), "unknown option '-q'");
        assert_eq!(parse("--sc"), "--sctp is not supported: use TCP");
        assert_eq!(parse("-t"), "-t needs a value: SECONDS");
        assert_eq!(parse("--udp=1"), "--udp takes no value");
        let parsed = TABLE.parse(&words("-t9 -u")).unwrap();
        assert_eq!(parsed.check_role(Role::Server).unwrap_err().0, "-u is for the client only");
        let error = parsed.flags[0].number(1..=5).unwrap_err();
        assert_eq!(error.0, "-t: '9' is not a number from 1 to 5");
    }
}
