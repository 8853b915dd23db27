//! Stream threads, pacer and meters.
//!
//! Internal to goodput: nothing here is a stable interface.
