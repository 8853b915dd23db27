//! The history at 100,000 runs, and predictions against real transfers in the lab.

mod prediction;
mod scale;

use lab::bench::{Options, Report};
use std::process::ExitCode;

fn main() -> ExitCode {
    let cases: Vec<_> =
        ["scale"].into_iter().chain(prediction::CASES.map(|case| case.name)).collect();
    let options = Options::from_args(&cases, 15, 1);
    let mut report = Report::start();
    if options.wants("scale") {
        scale::run(&options, &mut report);
    }
    prediction::run(&options, &mut report);
    report.finish()
}
