//! The file's format and how an older one is brought up to date.
//!
//! A released step is never edited: a change of format is a new step at the end of [`STEPS`].

use crate::error::StoreError;
use rusqlite::{Connection, Transaction, TransactionBehavior};

/// Step `n` turns format `n` into format `n + 1`; format 0 is an empty file.
pub(crate) const STEPS: &[&str] = &[
    include_str!("v1.sql"),
    include_str!("v2.sql"),
    include_str!("v3.sql"),
    include_str!("v4.sql"),
];

/// "gdpt", in the header field that SQLite keeps for telling applications' files apart.
const APPLICATION_ID: i64 = 0x6764_7074;

/// Applies the missing steps, all or none. Writes nothing to a file that is current, newer or
/// not ours.
pub(crate) fn migrate(connection: &Connection, steps: &[&str]) -> Result<(), StoreError> {
    if missing(connection, steps)?.is_empty() {
        return Ok(());
    }
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    // Another process may have migrated while this one waited for the lock.
    for step in missing(&transaction, steps)? {
        transaction.execute_batch(step)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", steps.len() as i64)?;
    Ok(transaction.commit()?)
}

fn missing<'a>(connection: &Connection, steps: &'a [&'a str]) -> Result<&'a [&'a str], StoreError> {
    let (found, application, tables): (i64, i64, i64) = connection.query_row(
        "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_user_version, pragma_application_id",
        [],
        |row| row.try_into(),
    )?;
    let known = steps.len() as i64;
    match (application, found) {
        (APPLICATION_ID | 0, _) if found > known => Err(StoreError::Newer { found, known }),
        (APPLICATION_ID, 1..) => Ok(&steps[found as usize..]),
        (0, 0) if tables == 0 => Ok(steps),
        _ => Err(StoreError::Foreign),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE t (a); INSERT INTO t VALUES (7);";
    const SECOND: &str = "ALTER TABLE t ADD b; UPDATE t SET b = a * 2;";

    fn number(connection: &Connection, sql: &str) -> i64 {
        connection.query_row(sql, [], |row| row.get(0)).unwrap()
    }

    fn at_first_format() -> Connection {
        let connection = Connection::open_in_memory().unwrap();
        migrate(&connection, &[FIRST]).unwrap();
        connection
    }

    #[test]
    fn only_the_missing_steps_run_and_data_survives() {
        let connection = at_first_format();
        migrate(&connection, &[FIRST, SECOND]).unwrap();
        migrate(&connection, &[FIRST, SECOND]).unwrap();
        assert_eq!(number(&connection, "SELECT sum(b) FROM t"), 14);
        assert_eq!(number(&connection, "PRAGMA user_version"), 2);
    }

    #[test]
    fn a_failing_step_undoes_the_steps_before_it() {
        let connection = at_first_format();
        assert!(migrate(&connection, &[FIRST, SECOND, "DROP TABLE absent"]).is_err());
        assert_eq!(number(&connection, "PRAGMA user_version"), 1);
        assert_eq!(number(&connection, "SELECT count(*) FROM pragma_table_info('t')"), 1);
    }

    #[test]
    fn newer_and_foreign_files_are_told_apart() {
        let connection = at_first_format();
        assert!(matches!(migrate(&connection, &[]), Err(StoreError::Newer { found: 1, known: 0 })));
        let foreign = Connection::open_in_memory().unwrap();
        foreign.execute_batch(FIRST).unwrap();
        assert!(matches!(migrate(&foreign, STEPS), Err(StoreError::Foreign)));
    }
}
