//! Stored runs, their import and their export.
//!
//! Internal to goodput: nothing here is a stable interface.
