-- name: create
CREATE TEMPORARY TABLE staged (
    position integer, marketplace text COLLATE "C", sku text COLLATE "C", as_of timestamptz, given jsonb,
    earliest timestamptz
) ON COMMIT DROP;
CREATE TEMPORARY TABLE incoming (
    marketplace text COLLATE "C", sku text COLLATE "C", as_of timestamptz, given jsonb, store text, stamps jsonb,
    earliest timestamptz
) ON COMMIT DROP;
SET LOCAL work_mem = '128MB'

-- name: copy_staged
COPY staged (marketplace, sku, as_of, given, position, earliest) FROM STDIN
