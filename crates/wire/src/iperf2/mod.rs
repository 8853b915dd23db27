//! The iperf2 protocol.
