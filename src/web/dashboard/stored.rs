//! The history as the page lists and shows it.

use super::{form::Checked, readings::Reading};
use crate::output::{
    history::{
        format::{local_second, tags_text},
        list,
    },
    report::{self, Selection, section::Section},
    study,
};
use history::{Edit, Entry, Filter, Kinds, Store, Stored};
use model::{text::counted, units::format_rate};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const ROWS_TO_A_PAGE: u64 = 50;
const MAX_MEMBERS: u64 = 200;
const MAX_REPORTED: usize = 20;
pub const MAX_IN_TREND: u64 = 10_000;

#[derive(Default, Serialize)]
struct Row {
    id: String,
    title: String,
    /// In the zone in which `since` and `until` are read.
    time: String,
    facts: Vec<String>,
    up: Option<String>,
    down: Option<String>,
    has_problem: bool,
    label: Option<String>,
    tags: BTreeMap<String, String>,
    /// Of a study: its newest runs, once it is open.
    members: Option<Vec<Row>>,
}

impl Row {
    fn of_run(entry: Entry) -> Self {
        let target = list::target(&entry);
        let from = (entry.role != "server")
            .then(|| format!("from {}", entry.from.as_ref().unwrap_or(&entry.source)));
        let facts = [
            entry.label.as_ref().map(|_| target.clone()),
            from,
            list::note(&entry),
            tags_text(&entry.tags),
        ];
        Self {
            title: entry.label.clone().unwrap_or(target),
            time: local_second(entry.time),
            facts: facts.into_iter().flatten().collect(),
            up: entry.up_bits_per_second.map(format_rate),
            down: entry.down_bits_per_second.map(format_rate),
            has_problem: entry.check_failed || entry.outcome == "failed",
            id: entry.id,
            label: entry.label,
            tags: entry.tags,
            members: None,
        }
    }

    /// `newest` is one of its runs, which have the label and the tags.
    fn of_study(store: &Store, id: &str, newest: Entry, is_open: bool) -> Checked<Self> {
        let series = store.study_without_runs(id)?;
        let (title, members) = (study::title(&series), store.list(&members_of(id))?);
        let count = |has: fn(&Entry) -> bool| members.iter().filter(|entry| has(entry)).count();
        let problems = [
            (count(|entry| entry.outcome == "failed"), "failed"),
            (count(|entry| entry.check_failed), "failed a check"),
        ];
        let problems = Vec::from_iter(
            problems
                .iter()
                .filter(|(runs, _)| *runs > 0)
                .map(|(runs, what)| format!("{runs} {what}")),
        );
        let planned = series.cells.len() * series.design.repeat as usize;
        let is_unfinished = series.design.until_percent.is_none()
            && count(|entry| entry.outcome != "cut-short") < planned;
        let from = format!("from {}", newest.from.as_ref().unwrap_or(&newest.source));
        let facts = [
            newest.label.as_ref().map(|_| title.clone()),
            Some(from),
            Some(counted(members.len() as u64, "run")),
            is_unfinished.then(|| "unfinished".into()),
            tags_text(&newest.tags),
        ];
        let shown = members.into_iter().take(if is_open { MAX_MEMBERS as usize } else { 0 });
        Ok(Self {
            id: id.into(),
            title: newest.label.clone().unwrap_or(title),
            time: local_second(newest.time),
            has_problem: !problems.is_empty(),
            facts: facts.into_iter().flatten().chain(problems).collect(),
            label: newest.label,
            tags: newest.tags,
            members: Some(shown.map(Self::of_run).collect()),
            ..Self::default()
        })
    }
}

fn members_of(study: &str) -> Filter {
    Filter { study: Some(study.into()), ..Filter::default() }
}

/// One page of what matches, from 1. A study is opened where it or one of its runs is `open`.
pub fn rows(store: &Store, filter: Filter, page: u64, open: Option<&str>) -> Checked<Value> {
    let filter = Filter { kinds: Kinds::All, one_for_each_study: true, ..filter };
    let matching = store.count(&filter)?;
    let pages = matching.div_ceil(ROWS_TO_A_PAGE).max(1);
    let page = page.clamp(1, pages);
    let study_of_open = open.and_then(|id| store.entry(id).ok()?.study);
    let open = study_of_open.as_deref().or(open);
    let row = |entry: Entry| match entry.study.clone() {
        Some(id) => Row::of_study(store, &id, entry, open == Some(&id)),
        None => Ok(Row::of_run(entry)),
    };
    let listed = store.list(&Filter { skip: (page - 1) * ROWS_TO_A_PAGE, ..filter })?;
    let rows: Vec<_> = listed.into_iter().map(row).collect::<Checked<_>>()?;
    let is_empty =
        matching == 0 && store.count(&Filter { kinds: Kinds::All, ..Filter::default() })? == 0;
    Ok(
        json!({"rows": rows, "matching": matching, "page": page, "pages": pages, "is_empty": is_empty}),
    )
}

/// `ids` has commas between.
pub fn selection(store: &Store, ids: &str) -> Checked<Selection> {
    let ids = Vec::from_iter(ids.split(',').map(String::from));
    if ids.len() > MAX_REPORTED {
        return Err(format!("a report here has at most {MAX_REPORTED} runs").into());
    }
    Ok(Selection::of_ids(store, &ids)?)
}

/// What the viewer shows of one stored thing, or of several together.
pub fn view(store: &Store, ids: &str) -> Checked<Value> {
    let selection = selection(store, ids)?;
    let row = match (!ids.contains(',')).then(|| store.identify(ids)).transpose()? {
        Some(Stored::Run(id)) => Some(Row::of_run(store.entry(&id)?)),
        Some(Stored::Study(id)) => {
            let newest = store.list(&Filter { limit: Some(1), ..members_of(&id) })?.pop();
            newest.map(|newest| Row::of_study(store, &id, newest, false)).transpose()?
        }
        None => None,
    };
    let run = selection.runs.first().filter(|_| row.is_some());
    Ok(json!({
        "html": report::html::fragment(&report::view_of(&selection)),
        "row": row,
        "readings": run.map(Reading::of_run),
        "has_trend": run.is_some_and(|run| run.is_complete()),
    }))
}

/// Of the path and settings of the run `like`, or else of all that `filter` matches.
pub fn trend(store: &Store, filter: Filter, like: Option<&str>) -> Checked<Vec<Section>> {
    let like = like.map(|id| store.run(id)).transpose()?;
    let target = like.as_ref().and_then(|run| run.target.url_host().parse().ok());
    let filter = Filter { without_sweeps: true, target: target.or(filter.target), ..filter };
    Ok(report::trend_of(&store.runs(&filter)?, like.as_ref()))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Change {
    ids: Vec<String>,
    label: Option<String>,
    tags: Vec<String>,
    untag: Vec<String>,
}

impl Change {
    pub fn edit(&self, store: &Store) -> Checked<usize> {
        let edit = Edit::new(self.label.as_deref(), &self.tags, &self.untag)?;
        Ok(self.ids.iter().map(|id| store.edit(id, &edit)).sum::<Result<_, _>>()?)
    }

    pub fn delete(&self, store: &Store) -> Checked<usize> {
        Ok(store.delete_named(&self.ids)?)
    }
}
