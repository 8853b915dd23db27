//! Statistics and predictions over runs.
//!
//! Internal to goodput: nothing here is a stable interface.
