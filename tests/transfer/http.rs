//! HTTP: redirects, ranges, encodings, credentials and statuses.

use crate::support::{FILE_BYTES, Rig, bytes, failed, measured, warning};
use lab::file_servers::{FileServer, Nginx, PASSWORD, USER};
use model::Scheme;
use std::fs;

fn nginx(rig: &Rig) -> &Nginx {
    let FileServer::Http { server, .. } = &rig.server else { panic!("not a web server") };
    server
}

#[test]
fn redirects_are_followed_but_not_for_ever() {
    let rig = Rig::new(
        Scheme::Http,
        "absolute_redirect off; location = /a/first { return 302 /second; }
         location = /second { return 308 http://$http_host/file; }
         location = /loop { return 301 /loop; } location = /away { return 302 file:///etc/passwd; }",
    );
    rig.download_exactly("a/first", "");
    rig.download_exactly("a/first", "--streams 2");
    failed(rig.test("loop", ""), "more than 10 times");
    failed(rig.test("away", ""), "not an HTTP URL");
    failed(rig.test("missing", ""), "HTTP 404");
}

#[test]
fn streams_take_ranges_or_else_make_separate_requests() {
    let rig = Rig::new(Scheme::Http, "location /whole/ { alias files/; max_ranges 0; }");
    measured(rig.test("file", "--streams 2"));
    let logged = |text| lab::wait_until(text, || nginx(&rig).access_log().contains(text));
    logged("GET /file 206 - bytes=0-749999");
    logged("GET /file 206 - bytes=750000-1500000");
    let run = measured(rig.test("whole/file", "--streams 3 --bytes 900K"));
    assert!(bytes(&run) == 900 * 1024 && warning(&run, "no-ranges").is_some());
}

#[test]
fn a_compressed_answer_is_counted_as_it_travels() {
    let rig = Rig::new(
        Scheme::Http,
        "gzip on; gzip_types *; location /packed/ { alias files/; gzip_static always; }",
    );
    let zeros = rig.server.add_sparse_file("zeros", 1 << 20);
    assert_eq!(bytes(&measured(rig.test("zeros", ""))), 1 << 20);
    lab::run(lab::command("gzip").arg(&zeros)).success();
    let packed_bytes = fs::metadata(zeros.with_extension("gz")).unwrap().len();
    assert_eq!(bytes(&measured(rig.test("packed/zeros", ""))), packed_bytes);
}

#[test]
fn a_body_of_unknown_length_is_read_to_its_end() {
    let rig = Rig::new(
        Scheme::Https,
        "location /chunked/ { alias files/; ssi on; ssi_types *; }
         location /slow/ { alias files/; ssi on; ssi_types *; limit_rate 500k; }
         location /closed/ { alias files/; ssi on; ssi_types *; chunked_transfer_encoding off; }",
    );
    for name in ["chunked/file", "closed/file"] {
        assert_eq!(bytes(&rig.download_exactly(name, "")), FILE_BYTES);
        assert_eq!(bytes(&measured(rig.test(name, "--bytes 70001"))), 70_001);
    }
    let test = rig.start("slow/huge", "");
    rig.server.process().signal(lab::Signal::Kill);
    failed(test.wait(), "connection was lost");
}

#[test]
fn credentials_and_tokens_reach_their_own_server_and_no_result() {
    let other = Rig::new(Scheme::Http, "");
    let rig = Rig::new(
        Scheme::Http,
        &format!(
            "location = /away {{ return 302 {}?sig=hunter2; }}
             location /signed/ {{ alias files/; if ($arg_sig != hunter2) {{ return 403; }} }}",
            other.server.url("private/file")
        ),
    );
    let as_user = |name| rig.server.url(name).replace("://", &format!("://{USER}:{PASSWORD}@"));
    let test = |url: &str| {
        let output = rig.test_url(url, "");
        let printed = [&*output.stdout, &output.stderr].concat();
        assert!(!printed.contains(PASSWORD) && !printed.contains("hunter2"), "{printed}");
        output
    };
    measured(test(&as_user("private/file")));
    failed(test(&rig.server.url("private/file")), "HTTP 401");
    failed(test(&as_user("away")), "HTTP 401");
    measured(test(&rig.server.url("signed/file?sig=hunter2")));
    failed(test(&rig.server.url("signed/missing?sig=hunter2")), "HTTP 404");
}

#[test]
fn an_upload_arrives_whole_and_a_refusal_is_named() {
    let rig = Rig::new(
        Scheme::Http,
        "location /keeps/ { alias files/; dav_methods PUT; } location /none/ { dav_methods off; }
         location /small/ { alias files/; client_max_body_size 10k; }",
    );
    for (name, args) in [("sized", "--bytes 300001"), ("timed", "--time 200ms --rate 8M")] {
        let run = measured(rig.test(&format!("keeps/{name}"), &format!("--up {args}")));
        assert_eq!(fs::metadata(rig.server.root().join(name)).unwrap().len(), bytes(&run));
        assert!(warning(&run, "remote-file-left").unwrap().contains(name));
    }
    failed(rig.test("none/", "--up"), "HTTP 405");
    failed(rig.test("small/", "--up --bytes 1M"), "HTTP 413");
    failed(rig.test("small/", "--up --time 50s --rate 8M"), "HTTP 413");
}

#[test]
fn an_ipv6_address_is_checked_against_the_certificate() {
    let port = lab::free_port();
    let rig = Rig::new(Scheme::Https, &format!("listen [::1]:{port} ssl;"));
    rig.server.process().wait_for_tcp(port);
    measured(rig.test_url(&format!("https://[::1]:{port}/file"), "--both --bytes 100K"));
}

#[test]
fn the_wrong_scheme_for_a_port_is_named() {
    let rig = Rig::new(Scheme::Http, "");
    failed(
        rig.test_url(&rig.server.url("file").replace("http", "https"), ""),
        "does not speak TLS",
    );
    let ftp = Rig::new(Scheme::Ftp, "");
    failed(ftp.test_url(&ftp.server.url("file").replace("ftp", "http"), ""), "not valid HTTP");
}
