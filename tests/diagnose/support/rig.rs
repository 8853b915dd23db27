//! A scenario, built and running.

use super::case::Case;
use lab::{
    Goodput, Host, Lab, Output, Process, Scenario, Signal, file_servers::FileServer, free_ports,
};
use model::Target;
use std::{process::Command, time::Duration};

const TIMEOUT: Duration = Duration::from_secs(180);

pub struct Rig {
    pub lab: Lab,
    pub case: Case,
    /// What the client is to test.
    pub target: String,
    goodput: Goodput,
    vias: Vec<String>,
    files: Option<FileServer>,
    processes: Vec<Process>,
}

impl Rig {
    pub fn new(case: &Case) -> Self {
        let mut scenario = Scenario::from_table(case.lab.clone()).expect("a valid lab");
        scenario.clients += u8::from(case.cross.is_some());
        let lab = Lab::build(scenario);
        for (router, commands) in lab.routers.iter().zip(&case.routers) {
            commands.iter().for_each(|command| drop(router.run(command).success()));
        }
        let (case, goodput) = (case.clone(), lab::goodput!());
        let (target, vias, processes) = Default::default();
        let mut rig = Self { lab, case, target, goodput, vias, files: None, processes };
        rig.start_servers();
        rig.start_cross_traffic();
        if !rig.lab.routers.is_empty() {
            rig.lab.start_timeline();
        }
        rig
    }

    fn start_servers(&mut self) {
        let server = self.lab.server.clone();
        if let Some((scheme, config)) = &self.case.app {
            let scheme = format!("{scheme}://host").parse::<Target>().expect("a scheme").scheme;
            let files = FileServer::start(scheme, &server, config);
            files.add_sparse_file("file", 1 << 30);
            self.files = Some(files);
        }
        self.target = match (self.case.server.as_str(), self.files.as_ref().map(|f| f.url("file")))
        {
            ("none", Some(url)) => url,
            ("iperf3", _) => {
                let iperf3 = server.iperf3_server("");
                self.processes.push(iperf3.process);
                format!("{}:{}", server.ipv4(), iperf3.port)
            }
            ("iperf2", _) => {
                let tcp = server.iperf2_server("");
                let udp = server.spawn(format!("iperf -s -u -p {}", tcp.port));
                udp.wait_for_udp(tcp.port);
                self.processes.extend([tcp.process, udp]);
                format!("iperf2://{}:{}", server.ipv4(), tcp.port)
            }
            _ => self.serve(&server, "server"),
        };
        let routers = if self.case.via { self.lab.routers.clone() } else { Vec::new() };
        for router in &routers {
            let via = self.serve(router, "router");
            self.vias.push(via);
        }
    }

    fn start_cross_traffic(&mut self) {
        let Some(flags) = self.case.cross.clone() else { return };
        let target = self.serve(&self.lab.server.clone(), "other");
        let other = self.goodput.on(&self.lab.clients[1]);
        let cross = other.spawn(format!("test {target} --time 5m --no-save {flags}"));
        cross.wait_for_line("1.0-2.0 s");
        self.processes.push(cross);
    }

    fn serve(&mut self, host: &Host, role: &str) -> String {
        let port = free_ports(3);
        let ports = format!("--port {port} --iperf2-port {} --nuttcp-port {}", port + 1, port + 2);
        let process = Process::spawn(&mut self.command(host, role, &format!("serve {ports}")));
        process.wait_for_line(&port.to_string());
        self.processes.push(process);
        match self.lab.scenario.ipv6 {
            true => format!("[{}]:{port}", host.ipv6()),
            false => format!("{}:{port}", host.ipv4()),
        }
    }

    fn command(&self, host: &Host, role: &str, args: &str) -> Command {
        if self.case.starve != role {
            return self.goodput.on(host).command(args);
        }
        // In one session with the loop, or the kernel would give each session an equal share.
        let mut command = host.pinned(0).command("sh -c");
        command.args(["md5sum /dev/zero >/dev/null 2>&1 & exec nice -n 15 \"$@\"", "sh"]);
        command.arg(self.goodput.binary()).args(args.split_whitespace());
        command.env("GOODPUT_HISTORY", self.goodput.history());
        command
    }

    /// Starts goodput on the client.
    pub fn spawn(&self, args: &str) -> Process {
        Process::spawn(&mut match &self.files {
            Some(files) => files.client(&self.goodput.on(&self.lab.client), args),
            None => self.command(&self.lab.client, "client", args),
        })
    }

    pub fn run(&self, args: &str) -> Output {
        self.spawn(args).wait_within(TIMEOUT)
    }

    pub fn diagnose(&self, flags: &str) -> Output {
        let mut args = format!("diagnose {} {} {flags}", self.target, self.case.args);
        let app = self.files.as_ref().filter(|_| self.case.server != "none");
        args.extend(app.map(|files| format!(" --app {}", files.url("file"))));
        args.extend(self.vias.iter().map(|via| format!(" --via {via}")));
        let process = self.spawn(&args);
        while self.case.pauses && process.try_wait_within(Duration::from_millis(450)).is_none() {
            let server = &self.processes[0];
            server.signal(Signal::Stop);
            std::thread::sleep(Duration::from_millis(50));
            server.signal(Signal::Continue);
        }
        process.wait_within(TIMEOUT)
    }
}
