//! iperf2 and multicast, against Debian's `iperf` and against older layouts written out by hand.

mod drop_in;
mod field_cases;
mod limits;
mod matrix;
mod modes;
mod multicast;
mod native;
mod old_layouts;
mod support;
mod tools;
