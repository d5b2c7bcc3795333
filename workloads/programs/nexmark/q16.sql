-- Channel statistics: the same as q15 for each channel, with the minute of its last bid.
CREATE STREAM result (
  channel VARCHAR, bid_day VARCHAR, bid_minute VARCHAR,
  bids BIGINT, low_bids BIGINT, middle_bids BIGINT, high_bids BIGINT,
  bidders BIGINT, low_bidders BIGINT, middle_bidders BIGINT, high_bidders BIGINT,
  auctions BIGINT, low_auctions BIGINT, middle_auctions BIGINT, high_auctions BIGINT
);
CREATE PUMP q16 STARTED OPTIONS (days '1', middle '10000', high '1000000') AS INSERT INTO result
  SELECT STREAM channel, TIMESTAMP_TO_CHAR('yyyy-MM-dd', TUMBLE_START(ROWTIME, INTERVAL $(days) DAY)),
    TIMESTAMP_TO_CHAR('HH:mm', MAX(ts)),
    COUNT(*), COUNT(*) FILTER (WHERE is_low),
    COUNT(*) FILTER (WHERE is_middle), COUNT(*) FILTER (WHERE is_high),
    COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE is_low),
    COUNT(DISTINCT bidder) FILTER (WHERE is_middle), COUNT(DISTINCT bidder) FILTER (WHERE is_high),
    COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE is_low),
    COUNT(DISTINCT auction) FILTER (WHERE is_middle), COUNT(DISTINCT auction) FILTER (WHERE is_high)
  FROM ranged GROUP BY channel, TUMBLE(ROWTIME, INTERVAL $(days) DAY);
