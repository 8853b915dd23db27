//! The files that goodput writes.
#![cfg(unix)]

use crate::support::{Pair, finished, in_parallel, test, warning};
use lab::Signal;
use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

/// A file that others may not read, alone in a folder.
fn old_file(parent: &Path, folder: &str, name: &str, text: &str) -> PathBuf {
    let path = parent.join(folder).join(name);
    fs::create_dir(parent.join(folder)).unwrap();
    fs::write(&path, text).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
    path
}

/// The file's length, once it is seen to have its mode and no temporary file beside it.
#[track_caller]
fn length_of(path: &Path) -> u64 {
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    let file = fs::metadata(path).unwrap();
    assert_eq!(file.mode() & 0o777, 0o640);
    file.len()
}

#[test]
fn case_42_a_test_servers_download_replaces_a_file_only_if_it_succeeds() {
    let pair = Pair::local("");
    in_parallel(pair.targets().into_iter().enumerate(), |(index, target)| {
        let path = old_file(pair.client.folder(), &index.to_string(), "kept", "old");
        let output = format!("--down --output {}", path.display());
        let flags = "--no-save --json-stream --interval 100ms --rate 8M --time 50";
        let running = pair.client.spawn(format!("test {target} {output} {flags}"));
        running.wait_for_lines(r#""event":"interval""#, 2);
        let run = finished(&running.stop(Signal::Interrupt));
        assert!(warning(&run, "output-not-replaced").is_some(), "{run:#?}");
        assert_eq!(length_of(&path), 3);
        let run = test(&pair.client, &target, &format!("{output} --time 300ms --rate 8M"));
        assert_eq!(Some(length_of(&path)), run.down.unwrap().total.received_bytes);
        assert_eq!(run.plan.output, Some(path));
    });
}

#[test]
fn case_42_links_and_pipes_are_written_through_and_the_drop_in_writes_in_place() {
    let pair = Pair::local("");
    let path = old_file(pair.client.folder(), "files", "kept", "old");
    let link = pair.client.folder().join("link");
    symlink("files/kept", &link).unwrap();
    pair.test(&format!("--down --bytes 1000 --output {}", link.display()));
    assert!(link.is_symlink() && length_of(&path) == 1000);

    let pipe = pair.client.folder().join("pipe");
    lab::run(lab::command("mkfifo").arg(&pipe)).success();
    let reader = pair.host.spawn(format!("wc -c {}", pipe.display()));
    pair.test(&format!("--down --bytes 2000 --output {}", pipe.display()));
    assert!(reader.wait().stdout.starts_with("2000 "));

    let inode = fs::metadata(&path).unwrap().ino();
    let server = format!("-c {} -p {}", pair.address, pair.server.port);
    pair.client.run(format!("iperf3 {server} -R -n 128K -F {}", path.display())).success();
    assert!(fs::metadata(&path).unwrap().ino() == inode && length_of(&path) > 1000);
}

#[cfg(all(target_os = "linux", feature = "history"))]
#[test]
fn case_42_a_write_that_fails_halfway_leaves_the_old_file() {
    let pair = Pair::local("");
    let goodput = &pair.client;
    goodput.run(format!("test {} --bytes 1000", pair.target())).success();
    let users = format!("first,{}\n", "0".repeat(64));
    let download = format!("test {} --no-save --down --bytes 1K --output", pair.target());
    let lines = [
        (download.as_str(), "download", "old"),
        ("report last --output", "page.html", "old"),
        ("history export --output", "runs.jsonl", "old"),
        ("auth add-user second --users", "users", &users),
    ];
    for (line, name, old) in lines {
        let path = old_file(goodput.folder(), &format!("of-{name}"), name, old);
        let run = |limit: &str| {
            let mut shell = lab::command("bash -o pipefail -c");
            let program = env!("CARGO_BIN_EXE_goodput");
            // Without the signal, a write past the limit fails as it does on a full disk. The
            // pipe keeps the messages clear of that limit.
            shell.arg(format!(
                "trap '' XFSZ; prlimit --fsize={limit} {program} {line} {} 2>&1 | cat",
                path.display()
            ));
            lab::run(
                shell.env("GOODPUT_HISTORY", goodput.history()).env("GOODPUT_PASSWORD", "secret"),
            )
        };
        assert!(run("100").expect_code(1).stdout.contains(&format!("{name}: File too large")));
        assert_eq!(fs::read_to_string(&path).unwrap(), old);
        run("unlimited").success();
        assert!(length_of(&path) > 100);
    }
}
