//! A place to run programs: this machine, or one of a lab's namespaces.

use crate::{
    Output, Process,
    sys::{self, namespace::Namespace, packet::Tap},
};
use socket2::{Domain, Socket, Type};
use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, UdpSocket},
    process::Command,
    sync::Arc,
};

#[derive(Debug, Clone)]
pub struct Host {
    isolated: Option<Isolated>,
    ipv4: Ipv4Addr,
    ipv6: Ipv6Addr,
    core: Option<usize>,
}

/// A namespace has no name, so nothing is left to delete however a test ends. A sleeping process
/// holds it, which gives `ip` and `nsenter` a process id to find it by.
#[derive(Debug, Clone)]
struct Isolated {
    namespace: Arc<Namespace>,
    holder: Arc<Process>,
}

impl Host {
    pub fn local() -> Self {
        Self { isolated: None, ipv4: Ipv4Addr::LOCALHOST, ipv6: Ipv6Addr::LOCALHOST, core: None }
    }

    /// A new, empty namespace. Only siblings can be joined by a link.
    pub(crate) fn isolated(sibling: Option<&Self>) -> Self {
        let sibling = sibling.and_then(|host| host.isolated.as_ref());
        let mut command = crate::command("sleep infinity");
        Namespace::create_for(&mut command, sibling.map(|sibling| &sibling.namespace));
        let holder = Process::try_spawn(&mut command).unwrap_or_else(|error| {
            panic!(
                "cannot make a network namespace ({error}): run as root, or allow user \
                 namespaces so that `unshare -rn true` works"
            )
        });
        let namespace = Arc::new(Namespace::of(holder.id()).expect("opening a new namespace"));
        Self { isolated: Some(Isolated { namespace, holder: Arc::new(holder) }), ..Self::local() }
    }

    pub(crate) fn at(self, ipv4: Ipv4Addr, ipv6: Ipv6Addr) -> Self {
        Self { ipv4, ipv6, ..self }
    }

    /// The same host, with every program that it starts kept on one core.
    pub fn pinned(&self, core: usize) -> Self {
        Self { core: Some(core), ..self.clone() }
    }

    pub fn core(&self) -> Option<usize> {
        self.core
    }

    pub fn is_local(&self) -> bool {
        self.isolated.is_none()
    }

    pub fn ipv4(&self) -> Ipv4Addr {
        self.ipv4
    }

    pub fn ipv6(&self) -> Ipv6Addr {
        self.ipv6
    }

    /// The id of a process in this host's network namespace.
    pub fn process_id(&self) -> u32 {
        self.isolated.as_ref().map_or_else(std::process::id, |isolated| isolated.holder.id())
    }

    /// Makes any command run on this host. Call it once for a command.
    pub fn enter<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        if let Some(isolated) = &self.isolated {
            isolated.namespace.enter_for(command);
        }
        if let Some(core) = self.core {
            sys::pin(command, core);
        }
        command
    }

    /// As [`crate::command`], on this host.
    #[track_caller]
    pub fn command(&self, line: impl AsRef<str>) -> Command {
        let mut command = crate::command(line);
        self.enter(&mut command);
        command
    }

    #[track_caller]
    pub fn run(&self, line: impl AsRef<str>) -> Output {
        self.spawn(line).wait()
    }

    #[track_caller]
    pub fn spawn(&self, line: impl AsRef<str>) -> Process {
        Process::spawn(&mut self.command(line))
    }

    /// Runs a program that changes the namespace, and must succeed, with `input`.
    #[track_caller]
    pub(crate) fn configure(&self, line: &str, input: &str) -> String {
        assert!(!self.is_local(), "a test may not reconfigure the machine that it runs on");
        let output = Process::spawn_with_input(&mut self.command(line), input).wait();
        assert!(output.code == 0, "{output:?}\n--- input\n{input}");
        output.stdout
    }

    /// Sets one of this namespace's own settings, such as `net.ipv4.tcp_rmem`.
    #[track_caller]
    pub fn sysctl(&self, name: &str, value: &str) {
        assert!(name.starts_with("net."), "{name} would change the whole machine");
        self.configure(&format!("tee /proc/sys/{}", name.replace('.', "/")), value);
    }

    /// Runs an nftables script in this namespace, and returns what it printed.
    #[track_caller]
    pub fn nft(&self, script: &str) -> String {
        self.configure("nft -f -", script)
    }

    /// One of the kernel's counters for this namespace, by nstat's name: `UdpRcvbufErrors`.
    #[track_caller]
    pub fn counter(&self, name: &str) -> u64 {
        let output = self.run(format!("nstat --ignore --noupdate --zeros {name}")).success();
        crate::check::number_after(name, &output.stdout)
    }

    /// A socket on this host, for the test itself to use.
    #[track_caller]
    pub fn socket(&self, domain: Domain, kind: Type) -> Socket {
        let socket = match &self.isolated {
            Some(isolated) => isolated.namespace.socket(domain, kind),
            None => Socket::new(domain, kind, None),
        };
        socket.expect("making a socket")
    }

    #[track_caller]
    pub fn udp_socket(&self, address: impl Into<SocketAddr>) -> UdpSocket {
        self.bound(address.into(), Type::DGRAM).into()
    }

    #[track_caller]
    pub fn tcp_listener(&self, address: impl Into<SocketAddr>) -> TcpListener {
        let socket = self.bound(address.into(), Type::STREAM);
        socket.listen(128).expect("listening");
        socket.into()
    }

    #[track_caller]
    pub fn tcp_connect(&self, address: impl Into<SocketAddr>) -> TcpStream {
        let address = address.into();
        let socket = self.socket(Domain::for_address(address), Type::STREAM);
        socket.connect_timeout(&address.into(), crate::TIMEOUT).expect("connecting");
        socket.into()
    }

    #[track_caller]
    fn bound(&self, address: SocketAddr, kind: Type) -> Socket {
        let socket = self.socket(Domain::for_address(address), kind);
        socket.bind(&address.into()).expect("binding");
        socket
    }

    pub(crate) fn tap(&self, device: &str) -> Tap {
        assert!(!self.is_local(), "only a lab's interfaces are tapped");
        let socket = self.socket(Domain::PACKET, libc::SOCK_RAW.into());
        Tap::new(socket, device).unwrap_or_else(|error| panic!("cannot tap {device}: {error}"))
    }
}
