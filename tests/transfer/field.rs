//! Servers and files as they are met in the field.

use crate::support::{FILE_BYTES, Rig, bytes, failed, for_each, measured, run_of, warning};
use lab::{Goodput, Output, Signal};
use model::Scheme;
use std::{
    fs::{self, Permissions},
    io::Write,
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::mpsc,
    thread,
    time::Duration,
};

/// Sends its one client `opening`, and then `piece` every 20 ms for up to two minutes. Gives its
/// port, and word once it drips.
fn dripping_server(opening: &'static [u8], piece: &'static [u8]) -> (u16, mpsc::Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, (tell, told)) = (listener.local_addr().unwrap().port(), mpsc::channel());
    thread::spawn(move || {
        let (mut client, _) = listener.accept()?;
        client.write_all(opening)?;
        (0..6000).try_for_each(|_| {
            thread::sleep(Duration::from_millis(20));
            client.write_all(piece).map(|()| _ = tell.send(()))
        })
    });
    (port, told)
}

fn temporary_files(goodput: &Goodput) -> usize {
    let names = fs::read_dir(goodput.folder()).unwrap().map(|entry| entry.unwrap().path());
    names.filter(|name| name.extension().is_some_and(|extension| extension == "tmp")).count()
}

#[test]
fn case_31_a_reply_that_drips_is_ended_by_time_timeout_and_ctrl_c() {
    let drips: [(&str, &[u8], &[u8]); 4] = [
        ("http", b"HTTP/1.1 200 OK\r\nServer: ", b"x"),
        ("https", b"\x16\x03\x03\x40\x00", b"x"),
        ("ftp", b"220 ", b"x"),
        ("ftp", b"220-", b"more\r\n"),
    ];
    let endings = [
        ("--timeout 2s", "raise --timeout"),
        ("--timeout 100s --time 1s", "still not complete after 1.50 s"),
        ("--timeout 100s", "interrupted"),
    ];
    let check = |(scheme, opening, piece), (flags, words)| {
        let (goodput, (port, dripping)) = (lab::goodput!(), dripping_server(opening, piece));
        let kept = goodput.folder().join("kept");
        let url = format!("{scheme}://127.0.0.1:{port}/file");
        let test = goodput.spawn(format!("test {url} --json {flags} --output {}", kept.display()));
        if words == "interrupted" {
            dripping.recv_timeout(Duration::from_secs(60)).unwrap();
            assert_eq!(temporary_files(&goodput), 1);
            test.signal(Signal::Interrupt);
        }
        failed(test.wait_within(Duration::from_secs(30)), words);
        assert!(temporary_files(&goodput) == 0 && !kept.exists());
    };
    thread::scope(|scope| {
        for (drip, ending) in drips.into_iter().flat_map(|drip| endings.map(|end| (drip, end))) {
            scope.spawn(move || check(drip, ending));
        }
    });
}

#[test]
fn case_39_a_part_that_was_not_asked_for_is_not_the_file() {
    let origin = Rig::new(Scheme::Http, "");
    let proxy = |name, range| {
        let url = origin.server.url("file");
        format!("location = /{name} {{ proxy_set_header Range bytes={range}; proxy_pass {url}; }}")
    };
    let rig = Rig::new(Scheme::Http, &(proxy("part", "0-999") + &proxy("all", "0-")));
    let kept = rig.local_path("kept");
    failed(rig.test("part", &format!("--output {}", kept.display())), "HTTP 206");
    failed(rig.test("part", "--streams 2"), "");
    assert!(!kept.exists());
    assert_eq!(bytes(&rig.download_exactly("all", "")), FILE_BYTES);
}

