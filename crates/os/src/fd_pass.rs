//! Sockets to a child process, and handing a connection to another process over one.

use crate::Socket;
use std::{
    io,
    process::{Child, Command},
    time::{Duration, Instant},
};

/// Whether this system can hand a connection to another process.
pub const SUPPORTED: bool = cfg!(unix);

/// A running child whose standard streams are sockets, so that waits on them can time out.
#[derive(Debug)]
pub struct Attached {
    pub child: Child,
    /// Its standard input and output.
    pub data: Socket,
    /// Its standard error.
    pub errors: Socket,
}

/// Starts `command` ignoring Ctrl-C, so that its parent can still use it to clean up.
pub fn spawn(command: Command) -> io::Result<Attached> {
    system::spawn(command)
}

/// Ends and reaps a child. It is asked first, so that one that is reading a password can give
/// the terminal its echo back.
pub fn end(child: &mut Child) {
    let deadline = Instant::now() + Duration::from_millis(500);
    let is_running = |child: &mut Child| matches!(child.try_wait(), Ok(None));
    if is_running(child) && system::terminate(child) {
        while is_running(child) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    let _ = child.kill().and_then(|()| child.wait());
}

/// Sends a copy of `connection` over `channel`, a socket of an [`Attached`] child.
pub fn send(channel: &Socket, connection: &Socket) -> io::Result<()> {
    system::send(channel, connection)
}

/// Takes one connection from this process's standard error and sends it to its standard output.
pub fn relay() -> io::Result<()> {
    system::relay()
}

/// With this in its environment, a program for which [`can_relay_before_main`] holds runs
/// [`relay`] and nothing else.
pub const RELAY_VARIABLE: &std::ffi::CStr = c"GOODPUT_FD_PASS";

/// Whether this process's executable can be the helper without knowing it. It cannot if this code
/// is in a shared library.
#[cfg(target_os = "linux")]
pub fn can_relay_before_main() -> bool {
    extern "C" fn relay_if_asked() {
        // SAFETY: the name is a C string, and no other thread runs yet. _exit takes no pointer.
        unsafe {
            if !libc::getenv(RELAY_VARIABLE.as_ptr()).is_null() {
                libc::_exit(relay().is_err().into());
            }
        }
    }
    // SAFETY: the loader calls each entry of this section as a C function, before `main`.
    #[unsafe(link_section = ".init_array")]
    #[used]
    static CONSTRUCTOR: extern "C" fn() = relay_if_asked;
    unsafe extern "C" {
        /// The linker's name for the ELF header of the file that this code is in.
        static __ehdr_start: u8;
    }
    std::hint::black_box(&CONSTRUCTOR);
    // SAFETY: getauxval takes no pointer.
    let program_headers = unsafe { libc::getauxval(libc::AT_PHDR) } as usize;
    // The executable's program headers follow its ELF header in the same page.
    program_headers.wrapping_sub(&raw const __ehdr_start as usize) < 4096
}

#[cfg(not(target_os = "linux"))]
pub fn can_relay_before_main() -> bool {
    false
}

/// The CPU time that a running child has used.
#[cfg(linux_kernel)]
pub fn cpu_time(child: &Child) -> Option<Duration> {
    let mut clock = 0;
    // SAFETY: all zeros is a valid timespec, and each call writes only to the value it is lent.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        (libc::clock_getcpuclockid(child.id() as libc::pid_t, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0)
            .then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}

#[cfg(windows)]
pub fn cpu_time(child: &Child) -> Option<Duration> {
    Some(crate::cpu::time_of_child(child)?.total())
}

#[cfg(not(any(linux_kernel, windows)))]
pub fn cpu_time(_: &Child) -> Option<Duration> {
    None
}

#[cfg(unix)]
mod system {
    use super::Attached;
    use socket2::{Domain, Socket, Type};
    use std::{
        io, mem,
        os::{
            fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd},
            unix::process::CommandExt,
        },
        process::Command,
    };

    const DESCRIPTOR_BYTES: u32 = size_of::<RawFd>() as u32;

    pub fn spawn(mut command: Command) -> io::Result<Attached> {
        let (data, child_data) = Socket::pair(Domain::UNIX, Type::STREAM, None)?;
        let (errors, child_errors) = Socket::pair(Domain::UNIX, Type::STREAM, None)?;
        command.stdin(OwnedFd::from(child_data.try_clone()?));
        command.stdout(OwnedFd::from(child_data)).stderr(OwnedFd::from(child_errors));
        // SAFETY: signal() is async-signal-safe, and the closure does nothing else.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_IGN);
                Ok(())
            })
        };
        Ok(Attached { child: command.spawn()?, data, errors })
    }

    pub fn terminate(child: &std::process::Child) -> bool {
        // SAFETY: kill takes no pointers, and the id is still the child's until it is reaped.
        unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGTERM) == 0 }
    }

    /// Lends a message of one byte, with room for one descriptor.
    fn with_message<T>(action: impl FnOnce(&mut libc::msghdr) -> T) -> T {
        let (mut byte, mut control) = ([0u8], [0u64; 4]);
        let mut part = libc::iovec { iov_base: byte.as_mut_ptr().cast(), iov_len: 1 };
        // SAFETY: all zeros is a valid, empty msghdr.
        let mut message: libc::msghdr = unsafe { mem::zeroed() };
        (message.msg_iov, message.msg_iovlen) = (&mut part, 1);
        message.msg_control = control.as_mut_ptr().cast();
        // SAFETY: CMSG_SPACE only does arithmetic.
        message.msg_controllen = unsafe { libc::CMSG_SPACE(DESCRIPTOR_BYTES) } as _;
        action(&mut message)
    }

    pub fn send(channel: &impl AsFd, connection: &impl AsFd) -> io::Result<()> {
        // SAFETY: the control buffer is aligned and holds one header and one descriptor.
        let sent = with_message(|message| unsafe {
            let header = libc::CMSG_FIRSTHDR(message);
            (*header).cmsg_level = libc::SOL_SOCKET;
            (*header).cmsg_type = libc::SCM_RIGHTS;
            (*header).cmsg_len = libc::CMSG_LEN(DESCRIPTOR_BYTES) as _;
            libc::CMSG_DATA(header).cast::<RawFd>().write_unaligned(connection.as_fd().as_raw_fd());
            libc::sendmsg(channel.as_fd().as_raw_fd(), message, 0)
        });
        if sent < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn receive(channel: &impl AsFd) -> io::Result<OwnedFd> {
        // SAFETY: the message's buffers have the lengths it states. A header of type SCM_RIGHTS
        // is followed by a descriptor that the kernel has just opened for this process alone.
        with_message(|message| unsafe {
            if libc::recvmsg(channel.as_fd().as_raw_fd(), message, 0) < 0 {
                return Err(io::Error::last_os_error());
            }
            let header = libc::CMSG_FIRSTHDR(message);
            match header.as_ref().map(|header| (header.cmsg_level, header.cmsg_type)) {
                Some((libc::SOL_SOCKET, libc::SCM_RIGHTS)) => {
                    let descriptor = libc::CMSG_DATA(header).cast::<RawFd>().read_unaligned();
                    Ok(OwnedFd::from_raw_fd(descriptor))
                }
                _ => Err(io::Error::other("no connection was handed over")),
            }
        })
    }

    pub fn relay() -> io::Result<()> {
        send(&io::stdout(), &receive(&io::stderr())?)
    }

    #[cfg(test)]
    mod tests {
        use super::*;
        use std::{io::Read, os::unix::net::UnixStream};

        #[test]
        fn a_connection_works_after_it_was_handed_over() {
            let (here, there) = UnixStream::pair().unwrap();
            let (handed, mut far) = UnixStream::pair().unwrap();
            send(&here, &handed).unwrap();
            drop(handed);
            Socket::from(receive(&there).unwrap()).send(b"hello").unwrap();
            let mut text = String::new();
            far.read_to_string(&mut text).unwrap();
            assert_eq!(text, "hello");
            drop(here);
            assert!(receive(&there).is_err());
        }
    }
}

#[cfg(windows)]
#[path = "fd_pass/windows.rs"]
mod system;
