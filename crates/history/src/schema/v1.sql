-- The record: one run's JSON. The other tables index it and say where it came from.
CREATE TABLE records (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    json TEXT NOT NULL
);

-- Kept apart from the records, so that a listing reads few pages.
CREATE TABLE runs (
    run INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    time_ns INTEGER NOT NULL,
    role TEXT NOT NULL,
    source TEXT NOT NULL,
    target TEXT NOT NULL,
    scheme TEXT NOT NULL,
    host TEXT NOT NULL,
    port INTEGER NOT NULL,
    file TEXT NOT NULL,
    address TEXT NOT NULL,
    label TEXT,
    tags TEXT NOT NULL,
    transport TEXT NOT NULL,
    outcome TEXT NOT NULL,
    up_bits_per_second REAL,
    down_bits_per_second REAL,
    -- The format it was imported from; NULL if it was measured with this history.
    imported TEXT,
    study TEXT REFERENCES studies,
    cell INTEGER
);
CREATE INDEX runs_by_study ON runs (study) WHERE study IS NOT NULL;
CREATE INDEX runs_by_time ON runs (time_ns);

CREATE TABLE tags (
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (run, name)
) WITHOUT ROWID;
CREATE INDEX tags_by_value ON tags (name, value);

-- Runs that may be compared: one path, direction and setup. An unknown part is ''.
CREATE TABLE pools (
    pool INTEGER PRIMARY KEY,
    address TEXT NOT NULL,
    role TEXT NOT NULL,
    source TEXT NOT NULL,
    interface TEXT NOT NULL,
    network TEXT NOT NULL,
    gateway TEXT NOT NULL,
    direction TEXT NOT NULL,
    scheme TEXT NOT NULL,
    port INTEGER NOT NULL,
    settings TEXT NOT NULL,
    UNIQUE (address, role, source, interface, network, gateway, direction, scheme, port, settings)
);

-- The names by which a pool's server was reached.
CREATE TABLE pool_hosts (
    host TEXT NOT NULL,
    pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE,
    PRIMARY KEY (pool, host)
) WITHOUT ROWID;

-- One direction of a complete run.
CREATE TABLE rates (
    pool INTEGER NOT NULL REFERENCES pools,
    time_ns INTEGER NOT NULL,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    bits_per_second REAL NOT NULL,
    seconds REAL NOT NULL,
    PRIMARY KEY (pool, time_ns, run)
) WITHOUT ROWID;
CREATE INDEX rates_by_run ON rates (run);

-- A study's Series, without its runs and summaries.
CREATE TABLE studies (
    id TEXT NOT NULL PRIMARY KEY,
    time_ns INTEGER NOT NULL,
    json TEXT NOT NULL
);
