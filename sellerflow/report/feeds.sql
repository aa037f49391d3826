-- name: waits
SELECT CASE WHEN kind = 'inventory' THEN '' ELSE marketplace END AS marketplace,
       max(finished_at - waiting_since) AS longest
FROM sellerflow.feed_submissions
WHERE account = %(account)s AND state = 'done' AND finished_at > %(since)s
GROUP BY 1

-- name: quota
SELECT floor(extract(epoch FROM submitted_at - %(first_hour)s) / 3600)::integer AS hour,
       count(*) AS feeds, max(in_period) AS busiest
FROM (
    SELECT submitted_at,
           count(*) OVER (ORDER BY submitted_at RANGE (%(period)s - interval '1 microsecond') PRECEDING) AS in_period
    FROM sellerflow.feed_submissions
    WHERE account = %(account)s AND route = 'feed' AND state <> 'unsent'
      AND submitted_at > %(first_hour)s - %(period)s
) sent
WHERE submitted_at >= %(first_hour)s
GROUP BY 1

-- name: deferrals
SELECT marketplace, cause, count(*) AS times
FROM sellerflow.feed_deferrals
WHERE account = %(account)s AND deferred_at > %(since)s
GROUP BY 1, 2
ORDER BY 1, 3 DESC, 2
