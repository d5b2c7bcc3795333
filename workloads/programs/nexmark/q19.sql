-- Top ten: the highest bids of the day on each auction.
CREATE STREAM result (
  auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, ts TIMESTAMP, extra VARCHAR, place BIGINT
);
CREATE PUMP q19 STARTED OPTIONS (days '1', kept '10') AS INSERT INTO result
  SELECT STREAM * FROM (
    SELECT STREAM *, ROW_NUMBER() OVER (
      PARTITION BY auction, STEP(ROWTIME BY INTERVAL $(days) DAY) ORDER BY price DESC, extra
    ) AS place
    FROM bid
  )
  WHERE place <= $(kept);
