//! The record of a study: several runs, and their statistics.
