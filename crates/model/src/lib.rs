//! Targets, plans, runs and units.
//!
//! Internal to goodput: nothing here is a stable interface.
