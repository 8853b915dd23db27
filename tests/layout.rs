//! Imports point one way, between the crates and between the folders of `src/`, and only the
//! front ends read the environment or prompt.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::{fs, path::Path};
use toml::{Table, Value};

/// Each may use only those before it.
const CRATES: [&str; 11] = [
    "model",
    "wire",
    "analysis",
    "os",
    "engine",
    "session",
    "protocols",
    "transfer",
    "history",
    "runner",
    "goodput",
];
const LAYERS: [&str; 5] = ["output", "api", "compat", "web", "cli"];

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A path as it is written in the code, with the groups of a `use` multiplied out.
struct Reference {
    /// The module in which it stands, from the crate's root.
    module: Vec<String>,
    path: Vec<String>,
}

/// Works on tokens, so that it also sees the paths inside macros and attributes.
#[derive(Default)]
struct Scanner {
    references: Vec<Reference>,
    /// Whether to pass over what is compiled for tests only.
    skips_tests: bool,
    /// The modules passed over that have a file of their own.
    test_modules: Vec<Vec<String>>,
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn marks_test(attribute: &proc_macro2::Group) -> bool {
    ["test", "cfg(test)"].contains(&&*attribute.stream().to_string().replace(' ', ""))
}

impl Scanner {
    fn without_tests() -> Self {
        Self { skips_tests: true, ..Self::default() }
    }

    fn read_text(mut self, module: &[String], text: &str) -> Self {
        self.scan(text.parse().unwrap(), module, &[]);
        self
    }

    /// Every file below `src`.
    fn read_crate(mut self, src: &Path) -> Self {
        self.scan_folder(src, &[]);
        let is_test =
            |module: &[String]| self.test_modules.iter().any(|test| module.starts_with(test));
        self.references.retain(|reference| !is_test(&reference.module));
        assert!(!self.references.is_empty(), "no code in {}", src.display());
        self
    }

    fn scan_folder(&mut self, folder: &Path, parent: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let own = [parent, &[name.into()]].concat();
            if path.is_dir() {
                self.scan_folder(&path, &own);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let module = if ["mod", "lib", "main"].contains(&name) { parent } else { &own };
                self.scan(fs::read_to_string(&path).unwrap().parse().unwrap(), module, &[]);
            }
        }
    }

