-- A row of `runs` may now be of kind 'mesh'. Until it ends, each of its parts is a list of
-- [place, pair] that replace those of its record.
ALTER TABLE watch_parts RENAME TO parts;

-- For a listing: the server that ran a test with --from, a mesh's number of hosts, and whether a
-- check failed.
ALTER TABLE runs ADD relay TEXT;
ALTER TABLE runs ADD hosts INTEGER;
ALTER TABLE runs ADD check_failed INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET
    relay = replace(json_extract(json, '$.plan.from'), 'iperf3://', ''),
    check_failed = EXISTS (SELECT 1 FROM json_each(json, '$.checks') WHERE NOT value ->> 'passed')
FROM records
WHERE records.run = runs.run AND json_valid(json)
    AND (instr(json, '"from":"') OR instr(json, '"passed":false'));
