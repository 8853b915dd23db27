//! One server under 200 tests at once and then 5,000 short ones, mixed with abuse. It fails
//! unless every honest test completes and the server ends as it began.

#[cfg(target_os = "linux")]
mod run;

fn main() {
    #[cfg(target_os = "linux")]
    run::soak();
}
