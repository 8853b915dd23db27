//! Making and entering network namespaces, as root or through a user namespace.
//!
//! A threaded process cannot enter a user namespace, so all of this happens in children. There the
//! user keeps their own id and gets network capabilities: a program that believed it was root,
//! such as sshd, would try to change user and fail.

use super::checked;
use socket2::{Domain, Socket, Type};
use std::{
    ffi::CStr,
    fs::File,
    io,
    os::{fd::AsRawFd, unix::process::CommandExt},
    process::Command,
    sync::Arc,
};

/// Open handles, which keep the namespaces alive.
#[derive(Debug)]
pub(crate) struct Namespace {
    user: Option<File>,
    net: File,
}

const CAP_NET_BIND_SERVICE: u32 = 10;
const CAP_NET_ADMIN: u32 = 12;
const CAP_NET_RAW: u32 = 13;
const CAP_SYS_ADMIN: u32 = 21;

fn is_privileged() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let held = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
    let held = held.and_then(|hex| u64::from_str_radix(hex.trim(), 16).ok()).unwrap_or(0);
    [CAP_NET_ADMIN, CAP_NET_RAW, CAP_SYS_ADMIN].iter().all(|bit| held >> bit & 1 == 1)
}

impl Namespace {
    /// Has the command start in a new network namespace, under the same owner as `sibling`.
    pub(crate) fn create_for(command: &mut Command, sibling: Option<&Arc<Self>>) {
        // SAFETY: these take no pointers.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        let maps = [format!("{user} {user} 1"), format!("{group} {group} 1")];
        let (sibling, privileged) = (sibling.cloned(), is_privileged());
        let create = move || {
            match &sibling {
                Some(sibling) => sibling.enter()?,
                None if privileged => {}
                None => {
                    unshare(libc::CLONE_NEWUSER)?;
                    write(c"/proc/self/setgroups", "deny")?;
                    write(c"/proc/self/uid_map", &maps[0])?;
                    write(c"/proc/self/gid_map", &maps[1])?;
                }
            }
            unshare(libc::CLONE_NEWNET)
        };
        // SAFETY: the closure makes only async-signal-safe calls.
        unsafe { command.pre_exec(create) };
    }

    pub(crate) fn of(process: u32) -> io::Result<Self> {
        let open = |kind| File::open(format!("/proc/{process}/ns/{kind}"));
        Ok(Self { user: (!is_privileged()).then(|| open("user")).transpose()?, net: open("net")? })
    }

    pub(crate) fn enter_for(self: &Arc<Self>, command: &mut Command) {
        let namespace = self.clone();
        // SAFETY: `enter` makes only async-signal-safe calls.
        unsafe { command.pre_exec(move || namespace.enter()) };
    }

    fn enter(&self) -> io::Result<()> {
        // SAFETY: setns takes no pointers.
        let join = |file: &File| checked(unsafe { libc::setns(file.as_raw_fd(), 0) }).map(drop);
        if let Some(user) = &self.user {
            join(user)?;
            keep_network_capabilities()?;
        }
        join(&self.net)
    }

    /// A socket that belongs to the namespace, for use in this process.
    pub(crate) fn socket(&self, domain: Domain, kind: Type) -> io::Result<Socket> {
        // A child that shares our descriptor table puts the real socket in this one's place.
        let place = Socket::new(Domain::UNIX, Type::DGRAM, None)?;
        let replace = || {
            self.enter()?;
            let socket = Socket::new(domain, kind, None)?;
            // SAFETY: both descriptors are open, and ours.
            checked(unsafe { libc::dup3(socket.as_raw_fd(), place.as_raw_fd(), libc::O_CLOEXEC) })
        };
        let mut status = 0;
        // SAFETY: without CLONE_VM this is a fork; the child makes only async-signal-safe calls.
        unsafe {
            let flags = libc::c_long::from(libc::CLONE_FILES | libc::SIGCHLD);
            let child = checked(libc::syscall(libc::SYS_clone, flags, 0, 0, 0, 0))?;
            if child == 0 {
                libc::_exit(replace().map_or_else(|e| e.raw_os_error().unwrap_or(1), |_| 0));
            }
            checked(libc::waitpid(child as libc::pid_t, &mut status, 0))?;
        }
        match status {
            0 => Ok(place),
            _ => Err(io::Error::from_raw_os_error(libc::WEXITSTATUS(status))),
        }
    }
}

fn unshare(kind: i32) -> io::Result<()> {
    // SAFETY: takes no pointers.
    checked(unsafe { libc::unshare(kind) }).map(drop)
}

/// Writes a file without allocating, as a forked child must.
fn write(path: &CStr, text: &str) -> io::Result<()> {
    // SAFETY: both pointers are valid for the calls. The descriptor closes on exec.
    unsafe {
        let file = checked(libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC))?;
        checked(libc::write(file, text.as_ptr().cast(), text.len())).map(drop)
    }
}

/// Capabilities survive exec for a user who is not root only if they are ambient, and can be
/// ambient only if they are inheritable: capabilities(7).
fn keep_network_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    const INHERITABLE: usize = 2;
    let mut header = [VERSION_3, 0];
    let mut sets = [0u32; 6];
    // SAFETY: the arrays have the layout of a version 3 header and its two data records.
    unsafe {
        checked(libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr()))?;
        for capability in [CAP_NET_BIND_SERVICE, CAP_NET_ADMIN, CAP_NET_RAW] {
            sets[INHERITABLE] |= 1 << capability;
            checked(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), sets.as_ptr()))?;
            let raise = libc::PR_CAP_AMBIENT_RAISE as libc::c_ulong;
            let (capability, unused) = (libc::c_ulong::from(capability), 0 as libc::c_ulong);
            checked(libc::prctl(libc::PR_CAP_AMBIENT, raise, capability, unused, unused))?;
        }
    }
    Ok(())
}
