//! Puts a study's results into the docs page, between its two marks.

use crate::Study;
use std::{fs, path::Path};

/// Beyond this many rows a table is folded away, and the plot speaks for it.
const MAX_OPEN_ROWS: usize = 6;

fn commands(study: &Study) -> String {
    let run = match study.rates {
        [] => format!("goodput {}", study.command),
        rates => format!(
            "# once with the link at each RATE of {}\ngoodput {}",
            rates.join(", "),
            study.command
        ),
    };
    let Study { name, report, plots, .. } = study;
    format!("```sh\n{run}\ngoodput report {report} --plot {plots} --output {name}.svg\n```")
}

/// The report's first table, with its caption.
fn results(markdown: &str) -> String {
    let blocks: Vec<_> = markdown.split("\n\n").map(str::trim).collect();
    let at = blocks.iter().position(|block| block.starts_with('|')).expect("a table");
    let (caption, table) = (blocks[at - 1], blocks[at]);
    match table.lines().count() - 2 {
        ..=MAX_OPEN_ROWS => format!("{caption}\n\n{table}"),
        _ => {
            let caption = caption.trim_end_matches(':');
            format!("<details><summary>{caption}</summary>\n\n{table}\n\n</details>")
        }
    }
}

pub fn update(study: &Study, markdown: &str, svg: &str) {
    let (docs, name) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("docs"), study.name);
    fs::create_dir_all(docs.join("studies")).expect("making the plots' folder");
    fs::write(docs.join(format!("studies/{name}.svg")), svg).expect("writing the plot");
    let page = fs::read_to_string(docs.join("studies.md")).expect("reading the page");
    let (start, end) = (format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
    let (before, rest) = page.split_once(&start).expect("the study's first mark");
    let (_, after) = rest.split_once(&end).expect("the study's last mark");
    let plot = format!("![Plot of the {name} study](studies/{name}.svg)");
    let block = [commands(study), plot, results(markdown)].join("\n\n");
    fs::write(docs.join("studies.md"), format!("{before}{start}\n{block}\n{end}{after}"))
        .expect("writing the page");
}
