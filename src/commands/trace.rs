//! `goodput trace`.
