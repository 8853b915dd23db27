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