    /// `prefix` is what stands before the braces of a grouped `use`.
    fn scan(&mut self, stream: TokenStream, module: &[String], prefix: &[String]) {
        use TokenTree::{Group, Ident};
        let tokens: Vec<_> = stream.into_iter().collect();
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            rest = match (first, after) {
                (_, [Group(attribute), item @ ..])
                    if self.skips_tests && is_punct(first, '#') && marks_test(attribute) =>
                {
                    self.skip_item(item, module)
                }
                // A visibility such as `pub(crate)` imports nothing.
                (Ident(word), [Group(scope), after @ ..])
                    if word == "pub" && scope.delimiter() == Delimiter::Parenthesis =>
                {
                    after
                }
                (Ident(word), [Ident(name), Group(body), after @ ..]) if word == "mod" => {
                    self.scan(body.stream(), &[module, &[name.to_string()]].concat(), &[]);
                    after
                }
                (Ident(_), _) => self.scan_path(rest, module, prefix.to_vec()),
                (Group(group), _) => {
                    self.scan(group.stream(), module, prefix);
                    after
                }
                _ if is_punct(first, '*') && !prefix.is_empty() => {
                    self.scan_path(rest, module, prefix.to_vec())
                }
                _ => after,
            };
        }
    }

    /// Gives the tokens that follow the item, field or statement.
    fn skip_item<'a>(&mut self, tokens: &'a [TokenTree], module: &[String]) -> &'a [TokenTree] {
        let is_last = |token: &TokenTree| match token {
            TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
            _ => is_punct(token, ';') || is_punct(token, ','),
        };
        let (item, after) = tokens.split_at(tokens.iter().position(is_last).map_or(0, |at| at + 1));
        if let [.., TokenTree::Ident(word), name, _] = item
            && word == "mod"
        {
            self.test_modules.push([module, &[name.to_string()]].concat());
        }
        after
    }

    /// Gives the tokens that follow the path.
    fn scan_path<'a>(
        &mut self,
        mut tokens: &'a [TokenTree],
        module: &[String],
        mut path: Vec<String>,
    ) -> &'a [TokenTree] {
        while let [segment, after @ ..] = tokens {
            if let TokenTree::Group(group) = segment {
                self.scan(group.stream(), module, &path);
                return after;
            }
            path.push(segment.to_string());
            match after {
                [one, two, next @ ..] if is_punct(one, ':') && is_punct(two, ':') => tokens = next,
                _ => {
                    self.references.push(Reference { module: module.to_vec(), path });
                    return after;
                }
            }
        }
        tokens
    }

    /// The references from a layer to a later one, or to the crate's root, which holds them all.
    fn layer_violations(&self) -> Vec<String> {
        let rank = |name: Option<&String>| LAYERS.iter().position(|l| name.is_some_and(|n| n == l));
        let is_violation = |reference: &&Reference| {
            let own = rank(reference.module.first());
            own.zip(reference.resolved())
                .is_some_and(|(own, path)| rank(path.first()).is_none_or(|used| used > own))
        };
        self.references.iter().filter(is_violation).map(Reference::describe).collect()
    }

    /// The reads of the environment and the prompts, other than in the modules `allowed`.
    fn environment_reads(&self, allowed: &[&str]) -> Vec<String> {
        const READS: [&str; 8] =
            ["var", "var_os", "vars", "vars_os", "args", "args_os", "home_dir", "*"];
        let is_violation = |Reference { module, path }: &&Reference| {
            let reads = path.windows(2).any(|pair| pair[0] == "env" && READS.contains(&&*pair[1]));
            (reads || path[0] == "rpassword")
                && !module.first().is_some_and(|top| allowed.contains(&&**top))
        };
        self.references.iter().filter(is_violation).map(Reference::describe).collect()
    }
}

impl Reference {
    /// From the crate's root, if it starts with `crate`, `super` or `self`.
    fn resolved(&self) -> Option<Vec<String>> {
        ["crate", "super", "self"].contains(&self.path[0].as_str()).then(|| {
            self.path.iter().fold(self.module.clone(), |mut resolved, segment| {
                match segment.as_str() {
                    "crate" => resolved.clear(),
                    "super" => drop(resolved.pop()),
                    "self" => {}
                    _ => resolved.push(segment.clone()),
                }
                resolved
            })
        })
    }

    fn describe(&self) -> String {
        format!("{} uses {}", self.module.join("::"), self.path.join("::"))
    }
}

/// Each crate's folder name and manifest, but for the test harness.
fn manifests() -> Vec<(String, Table)> {
    let read =
        |folder: &Path| fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap();
    let members = fs::read_dir(Path::new(ROOT).join("crates")).unwrap().map(Result::unwrap);
    let members =
        members.map(|entry| (entry.file_name().into_string().unwrap(), read(&entry.path())));
    members
        .filter(|(name, _)| name != "lab")
        .chain([("goodput".into(), read(Path::new(ROOT)))])
        .collect()
}

/// The dependencies on the project's own crates that do not come before `name`.
fn crate_violations(name: &str, manifest: &Table) -> Vec<String> {
    let rank = |name: &str| CRATES.iter().position(|known| *known == name);
    let own = rank(name).unwrap_or_else(|| panic!("give the crate {name} its place in CRATES"));
    let targets = manifest.get("target").and_then(Value::as_table);
    let targets = targets.into_iter().flat_map(Table::values).filter_map(Value::as_table);
    let mut violations = Vec::new();
    for section in targets.chain([manifest]) {
        for kind in ["dependencies", "build-dependencies", "dev-dependencies"] {
            for (key, spec) in section.get(kind).and_then(Value::as_table).into_iter().flatten() {
                let package = spec.get("package").and_then(Value::as_str).unwrap_or(key);
                let used = package.trim_start_matches("goodput-");
                let ships_harness = used == "lab" && kind != "dev-dependencies";
                if ships_harness || rank(used).is_some_and(|used| used >= own) {
                    violations.push(format!("{name} uses {used}"));
                }
            }
        }
    }
    violations
}

