//! Repeats, sweeps and comparisons.
