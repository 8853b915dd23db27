//! Files that would take many times their size to read.
#![cfg(target_os = "linux")]

use crate::support::assert_says;

#[test]
fn case_57_a_file_of_tiny_values_is_refused_within_a_small_multiple_of_its_size() {
    let goodput = lab::goodput!();
    let zeros = "0,".repeat(1_500_000);
    let event = format!("{{\"event\":\"interval\",\"data\":[{}0]}}\n", &zeros[..100_000]);
    for (text, words) in [
        (format!("[{zeros}0]"), "holds no result"),
        (format!(r#"{{"start":{{}},"intervals":[{zeros}0]}}"#), "too many values"),
        (format!(r#"{{"start":{{}},"intervals":[{zeros}"#), "cut off"),
        (format!("{{\"event\":\"start\",\"data\":{{}}}}\n{}", event.repeat(30)), "too many values"),
        (format!("id,time,target\n{zeros}"), "longer than 1 MiB"),
        (format!("20260101000000,10.0.0.1,1,10.0.0.2,{zeros}"), "longer than 1 MiB"),
    ] {
        let file = goodput.folder().join("input");
        std::fs::write(&file, text).unwrap();
        // As trees or cells, each of these takes over 80 MB.
        let mut import = lab::command("prlimit --data=70000000");
        import.args([env!("CARGO_BIN_EXE_goodput"), "history", "import"]).arg(&file);
        let output = lab::run(import.env("GOODPUT_HISTORY", goodput.history()));
        assert_says(&output.expect_code(1).stderr, words);
    }
}
