-- Highest bid: the highest bids of each tumbling window.
CREATE STREAM result (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP, extra VARCHAR);
CREATE PUMP q7 STARTED OPTIONS (size '10') AS INSERT INTO result
  SELECT STREAM auction, bidder, price, ts, extra FROM bid
  QUALIFY RANK() OVER (PARTITION BY STEP(ROWTIME BY INTERVAL $(size) SECOND) ORDER BY price DESC) = 1;
