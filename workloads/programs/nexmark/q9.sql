-- Winning bids: each auction of the day with its highest bid, the earliest if there are several.
CREATE STREAM result (
  id BIGINT, item VARCHAR, description VARCHAR, initial_bid BIGINT, reserve BIGINT, ts TIMESTAMP, expires TIMESTAMP,
  seller BIGINT, category BIGINT, extra VARCHAR,
  auction BIGINT, bidder BIGINT, price BIGINT, bid_ts TIMESTAMP, bid_extra VARCHAR
);
CREATE PUMP q9 STARTED OPTIONS (longest '10', days '1') AS INSERT INTO result
  SELECT STREAM a.*, b.auction, b.bidder, b.price, b.ts, b.extra
  FROM auction OVER (RANGE INTERVAL $(longest) SECOND PRECEDING) AS a
  JOIN bid AS b ON a.id = b.auction AND b.ts <= a.expires
  QUALIFY ROW_NUMBER() OVER (
    PARTITION BY a.id, STEP(ROWTIME BY INTERVAL $(days) DAY) ORDER BY b.price DESC, b.ts, b.extra
  ) = 1;
