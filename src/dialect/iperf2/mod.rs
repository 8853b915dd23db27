//! The iperf2 command line.
