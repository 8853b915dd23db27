//! The iperf3 command line.
