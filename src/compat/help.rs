//! A flag table as `--help`.

use super::flags::{Flag, Table, ValueKind};
use model::Role;

const WIDTH: usize = 100;
const HELP_COLUMN: usize = 32;

impl<K: Copy> Flag<K> {
    /// "-b, --bitrate RATE".
    pub(super) fn synopsis(&self) -> String {
        let names = self.names().collect::<Vec<_>>().join(", ");
        match self.value_kind() {
            ValueKind::Nothing => names,
            ValueKind::Value(value) => format!("{names} {value}"),
            ValueKind::Attached(value) if names.contains("--") => format!("{names}[={value}]"),
            ValueKind::Attached(value) => format!("{names}[{value}]"),
        }
    }
}

impl<K: Copy> Table<K> {
    pub fn help(&self) -> String {
        let mut text = String::new();
        for (index, form) in self.usage.iter().enumerate() {
            let lead = if index == 0 { "Usage:" } else { "" };
            text += &format!("{lead:6} goodput {} {form}\n", self.command);
        }
        let mut section = |title: &str, belongs: &dyn Fn(&Flag<K>) -> bool| {
            let rows: String = self.flags.iter().filter(|flag| belongs(flag)).map(row).collect();
            if !rows.is_empty() {
                text += &format!("\n{title}:\n{rows}");
            }
        };
        let roles = [Some(Role::Server), Some(Role::Client)];
        section("Either end", &|flag| flag.is_used() && flag.role.is_none());
        for (title, role) in ["Server", "Client"].into_iter().zip(roles) {
            section(title, &|flag| flag.is_used() && flag.role == role);
        }
        section("Accepted and ignored", &Flag::is_ignored);
        section("Not supported", &Flag::is_refused);
        for note in self.notes {
            text += &format!("\n{}", hanging_indent("", 0, note));
        }
        text += "\nDifferences from the original:\n";
        text.extend(self.differences.iter().map(|difference| hanging_indent("  -", 4, difference)));
        text
    }
}

fn row<K: Copy>(flag: &Flag<K>) -> String {
    let native = flag.native.map(|native| format!(" [native: {native}]")).unwrap_or_default();
    hanging_indent(
        &format!("  {}", flag.synopsis()),
        HELP_COLUMN,
        &format!("{}{native}", flag.help),
    )
}

/// `lead`, then `body` wrapped between `column` and the right margin.
fn hanging_indent(lead: &str, column: usize, body: &str) -> String {
    let mut lines = vec![lead.to_owned()];
    for word in body.replace('`', "").split_whitespace() {
        let used = lines.last().map_or(0, String::len);
        let lead_is_too_wide = lines == [lead] && used >= column && used > 0;
        if lead_is_too_wide || used + 1 + word.len() > WIDTH {
            lines.push(String::new());
        }
        if let Some(line) = lines.last_mut() {
            let gap = if line.len() <= column { column - line.len() } else { 1 };
            *line += &format!("{:gap$}{word}", "");
        }
    }
    lines.join("\n") + "\n"
}
