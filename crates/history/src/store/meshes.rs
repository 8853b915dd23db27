//! Meshes. Each is listed, filtered and deleted like a run, under its hub or first host, and grows
//! by small parts while it runs.

use super::{
    Store,
    documents::{key_of, record_and_parts},
    write::{Origin, Record, insert_record},
};
use crate::{Error, Filter, Kinds, error::StoreError};
use model::{
    Request, Role, Run,
    mesh::{Mesh, Pair},
};
use rusqlite::{Connection, params};

const KIND: &str = "mesh";

fn insert(connection: &Connection, mesh: &Mesh, origin: Origin) -> Result<bool, StoreError> {
    let host = mesh.hub.iter().chain(&mesh.hosts).next().and_then(|name| name.rsplit('@').next());
    let target = host.and_then(|host| host.parse().ok()).unwrap_or_default();
    let head = Run::new(
        mesh.id.clone(),
        mesh.time,
        Role::Client,
        mesh.source.clone(),
        &Request { target, ..mesh.request() },
    );
    let typical = mesh.typical.filter(|_| mesh.judged_metric() == model::Metric::Rate);
    let record = Record {
        kind: KIND,
        json: serde_json::to_string(mesh)?,
        complete: !mesh.cut_short && mesh.error.is_none(),
        cut_short: mesh.cut_short,
        rates: [mesh.total_bits_per_second.or(typical), None],
        hosts: Some(mesh.hosts.len() as u32),
        check_failed: !mesh.checks_passed(),
    };
    Ok(insert_record(connection, &head, record, origin)?.is_some())
}

impl Store {
    /// Keeps a whole mesh, in place of what was stored of it.
    pub fn save_mesh(&self, mesh: &Mesh) -> Result<(), Error> {
        self.write(|connection| {
            connection.execute("DELETE FROM runs WHERE id = ? AND kind = ?", [&mesh.id, KIND])?;
            insert(connection, mesh, Origin::Test).map(drop)
        })
    }

    /// Adds the pairs at these places to a mesh that was saved before.
    pub fn save_pairs(&self, mesh: &Mesh, changed: &[usize]) -> Result<(), Error> {
        let part = Vec::from_iter(changed.iter().map(|place| (place, &mesh.pairs[*place])));
        self.write(|connection| {
            let Some(key) = key_of(connection, &mesh.id, KIND)? else {
                return insert(connection, mesh, Origin::Test).map(drop);
            };
            connection.execute(
                "INSERT INTO parts (run, json) VALUES (?, ?)",
                params![key, serde_json::to_string(&part)?],
            )?;
            Ok(())
        })
    }

    /// False if its id is stored already.
    pub fn import_mesh(&self, mesh: &Mesh) -> Result<bool, Error> {
        self.write(|connection| insert(connection, mesh, Origin::Import("goodput")))
    }

    /// The mesh with this whole id. The suspects of one that is cut short are left to the caller.
    pub fn mesh(&self, id: &str) -> Result<Option<Mesh>, Error> {
        self.read(|connection| {
            let rows = record_and_parts(connection, id, KIND)?;
            let Some((head, parts)) = rows.split_first() else { return Ok(None) };
            let damaged = |error| StoreError::Record(id.into(), error);
            let mut mesh: Mesh = serde_json::from_str(head).map_err(damaged)?;
            for part in parts {
                for (place, pair) in
                    serde_json::from_str::<Vec<(usize, Pair)>>(part).map_err(damaged)?
                {
                    mesh.pairs
                        .get_mut(place)
                        .into_iter()
                        .for_each(|stored| stored.clone_from(&pair));
                }
            }
            Ok(Some(mesh))
        })
    }

    /// The mesh that a user named: by its id, the start of its id, or `last` for the newest mesh.
    pub fn named_mesh(&self, typed: &str) -> Result<Mesh, Error> {
        let found = match typed.trim() {
            "last" => self.meshes(&Filter { limit: Some(1), ..Filter::default() })?.pop(),
            _ => match self.resolve(typed) {
                Err(Error::NotFound { .. }) => None,
                id => self.mesh(&id?)?,
            },
        };
        found.ok_or(Error::NotFound {
            kind: KIND,
            id: model::text::printable(typed, 64),
            listed_by: "list",
        })
    }

    /// The matching meshes, oldest first.
    pub fn meshes(&self, filter: &Filter) -> Result<Vec<Mesh>, Error> {
        let ids = self.ids(&Filter { kinds: Kinds::Meshes, ..filter.clone() })?;
        ids.iter().filter_map(|id| self.mesh(id).transpose()).collect()
    }
}
