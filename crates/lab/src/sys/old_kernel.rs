//! Makes this kernel answer a child as an older one, or another system, would.

use super::checked;
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use std::{mem::offset_of, os::unix::process::CommandExt, process::Command};

/// Takes away what Linux 4.9 lacks: UDP's GSO and GRO, and a socket's drop counter.
pub fn without_new_socket_options(command: &mut Command) -> &mut Command {
    let options = [
        (libc::SYS_setsockopt, libc::SOL_UDP, libc::UDP_SEGMENT),
        (libc::SYS_setsockopt, libc::SOL_UDP, libc::UDP_GRO),
        (libc::SYS_getsockopt, libc::SOL_SOCKET, libc::SO_MEMINFO),
    ];
    install(command, options.map(|option| refuse_option(option, libc::ENOPROTOOPT)).concat())
}

/// Makes the kernel lack whichever congestion control is asked for by name.
pub fn without_congestion_controls(command: &mut Command) -> &mut Command {
    let option = (libc::SYS_setsockopt, libc::IPPROTO_TCP, libc::TCP_CONGESTION);
    install(command, refuse_option(option, libc::ENOENT).into())
}

fn refuse_option((call, level, name): (libc::c_long, i32, i32), error: i32) -> [sock_filter; 7] {
    let low_word = offset_of!(seccomp_data, args) + if cfg!(target_endian = "big") { 4 } else { 0 };
    [
        load(offset_of!(seccomp_data, nr)),
        unless(call as u32, 5),
        load(low_word + 8),
        unless(level as u32, 3),
        load(low_word + 16),
        unless(name as u32, 1),
        fail(error),
    ]
}

/// Makes `sendfile` fail, as it does in an iperf3 built for Windows.
pub fn without_sendfile(command: &mut Command) -> &mut Command {
    let call = load(offset_of!(seccomp_data, nr));
    install(command, vec![call, unless(libc::SYS_sendfile as u32, 1), fail(libc::ENOSYS)])
}

fn step(code: u32, k: u32, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf, k }
}

fn load(offset: usize) -> sock_filter {
    step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0)
}

fn unless(value: u32, skip: u8) -> sock_filter {
    step(BPF_JMP | BPF_JEQ | BPF_K, value, skip)
}

fn fail(error: i32) -> sock_filter {
    step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | error as u32, 0)
}

/// Whatever the filter does not refuse is allowed.
fn install(command: &mut Command, mut filter: Vec<sock_filter>) -> &mut Command {
    filter.push(step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0));
    let install = move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
        let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
        // SAFETY: `program` describes `filter`, which the kernel copies.
        unsafe {
            checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused))?;
            checked(libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program)).map(drop)
        }
    };
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe { command.pre_exec(install) }
}
