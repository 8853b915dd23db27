//! The studies benchmark.
fn main() {}
