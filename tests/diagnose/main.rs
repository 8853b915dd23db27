//! `goodput diagnose` and `goodput capacity`: the rules on recorded runs, and a few paths live.
#![cfg(target_os = "linux")]

mod capacity;
mod constructed;
mod hosts;
mod live;
mod recordings;
mod support;
mod usage;

use support::case::Case;

fn case(name: &str) -> Case {
    let found = support::case::all().into_iter().find(|case| case.name == name);
    found.unwrap_or_else(|| panic!("there is no scenario {name}"))
}
