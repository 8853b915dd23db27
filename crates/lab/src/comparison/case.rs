//! One case as data: a path, a plan, the programs at its ends, and perhaps a mishap.

use crate::Scenario;
use model::{Direction, Role};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The keys of a [`Scenario`].
    pub(super) path: toml::Table,
    pub(super) plan: Plan,
    pub(super) ends: Ends,
    pub(super) mishap: Option<Mishap>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Plan {
    pub udp: bool,
    pub direction: Directions,
    pub streams: u32,
    /// Either this or `blocks`.
    pub seconds: Option<u32>,
    /// Of `length_bytes`, for each stream.
    pub blocks: Option<u64>,
    pub omit_seconds: u32,
    /// For each stream. Without it even UDP is unlimited.
    pub kilobits_per_second: Option<u64>,
    pub length_bytes: Option<u32>,
    pub window_kibibytes: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Directions {
    #[default]
    Up,
    Down,
    Duplex,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ends {
    pub protocol: Protocol,
    pub client: Program,
    pub server: Program,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Protocol {
    Iperf3,
    Iperf2,
    Nuttcp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Program {
    /// `goodput test` or `goodput serve`.
    Native,
    DropIn,
    /// The protocol's own program, as installed.
    Real,
    /// A newer build of it, if the command names one.
    Newest,
    /// The installed one, whose `sendfile` fails.
    WithoutSendfile,
    NewestWithoutSendfile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mishap {
    pub kind: MishapKind,
    pub end: Role,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum MishapKind {
    Interrupt,
    Kill,
    /// Suspended for a part of the test.
    Pause,
    /// Suspended for good.
    Suspend,
    /// A download's `--output` does not fit.
    FullDisk,
    /// Standard output is a full pipe: a client's until its time is up, a server's throughout.
    BlockedOutput,
}

impl Case {
    pub fn parse(text: &str) -> Result<Self, String> {
        let case: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        let scenario = Scenario::from_table(case.path.clone())?;
        let Plan { seconds, blocks, length_bytes, streams, .. } = case.plan;
        let fault = if scenario.up.rate.is_none() || scenario.down.rate.is_none() {
            "the path needs a rate each way"
        } else if seconds.is_some() == blocks.is_some() || streams == 0 {
            "the plan needs streams, and either seconds or blocks"
        } else if blocks.is_some() && (length_bytes.is_none() || case.mishap.is_some()) {
            "blocks need length_bytes, and a mishap needs seconds"
        } else {
            return Ok(case);
        };
        Err(fault.into())
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a case is plain data")
    }

    pub(super) fn scenario(&self) -> Scenario {
        Scenario::from_table(self.path.clone()).expect("a case's path was checked")
    }

    /// The same case with the real program in place of each goodput. `None` if its mishap leaves
    /// nothing to compare.
    pub(super) fn with_real_programs(&self) -> Option<Self> {
        let Ends { protocol, client, server } = self.ends;
        let real = |end: Program, other: Program| match (end.is_goodput(), other) {
            (false, _) => end,
            (true, Program::Newest | Program::NewestWithoutSendfile) => Program::Newest,
            (true, _) => Program::Real,
        };
        let ends = Ends { protocol, client: real(client, server), server: real(server, client) };
        let mishap = self.mishap.filter(|mishap| mishap.kind == MishapKind::Pause);
        (!self.ends_early()).then(|| Self { ends, mishap, ..self.clone() })
    }

    /// Whether the mishap keeps the test from running to its end.
    pub(super) fn ends_early(&self) -> bool {
        self.mishap
            .is_some_and(|m| !matches!(m.kind, MishapKind::Pause | MishapKind::BlockedOutput))
    }

    pub(super) fn has_mishap(&self, kind: MishapKind, end: Role) -> bool {
        self.mishap == Some(Mishap { kind, end })
    }
}

impl Plan {
    pub fn directions(&self) -> &'static [Direction] {
        match self.direction {
            Directions::Up => &[Direction::Up],
            Directions::Down => &[Direction::Down],
            Directions::Duplex => &Direction::ALL,
        }
    }

    /// Over all streams of one direction.
    pub fn total_bytes(&self) -> Option<u64> {
        Some(self.blocks? * u64::from(self.length_bytes?) * u64::from(self.streams))
    }

    pub fn total_bits_per_second(&self) -> Option<u64> {
        Some(self.kilobits_per_second? * 1000 * u64::from(self.streams))
    }
}

impl Ends {
    pub fn program(&self, role: Role) -> Program {
        if role == Role::Client { self.client } else { self.server }
    }

    pub fn are_both_goodput(&self) -> bool {
        self.client.is_goodput() && self.server.is_goodput()
    }
}

impl Program {
    pub fn is_goodput(self) -> bool {
        matches!(self, Self::Native | Self::DropIn)
    }
}
