//! Files that mix the programs, and the ways in which people keep them.

use crate::*;

fn ids(text: &str) -> Vec<String> {
    let mut ids: Vec<_> = read(text).runs.into_iter().map(|run| run.id).collect();
    ids.sort();
    ids
}

fn sorted_outlines(text: &str) -> Vec<String> {
    let mut outlines = outlines(&read(text));
    outlines.sort();
    outlines
}

#[test]
fn programs_read_alike_alone_and_mixed() {
    let mut alone = [IPERF3, IPERF2, NUTTCP].map(sorted_outlines).concat();
    alone.sort();
    assert_eq!(sorted_outlines(&[IPERF3, IPERF2, NUTTCP].concat()), alone);
    assert_eq!(sorted_outlines(&[NUTTCP, IPERF2, IPERF3].concat()), alone);
}

#[test]
fn prefixes_colours_and_quoting_change_no_figure() {
    let text = [IPERF3, IPERF2, NUTTCP].concat();
    let each_line = |change: &dyn Fn(&str) -> String| text.lines().map(change).collect::<String>();
    for changed in [
        each_line(&|line| format!("> {line}\n\n")),
        each_line(&|line| format!("[2026-03-01 12:00:00] {line}\n")),
        each_line(&|line| format!("\x1b[32m{line}\x1b[0m\n")),
        each_line(&|line| format!("Mar  1 12:00:00 nas perf[812]: {line}\n")),
        text.replace(' ', "\u{a0}"),
        format!("ok: [nas] => {{\"stdout\": \"{}\"}}", text.replace('\n', "\\n")),
    ] {
        assert_eq!(sorted_outlines(&changed), sorted_outlines(&text), "{changed}");
    }
}

#[test]
fn ids_survive_respacing_and_a_file_that_grows() {
    let text = [IPERF2, IPERF3, NUTTCP].concat();
    assert_eq!(ids(&text.replace("  ", " ").replace('\n', " \n\n")), ids(&text));
    let grown = ids(&[&text, NUTTCP].concat());
    assert!(ids(&text).iter().all(|id| grown.contains(id)));
    assert_eq!(std::collections::HashSet::<_>::from_iter(&grown).len(), ids(&text).len() + 3);
}

#[test]
fn a_line_of_figures_that_fits_no_test_is_named() {
    let import = read(&format!("{NUTTCP}*** Results: ['9.50 Mbits/sec', '11.0 Mbits/sec']"));
    assert_says(&import.notes, "19: left out a line that has figures");
}

fn wrapped(text: &str, columns: usize, quote: &str) -> String {
    let mut lines = Vec::new();
    for mut line in text.lines() {
        while let Some(at) = line.get(..=columns).and_then(|start| start.rfind(' ')) {
            lines.push(line[..at].trim_end());
            line = line[at..].trim_start();
        }
        lines.push(line);
    }
    lines.iter().map(|line| format!("{quote}{line}\n")).collect()
}

#[test]
fn a_log_wrapped_by_mail_reads_like_the_original() {
    let figures = |text: &str| -> Vec<_> {
        let figures = |run: Run| (run.time.as_second(), run.plan, run.up, run.down, run.cut_short);
        read(text).runs.into_iter().map(figures).collect()
    };
    for sample in [IPERF3, IPERF2, NUTTCP] {
        for (columns, quote) in (65..=80).flat_map(|columns| [(columns, ""), (columns, "> ")]) {
            let text = wrapped(sample, columns, quote);
            assert_eq!(figures(&text), figures(sample), "{text}");
        }
    }
}

#[test]
fn a_scripts_counters_and_dates_are_not_joined_to_the_line_above() {
    let total = "[  3] 0.0000-10.0000 sec  100 MBytes  83.9 Mbits/sec  0.250 ms 0/71332 (0%)";
    let import = read(&format!("{total}\n2\n2026-03-01 12:00:00\n{total}\n"));
    let dated = import.runs.iter().filter(|run| warns(run, "import-time-assumed"));
    assert_eq!((import.runs.len(), dated.count()), (2, 1));
}

#[test]
fn quoting_and_a_loggers_name_are_no_part_of_a_label() {
    for prefix in ["> > ", "# ", "Mar  1 12:00:00 nas perf[812]: "] {
        let import =
            read(&format!("{prefix}lab 1:  10.0000 MB /  10.00 sec = 8.3886 Mbps 5 %TX 5 %RX"));
        assert_eq!(import.runs[0].label.as_deref(), Some("lab 1"), "{prefix}");
    }
}

#[test]
fn a_logger_does_not_part_a_verbose_test_from_its_intervals() {
    let lines = [
        "nuttcp-r: v8.2.2: socket",
        "  10.0000 MB /   1.00 sec =   83.8861 Mbps",
        "nuttcp-r: 10.0000 MB in 1.00 real seconds = 10240.00 KB/sec = 83.8861 Mbps",
    ];
    let text = lines.map(|line| format!("Mar  1 12:00:00 nas perf[812]: {line}\n")).concat();
    assert_eq!(outlines(&read(&text)), ["server TCP x1 up 83.89 received"]);
}
