-- Last bid: each bidder's last bid of the day on each auction.
CREATE STREAM result (
  auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, ts TIMESTAMP, extra VARCHAR
);
CREATE PUMP q18 STARTED OPTIONS (days '1', kept '1') AS INSERT INTO result
  SELECT STREAM * FROM bid
  QUALIFY ROW_NUMBER() OVER (
    PARTITION BY bidder, auction, STEP(ROWTIME BY INTERVAL $(days) DAY) ORDER BY ts DESC, extra
  ) <= $(kept);