#[test]
fn a_folder_of_src_uses_only_those_before_it() {
    let scanner = Scanner::default().read_crate(&Path::new(ROOT).join("src"));
    let tops = scanner.references.iter().filter_map(|reference| reference.module.first());
    let mut tops: Vec<_> = tops.filter(|top| *top != "fuzzing").collect();
    tops.sort_by_key(|top| LAYERS.iter().position(|layer| layer == top));
    tops.dedup();
    assert_eq!(tops, LAYERS);
    assert_eq!(scanner.layer_violations(), [""; 0]);
}

#[test]
fn an_import_from_a_later_folder_is_found_in_any_form() {
    let module = ["compat", "iperf3"].map(String::from);
    for (code, used) in [
        ("use crate::cli::Exit;", "crate::cli::Exit"),
        ("use crate::{output::say, web::{Site as Other}};", "crate::web::Site"),
        ("use {std::io, crate::cli};", "crate::cli"),
        ("use super::super::cli::Exit;", "super::super::cli::Exit"),
        ("use super::{flags, super::web};", "super::super::web"),
        ("mod inner { use super::super::super::cli; }", "super::super::super::cli"),
        ("fn f() { format!(\"{}\", crate::cli::name()); }", "crate::cli::name"),
        ("use crate::*;", "crate::*"),
        ("use crate as root;", "crate"),
    ] {
        let found = Scanner::default().read_text(&module, code).layer_violations();
        let is_found = |line: &String| line.ends_with(&format!(" uses {used}"));
        assert!(found.iter().any(is_found), "{code}: {found:?}");
    }
    let allowed = "// crate::cli
        use crate::{api, output::{self, say}};
        pub(crate) mod inner { use super::super::flags; const A: &str = \"crate::cli\"; }";
    assert_eq!(Scanner::default().read_text(&module, allowed).layer_violations(), [""; 0]);
}

#[test]
fn a_crate_uses_only_those_before_it() {
    let manifests = manifests();
    let violations = manifests.iter().flat_map(|(name, manifest)| crate_violations(name, manifest));
    assert_eq!(violations.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_dependency_on_a_later_crate_is_found_in_any_section() {
    let manifest = r#"
        dependencies = { model.workspace = true, lab.workspace = true, serde = "1" }
        dev-dependencies = { lab.workspace = true, other.package = "goodput-runner" }
        target.'cfg(unix)'.dependencies.engine.workspace = true
    "#;
    let found = crate_violations("os", &manifest.parse().unwrap());
    assert_eq!(found, ["os uses engine", "os uses lab", "os uses runner"]);
}

#[test]
fn only_the_front_ends_read_the_environment_or_prompt() {
    let reads_in = |folder: &Path, allowed| {
        let reads =
            Scanner::without_tests().read_crate(&folder.join("src")).environment_reads(allowed);
        assert_eq!(reads, [""; 0], "in {}", folder.display());
    };
    for (name, _) in manifests() {
        match name.as_str() {
            "goodput" => reads_in(Path::new(ROOT), &["cli", "api"][..]),
            _ => reads_in(&Path::new(ROOT).join("crates").join(name), &[]),
        }
    }
}

#[test]
fn a_read_of_the_environment_is_found_unless_it_is_in_a_test() {
    let code = r#"
        use std::env::{consts::OS, var_os};
        #[cfg(test)]
        mod tests { fn f() { std::env::vars(); } }
        fn f() { env!("CARGO_PKG_VERSION"); env::home_dir(); rpassword::read_password(); }
    "#;
    let scanner = Scanner::without_tests().read_text(&["web".into()], code);
    let expected = ["std::env::var_os", "env::home_dir", "rpassword::read_password"];
    assert_eq!(
        scanner.environment_reads(&["cli"]),
        expected.map(|path| format!("web uses {path}"))
    );
    assert_eq!(scanner.environment_reads(&["web"]), [""; 0]);
}
