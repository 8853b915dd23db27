//! The flags in an original's help.

use model::Role;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Flag {
    pub names: Vec<String>,
    /// Of the section that lists it.
    pub role: Option<Role>,
}

impl Flag {
    pub fn is(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }
}

pub(super) fn flags(help: &str) -> Vec<Flag> {
    let (mut flags, mut role) = (Vec::new(), None);
    for line in help.lines() {
        let indent = line.len() - line.trim_start().len();
        if indent == 0 && line.contains(':') {
            role = role_of_heading(&line.to_lowercase());
        }
        // A description that wraps is indented further, and may begin with a flag.
        if (1..=8).contains(&indent) && line.trim_start().starts_with('-') {
            let words = line.split_whitespace().take_while(|word| word.starts_with('-'));
            flags.push(Flag { names: words.map(name).collect(), role });
        }
    }
    flags
}

fn role_of_heading(heading: &str) -> Option<Role> {
    match (heading.contains("server"), heading.contains("client")) {
        (true, false) => Some(Role::Server),
        (false, true) => Some(Role::Client),
        _ if heading.contains("(receiver)") || heading.contains("format") => Some(Role::Client),
        _ => None,
    }
}

fn name(word: &str) -> String {
    let end = word.find([',', '#', '[', '<', '=']).unwrap_or(word.len());
    word[..end].trim_end_matches("xxx").into()
}

#[test]
fn names_and_roles_are_read_in_each_layout() {
    let help = "Server or Client:\n  -d, --debug[=#]  emit\n             -x is text\n\
                Usage (server): tool\n\t-ws##\twindow\nClient specific:\n\t-Ixxx\tname\n";
    let read = flags(help).into_iter().map(|flag| (flag.names.join(" "), flag.role));
    let expected = [("-d --debug", None), ("-ws", Some(Role::Server)), ("-I", Some(Role::Client))];
    assert_eq!(Vec::from_iter(read), expected.map(|(names, role)| (names.to_owned(), role)));
}
