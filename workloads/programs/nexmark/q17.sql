-- Auction statistics: each auction's bids and prices on each day.
CREATE STREAM result (
  auction BIGINT, bid_day VARCHAR, bids BIGINT, low_bids BIGINT, middle_bids BIGINT, high_bids BIGINT,
  lowest BIGINT, highest BIGINT, mean BIGINT, total BIGINT
);
CREATE PUMP q17 STARTED OPTIONS (middle '10000', high '1000000') AS INSERT INTO result
  SELECT STREAM auction, TIMESTAMP_TO_CHAR('yyyy-MM-dd', since), COUNT(*), COUNT(*) FILTER (WHERE is_low),
    COUNT(*) FILTER (WHERE is_middle), COUNT(*) FILTER (WHERE is_high), MIN(price), MAX(price), AVG(price), SUM(price)
  FROM ranged GROUP BY auction, since;
