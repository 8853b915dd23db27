//! Pipes cannot time out here, so threads copy between them and loopback connections.

use super::Attached;
use crate::Socket;
use std::{
    io::{self, BufReader, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    os::windows::process::CommandExt,
    process::{Command, Stdio},
    thread,
};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

fn pair() -> io::Result<(Socket, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let ours = TcpStream::connect(listener.local_addr()?)?;
    let (theirs, from) = listener.accept()?;
    if from != ours.local_addr()? {
        return Err(io::Error::other("another program took the loopback connection"));
    }
    ours.set_nodelay(true)?;
    theirs.set_nodelay(true)?;
    Ok((ours.into(), theirs))
}

/// It ends when either side does, which is how the other finds out.
fn copy(from: impl Read, mut to: impl Write) {
    const BUFFER_BYTES: usize = 256 * 1024;
    let _ = io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, from), &mut to);
}

fn forward(from: Option<impl Read + Send + 'static>, to: TcpStream) -> io::Result<()> {
    let forward = move || {
        from.into_iter().for_each(|from| copy(from, &to));
        // Shutting reading down too could reset the connection, and lose the last output.
        to.shutdown(Shutdown::Write)
    };
    thread::Builder::new().spawn(forward).map(drop)
}

pub fn spawn(mut command: Command) -> io::Result<Attached> {
    let ((data, far_data), (errors, far_errors)) = (pair()?, pair()?);
    let output = far_data.try_clone()?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Ctrl-C is off in a new group, which still has the console for its prompts.
    let mut child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
    let input = child.stdin.take();
    let copying = (forward(child.stdout.take(), output))
        .and_then(|()| forward(child.stderr.take(), far_errors))
        .and_then(|()| thread::Builder::new().spawn(|| input.map(|input| copy(far_data, input))));
    copying.inspect_err(|_| super::end(&mut child))?;
    Ok(Attached { child, data, errors })
}

pub fn terminate(_: &std::process::Child) -> bool {
    false
}

pub fn send(_: &Socket, _: &Socket) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn relay() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
