//! The history of a path: complete runs, pooled by path and setup.

use super::{Store, read::parse_record, timestamp};
use crate::{Error, NetworkPath, Setup, error::StoreError, filter::nanoseconds, path::host_key};
use jiff::Timestamp;
use model::{Direction, Metric, Run, Target};
use rusqlite::{Connection, OptionalExtension, Row, params, params_from_iter, types::Value};
use std::net::IpAddr;

const IDENTITY: &str =
    "address, role, source, interface, network, gateway, direction, scheme, port, settings";

/// Reading a pool's runs stops after this much JSON, so that day-long runs cannot make it slow.
const MAX_RECORD_BYTES: usize = 8 << 20;

/// The runs that this host made on one path with one setup.
#[derive(Debug, Clone, PartialEq)]
pub struct Pool {
    key: i64,
    pub path: NetworkPath,
    pub setup: Setup,
    pub runs: u32,
    pub newest: Timestamp,
}

/// The values of the [`IDENTITY`] columns.
fn identity(run: &Run, direction: Direction) -> Result<[Value; 10], StoreError> {
    let (path, setup) = (NetworkPath::of(run, direction), Setup::of(run));
    Ok([
        path.address.into(),
        run.role.name().to_owned().into(),
        path.source.into(),
        path.interface.unwrap_or_default().into(),
        path.network.unwrap_or_default().into(),
        path.gateway.unwrap_or_default().into(),
        direction.name().to_owned().into(),
        setup.scheme.name().to_owned().into(),
        setup.port.into(),
        serde_json::to_string(&setup.settings)?.into(),
    ])
}

