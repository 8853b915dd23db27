//! Sockets, counters and timers of each system.
//!
//! Internal to goodput: nothing here is a stable interface.
