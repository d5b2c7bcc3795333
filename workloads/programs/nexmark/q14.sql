-- Calculation: the bids in a range of euros, with their time of day and the count of a letter.
CREATE STREAM result (
  auction BIGINT, bidder BIGINT, price DECIMAL(15, 3), time_of_day VARCHAR, ts TIMESTAMP, extra VARCHAR, letters BIGINT
);
CREATE PUMP q14 STARTED OPTIONS (
  rate '0.908', low '1000000', high '50000000', letter 'c', night_ends '6', day_starts '8', day_ends '18',
  night_starts '20'
) AS INSERT INTO result
  SELECT STREAM auction, bidder, euros,
    CASE WHEN bid_hour BETWEEN $(day_starts) AND $(day_ends) THEN 'dayTime'
         WHEN bid_hour <= $(night_ends) OR bid_hour >= $(night_starts) THEN 'nightTime'
         ELSE 'otherTime' END,
    ts, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, $(letter), ''))
  FROM (SELECT STREAM *, $(rate AS DECIMAL(6, 3)) * price AS euros, EXTRACT(HOUR FROM ts) AS bid_hour FROM bid)
  WHERE euros > $(low) AND euros < $(high);
