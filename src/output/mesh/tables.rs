//! A mesh's figures: a matrix of numbers, a map of characters for a large one, or a list of senders.

use crate::output::{Table, Unit};
use model::{
    mesh::{Mesh, Pair, Pattern},
    units::{format_count, format_percent, format_time, three_digits},
};

/// More columns of numbers fit no terminal.
const MAX_COLUMNS: usize = 16;
const MAX_HEADING_CHARS: usize = 8;

pub fn is_small(mesh: &Mesh) -> bool {
    mesh.pattern != Pattern::Pairs || mesh.hosts.len() <= MAX_COLUMNS
}

pub fn unit_of(mesh: &Mesh) -> Unit {
    Unit::choose(mesh.metric, mesh.pairs.iter().filter_map(|pair| pair.figures.of(mesh.metric)))
}

/// By sender, then by receiver.
fn grid(mesh: &Mesh) -> Vec<Vec<Option<&Pair>>> {
    let mut rows = vec![vec![None; mesh.hosts.len()]; mesh.hosts.len()];
    for (pair, (from, to)) in mesh.pairs.iter().zip(mesh.ends().unwrap_or_default()) {
        rows[from][to] = Some(pair);
    }
    rows
}

fn number(mesh: &Mesh, pair: &Pair, unit: Unit) -> Option<String> {
    let figure = pair.figures.of(mesh.metric).map(|figure| match unit.scale(figure) {
        scaled if scaled > 0.0 && scaled < 1.0 => unit.number_like(figure, 10.0 * figure),
        scaled => three_digits(scaled),
    });
    let mark = if pair.checks_passed() { "" } else { "!" };
    figure.map(|figure| format!("{mark}{figure}")).or(pair.error.as_ref().map(|_| "failed".into()))
}

pub fn table(mesh: &Mesh) -> Table {
    let unit = unit_of(mesh);
    let failed = if mesh.checks_passed() { "" } else { "; ! marks a failed check" };
    if mesh.pattern != Pattern::Pairs {
        let mut table = Table::new(format!("{}{failed}", unit.caption(&unit.subject())));
        let each = || mesh.pairs.iter();
        table.text_column("from", each().map(|pair| Some(pair.from.clone())));
        table.text_column("to", each().map(|pair| Some(pair.to.clone())));
        table.number_column(unit.noun(), each().map(|pair| number(mesh, pair, unit)));
        table.number_column("share", each().map(|pair| pair.share_percent.map(format_percent)));
        for (heading, cell) in [
            (
                "round trip",
                (|pair| pair.figures.latency_seconds.map(format_time)) as fn(&Pair) -> _,
            ),
            ("loss", |pair| pair.figures.loss_percent.map(format_percent)),
            ("retransmits", |pair| pair.figures.retransmits.map(format_count)),
        ] {
            table.number_column(
                heading,
                each().map(|pair| cell(pair).filter(|_| heading != unit.noun())),
            );
        }
        return table;
    }
    let mut table = Table::new(format!(
        "{}, from each row to each column{failed}",
        unit.caption(&unit.subject())
    ));
    let is_numbered = mesh.hosts.iter().any(|host| host.chars().count() > MAX_HEADING_CHARS);
    let rows = grid(mesh);
    table.number_column("", (1..=rows.len()).map(|number| is_numbered.then(|| number.to_string())));
    table.text_column("", mesh.hosts.iter().cloned().map(Some));
    for (column, host) in mesh.hosts.iter().enumerate() {
        let heading = if is_numbered { (column + 1).to_string() } else { host.clone() };
        let cell = |row: &Vec<Option<&Pair>>| {
            row[column].map_or(Some(String::new()), |pair| number(mesh, pair, unit))
        };
        table.number_column(&heading, rows.iter().map(cell));
    }
    table
}

/// One character for each pair, by the figure that the mesh is judged by.
pub fn map(mesh: &Mesh) -> String {
    let metric = mesh.judged_metric();
    let symbol = |pair: &Option<&Pair>| {
        let Some(pair) = pair else { return ' ' };
        let share = pair.figures.of(metric).zip(mesh.typical).map(|(own, typical)| {
            match metric.higher_is_better() {
                true => own / typical,
                false => typical / own,
            }
        });
        match share {
            _ if pair.error.is_some() => 'x',
            _ if !pair.checks_passed() => '!',
            None => '?',
            Some(0.9..) => '.',
            Some(share) => char::from(b'0' + (10.0 * share) as u8),
        }
    };
    let width = mesh.hosts.iter().map(|host| host.chars().count()).max().unwrap_or(0);
    let ruler: String =
        (0..mesh.hosts.len()).step_by(10).map(|place| format!("{:<10}", place + 1)).collect();
    let rows = grid(mesh).into_iter().zip(&mesh.hosts).zip(1..);
    let rows = rows.map(|((row, host), number)| {
        format!("{number:>3}  {host:<width$}  {}\n", String::from_iter(row.iter().map(symbol)))
    });
    format!(
        "From each row to each column: . as good as a healthy pair, 0-8 tenths of that, x failed, \
         ! a check failed, ? not measured\n{:indent$}{}\n{}",
        "",
        ruler.trim_end(),
        String::from_iter(rows),
        indent = width + 7
    )
}
