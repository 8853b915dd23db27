//! Client and server sessions, admission and limits.
//!
//! Internal to goodput: nothing here is a stable interface.
