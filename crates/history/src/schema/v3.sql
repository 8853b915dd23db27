-- The median round trip under load. A request/response run has one row, up, for its transactions.
ALTER TABLE rates ADD latency_seconds REAL;
ALTER TABLE rates ADD transactions_per_second REAL;
UPDATE rates SET latency_seconds = (
    SELECT json_extract(json, '$.' || direction || '.latency.loaded.median_seconds')
    FROM records, pools
    WHERE records.run = rates.run AND pools.pool = rates.pool AND json_valid(json)
);

-- For a listing. The workload is 'rr' or 'crr', and NULL for a transfer.
ALTER TABLE runs ADD workload TEXT;
ALTER TABLE runs ADD transactions_per_second REAL;

-- A row of `runs` may now be of kind 'watch'. Its record is the watch's latest state, and each of
-- its parts is {events, timeline}: what had been added since the part before. A sample is
-- [path, [start, end, probes, lost], [median_seconds, max_seconds, up and down bits_per_second]].
CREATE TABLE watch_parts (
    part INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    json TEXT NOT NULL
);
CREATE INDEX watch_parts_by_run ON watch_parts (run);
