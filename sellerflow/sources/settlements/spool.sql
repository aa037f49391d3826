-- name: create
-- These statements are SQLite's. Its cache is kept to 512 KiB, because many accounts may be reading at once.
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -512;
CREATE TABLE records (id text PRIMARY KEY, posted_at integer, fingerprint text, content blob);
CREATE TABLE repeats (name text PRIMARY KEY, seen integer)

-- name: add
REPLACE INTO records VALUES (?, ?, ?, ?)

-- name: count_repeat
REPLACE INTO repeats VALUES (?1, coalesce((SELECT seen FROM repeats WHERE name = ?1), 0) + 1)

-- name: repeats
SELECT seen FROM repeats WHERE name = ?

-- name: count
SELECT count(*) FROM records

-- name: newest
SELECT posted_at FROM records ORDER BY posted_at DESC LIMIT 1

-- name: find
SELECT 1 FROM records WHERE id = ?

-- name: batch
SELECT id, fingerprint, content FROM records WHERE id > ? ORDER BY id LIMIT ?
