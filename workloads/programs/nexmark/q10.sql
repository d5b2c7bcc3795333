-- Log to a file: every bid, with its day and minute.
CREATE STREAM result (
  auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP, extra VARCHAR, bid_day VARCHAR, bid_minute VARCHAR
);
CREATE PUMP q10 STARTED OPTIONS (day_pattern 'yyyy-MM-dd', minute_pattern 'HH:mm') AS INSERT INTO result
  SELECT STREAM auction, bidder, price, ts, extra,
    TIMESTAMP_TO_CHAR($(day_pattern), ts), TIMESTAMP_TO_CHAR($(minute_pattern), ts)
  FROM bid;
