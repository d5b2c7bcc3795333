-- Channel statistics: the same as q15 for each channel, with the minute of its last bid.
-- A stream has no COUNT(DISTINCT), so there is first a row for each bidder, and one for each auction.
CREATE STREAM result (
  channel VARCHAR, bid_day VARCHAR, bid_minute VARCHAR,
  bids BIGINT, low_bids BIGINT, middle_bids BIGINT, high_bids BIGINT,
  bidders BIGINT, low_bidders BIGINT, middle_bidders BIGINT, high_bidders BIGINT,
  auctions BIGINT, low_auctions BIGINT, middle_auctions BIGINT, high_auctions BIGINT
);
CREATE PUMP q16 STARTED OPTIONS (middle '10000', high '1000000') AS INSERT INTO result
  SELECT STREAM channel, TIMESTAMP_TO_CHAR('yyyy-MM-dd', since), TIMESTAMP_TO_CHAR('HH:mm', MAX(latest)),
    SUM(bids) FILTER (WHERE of_bidder), SUM(low) FILTER (WHERE of_bidder),
    SUM(middle) FILTER (WHERE of_bidder), SUM(high) FILTER (WHERE of_bidder),
    COUNT(*) FILTER (WHERE of_bidder), COUNT(*) FILTER (WHERE of_bidder AND low > 0),
    COUNT(*) FILTER (WHERE of_bidder AND middle > 0), COUNT(*) FILTER (WHERE of_bidder AND high > 0),
    COUNT(*) FILTER (WHERE NOT of_bidder), COUNT(*) FILTER (WHERE NOT of_bidder AND low > 0),
    COUNT(*) FILTER (WHERE NOT of_bidder AND middle > 0), COUNT(*) FILTER (WHERE NOT of_bidder AND high > 0)
  FROM (
    SELECT STREAM TRUE AS of_bidder, channel, since, MAX(ts) AS latest,
      COUNT(*) AS bids, COUNT(*) FILTER (WHERE is_low) AS low,
      COUNT(*) FILTER (WHERE is_middle) AS middle, COUNT(*) FILTER (WHERE is_high) AS high
    FROM ranged GROUP BY channel, since, bidder
    UNION ALL
    SELECT STREAM FALSE, channel, since, MAX(ts), COUNT(*), COUNT(*) FILTER (WHERE is_low),
      COUNT(*) FILTER (WHERE is_middle), COUNT(*) FILTER (WHERE is_high)
    FROM ranged GROUP BY channel, since, auction
  )
  GROUP BY channel, since, ROWTIME;