fn find(connection: &Connection, identity: &[Value]) -> Result<Option<i64>, StoreError> {
    let sql = format!("SELECT pool FROM pools WHERE ({IDENTITY}) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    let mut statement = connection.prepare_cached(&sql)?;
    Ok(statement.query_row(params_from_iter(identity), |row| row.get(0)).optional()?)
}

/// Of a request/response run, the requests that were answered.
fn rate_and_time(run: &Run, direction: Direction) -> Option<[f64; 2]> {
    if !run.plan.has_transactions() {
        return run.flow(direction).map(|flow| [flow.total.bits_per_second, flow.total.seconds]);
    }
    let all = run.transactions.as_ref().filter(|_| direction == Direction::Up)?;
    Some([8.0 * f64::from(run.plan.transaction_bytes()[0]) * all.per_second, all.seconds])
}

pub(super) fn add(connection: &Connection, key: i64, run: &Run) -> Result<(), StoreError> {
    for direction in Direction::ALL {
        let Some([bits_per_second, seconds]) = rate_and_time(run, direction) else { continue };
        let identity = identity(run, direction)?;
        let pool = match find(connection, &identity)? {
            Some(pool) => pool,
            None => connection
                .prepare(&format!(
                    "INSERT INTO pools ({IDENTITY}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                ))?
                .insert(params_from_iter(&identity))?,
        };
        connection
            .prepare_cached("INSERT OR IGNORE INTO pool_hosts (host, pool) VALUES (?, ?)")?
            .execute(params![host_key(&run.target.host), pool])?;
        connection
            .prepare_cached(
                "INSERT INTO rates (pool, time_ns, run, bits_per_second, seconds, latency_seconds,
                     transactions_per_second)
                 VALUES (?, ?, ?, ?, ?, ?, ?)",
            )?
            .execute(params![
                pool,
                nanoseconds(run.time),
                key,
                bits_per_second,
                seconds,
                Metric::Latency.of(run, direction),
                Metric::Transactions.of(run, direction),
            ])?;
    }
    Ok(())
}

pub(super) fn remove_empty(connection: &Connection) -> Result<(), StoreError> {
    let sql = "DELETE FROM pools WHERE NOT EXISTS (SELECT 1 FROM rates WHERE pool = pools.pool)";
    Ok(connection.execute_batch(sql)?)
}

fn pool(row: &Row, target: &Target) -> Result<Pool, StoreError> {
    let known = |name: &str| row.get(name).map(|text: String| Some(text).filter(|t| !t.is_empty()));
    let up = row.get::<_, String>("direction")? == Direction::Up.name();
    Ok(Pool {
        key: row.get("pool")?,
        path: NetworkPath {
            source: row.get("source")?,
            interface: known("interface")?,
            network: known("network")?,
            gateway: known("gateway")?,
            address: row.get("address")?,
            direction: if up { Direction::Up } else { Direction::Down },
        },
        setup: Setup {
            scheme: target.scheme,
            port: row.get("port")?,
            settings: serde_json::from_str(&row.get::<_, String>("settings")?)?,
        },
        runs: row.get("runs")?,
        newest: timestamp(row.get("newest")?),
    })
}

impl Store {
    /// The figures, newest first, of up to `limit` earlier runs in the pool of `run`.
    /// Short runs are slower than long ones, so only runs of about its time or size count.
    pub fn earlier_figures(
        &self,
        run: &Run,
        direction: Direction,
        metric: Metric,
        limit: u32,
    ) -> Result<Vec<f64>, Error> {
        let column = match metric {
            Metric::Rate => "bits_per_second",
            Metric::Latency => "latency_seconds",
            Metric::Transactions => "transactions_per_second",
            Metric::Loss | Metric::Retransmits => return Ok(Vec::new()),
        };
        let Some([rate, seconds]) = rate_and_time(run, direction) else { return Ok(Vec::new()) };
        let bits = rate * seconds;
        self.read(|connection| {
            let pool = find(connection, &identity(run, direction)?)?;
            let mut statement = connection.prepare(&format!(
                "SELECT {column} FROM rates WHERE pool = ?1 AND time_ns < ?2 AND {column} NOT NULL
                 AND (seconds BETWEEN ?3 / 2 AND ?3 * 2
                      OR seconds * bits_per_second BETWEEN ?4 / 2 AND ?4 * 2)
                 ORDER BY time_ns DESC LIMIT ?5",
            ))?;
            let values = params![pool, nanoseconds(run.time), seconds, bits, limit];
            Ok(statement.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    /// The pools of client runs over `target`'s protocol, to its host name or to one of
    /// `addresses`, from any path. The most recently used comes first.
    pub fn pools(&self, target: &Target, addresses: &[IpAddr]) -> Result<Vec<Pool>, Error> {
        let addresses: Vec<_> = addresses.iter().map(IpAddr::to_canonical).collect();
        self.read(|connection| {
            let mut statement = connection.prepare(
                "SELECT *, (SELECT count(*) FROM rates WHERE pool = pools.pool) AS runs,
                        (SELECT max(time_ns) FROM rates WHERE pool = pools.pool) AS newest
                 FROM pools WHERE role = 'client' AND scheme = ? AND newest IS NOT NULL
                 AND (address IN (SELECT value FROM json_each(?))
                      OR pool IN (SELECT pool FROM pool_hosts WHERE host = ?))
                 ORDER BY newest DESC",
            )?;
            let addresses = serde_json::to_string(&addresses)?;
            let values = params![target.scheme.name(), addresses, host_key(&target.host)];
            statement.query_and_then(values, |row| pool(row, target))?.collect()
        })
    }

    /// The newest runs of `pool`, up to `limit`, newest first.
    pub fn pool_runs(&self, pool: &Pool, limit: u32) -> Result<Vec<Run>, Error> {
        self.read(|connection| {
            let mut statement = connection.prepare(
                "SELECT id, json FROM rates JOIN runs USING (run) JOIN records USING (run)
                 WHERE pool = ? ORDER BY rates.time_ns DESC LIMIT ?",
            )?;
            let (mut runs, mut bytes) = (Vec::new(), 0);
            for row in statement.query_map(params![pool.key, limit], |row| row.try_into())? {
                let (id, json): (String, String) = row?;
                runs.push(parse_record(&id, &json)?);
                bytes += json.len();
                if bytes > MAX_RECORD_BYTES && runs.len() >= 10 {
                    break;
                }
            }
            Ok(runs)
        })
    }
}
