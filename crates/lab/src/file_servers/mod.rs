//! Real file servers for tests and benchmarks: `sshd`, `vsftpd` and `nginx`.
