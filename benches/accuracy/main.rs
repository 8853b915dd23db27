//! The accuracy benchmark.
fn main() {}
