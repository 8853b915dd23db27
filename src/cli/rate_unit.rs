//! The unit in which a command writes its rates.

use crate::output::Unit;
use clap::ArgMatches;
use model::units::RateUnit;

// `choose` reads it, before the command runs.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct UnitFlag {
    /// Show rates in this unit, such as MB/s or Gbit/s [default: bytes if a rate is typed so, else bits]
    #[arg(
        long = "unit",
        id = "unit",
        value_name = "UNIT",
        global = true,
        help_heading = "The result"
    )]
    _unit: Option<Unit>,
}

/// The ids of the flags that take a rate.
const RATES: [&str; 6] = ["rate", "min-rate", "fq-rate", "max_rate", "budget", "vary"];

/// Makes it that of `--unit`, or else bytes if a rate was typed in those.
pub fn choose(matches: &ArgMatches) {
    if let Some((_, inner)) = matches.subcommand() {
        return choose(inner);
    }
    let asked = matches.try_get_one::<Unit>("unit").ok().flatten().map(|unit| unit.fixed());
    let values = RATES.iter().filter_map(|id| matches.try_get_raw(id).ok()?).flatten();
    let words = values.filter_map(|value| value.to_str()).flat_map(|text| text.split(['=', ',']));
    let mut typed = words.flat_map(|word| word.split("..")).map(RateUnit::of);
    asked.or(typed.find(|unit| *unit != RateUnit::Bits)).unwrap_or_default().choose();
}
