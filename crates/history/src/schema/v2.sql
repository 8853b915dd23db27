-- 'run', or 'diagnosis' for a row whose record is a diagnosis.
ALTER TABLE runs ADD kind TEXT NOT NULL DEFAULT 'run';
