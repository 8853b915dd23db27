//! Entry points for the fuzzer.

pub use crate::compat::{
    iperf2::check_flags as iperf2_flags, iperf3::check_flags as iperf3_flags,
    nuttcp::check_flags as nuttcp_flags,
};
