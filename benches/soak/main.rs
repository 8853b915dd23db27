//! The soak benchmark.
fn main() {}
