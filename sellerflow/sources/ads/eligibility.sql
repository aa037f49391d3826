-- name: has_rows
SELECT FROM {table} WHERE profile_id = %(profile_id)s AND ad_product = %(product)s LIMIT 1

-- name: record_refusal
-- tracked_from moves up, so that days on which the seller could not advertise are never reported as lost.
UPDATE sellerflow.sources
SET refused_at = %(now)s, last_error = %(error)s, last_error_at = %(now)s,
    tracked_from = greatest(tracked_from, %(tracked_from)s)
WHERE id = %(source_id)s

-- name: drop_disproved_refusal
-- tracked_from moves back, so that days which left Amazon's retention during the refusal are reported as lost.
UPDATE sellerflow.sources s
SET refused_at = NULL, tracked_from = least(tracked_from, (first_seen_at AT TIME ZONE %(zone)s)::date)
WHERE s.id = %(source_id)s AND s.refused_at IS NOT NULL AND EXISTS (
    SELECT FROM {table}
    WHERE profile_id = %(profile_id)s AND ad_product = %(product)s AND date < (s.refused_at AT TIME ZONE %(zone)s)::date
)

-- name: drop_unconfirmed_refusals
UPDATE sellerflow.sources SET refused_at = NULL
WHERE kind = 'ads' AND owner = %(profile_id)s AND report = %(report)s AND refused_at < %(before)s
  AND (%(first_load)s OR last_good_at IS NOT NULL)