/// As a NAS makes it: `openssl req -x509` marks the certificate as an authority.
fn self_sign(folder: &Path, name: &str, names: &str, dates: Option<&str>) {
    let run = |line: String| lab::run(lab::command(line).current_dir(folder)).success();
    let new =
        format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key {names}");
    let authority = "-addext basicConstraints=critical,CA:TRUE";
    let Some(dates) = dates else {
        run(format!("openssl req -x509 {new} {authority} -out {name}.pem"));
        return;
    };
    let config = "[ca]\ndefault_ca=own\n[own]\ndatabase=index\nserial=serial\npolicy=any\n\
                  default_md=sha256\ncopy_extensions=copy\n[any]\ncommonName=supplied\n";
    for (file, text) in [("ca.cnf", config), ("index", ""), ("serial", "01\n")] {
        fs::write(folder.join(file), text).unwrap();
    }
    run(format!("openssl req -new {new} {authority} -out {name}.csr"));
    run(format!(
        "openssl ca -batch -notext -selfsign -config ca.cnf -outdir . {dates} \
         -keyfile {name}.key -in {name}.csr -out {name}.pem"
    ));
}

#[test]
fn case_40_a_self_signed_certificate_in_the_ca_file_is_trusted_for_its_name_and_dates() {
    let goodput = lab::goodput!();
    let folder = goodput.folder();
    let right = "-subj /CN=nas -addext subjectAltName=IP:127.0.0.1";
    let certificates = [
        ("good", right, None),
        ("bare", "-subj /CN=127.0.0.1", None),
        ("misnamed", "-subj /CN=127.0.0.1 -addext subjectAltName=DNS:nas", None),
        ("longer", "-subj /CN=127.0.0.12", None),
        ("old", right, Some("-startdate 20200101000000Z -enddate 20200102000000Z")),
        ("early", right, Some("-startdate 20900101000000Z -enddate 20900102000000Z")),
    ];
    let first_port = lab::free_ports(certificates.len() as u16);
    let mut servers = String::new();
    for ((name, names, dates), port) in certificates.into_iter().zip(first_port..) {
        self_sign(folder, name, names, dates);
        let path = folder.join(name).display().to_string();
        servers += &format!(
            "}} server {{ listen 127.0.0.1:{port} ssl; root files;
             ssl_certificate {path}.pem; ssl_certificate_key {path}.key;"
        );
    }
    let _rig = Rig::new(Scheme::Http, &servers);
    let test = |served: &str, trusted: &str| -> Output {
        let index = certificates.iter().position(|(name, ..)| *name == served).unwrap();
        let url = format!("https://127.0.0.1:{}/file", first_port + index as u16);
        let ca_file = folder.join(trusted).with_extension("pem");
        goodput.run(format!("test {url} --json --timeout 40s --ca-file {}", ca_file.display()))
    };
    for name in ["good", "bare"] {
        assert_eq!(bytes(&measured(test(name, name))), FILE_BYTES);
    }
    failed(test("good", "old"), "give its certificate with --ca-file");
    failed(test("misnamed", "misnamed"), "not valid for name");
    failed(test("longer", "longer"), "not valid for name");
    failed(test("old", "old"), "has expired");
    failed(test("early", "early"), "not valid yet");
}

#[test]
fn case_42_only_a_whole_download_replaces_a_file_and_it_keeps_the_mode() {
    for_each(&[Scheme::Sftp, Scheme::Ftp, Scheme::Http], |scheme| {
        let rig = Rig::new(scheme, "");
        let path = rig.local_path("kept");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
        let output = format!("--output {}", path.display());
        let interrupted = rig.start("huge", &output).stop(Signal::Interrupt);
        let timed = rig.test("huge", &format!("{output} --time 300ms --rate 8M --streams 2"));
        for stopped in [interrupted, timed] {
            assert!(warning(&run_of(&stopped), "output-not-replaced").is_some());
        }
        assert_eq!(fs::read(&path).unwrap(), b"old");
        measured(rig.test("file", &output));
        let new = fs::metadata(&path).unwrap();
        assert_eq!((new.len(), new.permissions().mode() & 0o777), (FILE_BYTES, 0o640));
        assert_eq!(temporary_files(&rig.goodput), 0);
    });
}
