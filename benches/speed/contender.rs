//! One program with its flags on one pair of hosts, and what it measured in all sittings.

use crate::Pair;
use lab::bench::{Load, Tool};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    /// Bits, or else transactions, in a second.
    pub rate: f64,
    /// Of the sender and the receiver, for each gigabyte.
    pub cpu_seconds: Option<[f64; 2]>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Samples {
    /// Those that only choose the finalists. A choice favours the lucky, so they count no further.
    pub trials: Vec<Sample>,
    pub rounds: Vec<Sample>,
    /// Why it is out, as it printed.
    pub failure: Option<String>,
}

/// Takes the seconds to run for.
type Measure<'a> = Box<dyn Fn(u32) -> Result<Sample, String> + 'a>;

pub struct Contender<'a> {
    pub name: String,
    pub measure: Measure<'a>,
    pub samples: Samples,
}

impl<'a> Contender<'a> {
    pub fn new(name: String, measure: impl Fn(u32) -> Result<Sample, String> + 'a) -> Self {
        Self { name, measure: Box::new(measure), samples: Samples::default() }
    }

    pub fn of(tool: Tool, load: Load, pair: &'a Pair) -> Self {
        Self::of_both([tool.clone(), tool], load, pair)
    }

    /// The client, which sends, and the server.
    pub fn of_both([client, server]: [Tool; 2], load: Load, pair: &'a Pair) -> Self {
        let (mut name, far) = (client.name(), server.name());
        if far != name {
            name += &format!(" to {far}");
        }
        if !load.client_flags.is_empty() {
            name += &format!(" `{}`", load.client_flags);
        }
        if !load.server_flags.is_empty() && load.server_flags != load.client_flags {
            name += &format!(", server `{}`", load.server_flags);
        }
        Self::new(name, move |seconds| {
            let reading = client.measure_against(
                &server,
                &pair.client,
                &pair.server,
                &Load { seconds, ..load },
            )?;
            let gigabytes = reading.bits_per_second * f64::from(seconds) / 8e9;
            let cpu_seconds = [reading.sender_cpu_seconds, reading.receiver_cpu_seconds]
                .map(|cpu| cpu / gigabytes);
            Ok(Sample { rate: reading.bits_per_second, cpu_seconds: Some(cpu_seconds) })
        })
    }
}
