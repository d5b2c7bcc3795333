-- Hot items: the auctions with the most bids in each hopping window.
CREATE STREAM result (auction BIGINT, bids BIGINT);
CREATE PUMP q5 STARTED OPTIONS (hop '2', size '10') AS INSERT INTO result
  SELECT STREAM auction, COUNT(*) FROM bid
  GROUP BY auction, HOP(ROWTIME, INTERVAL $(hop) SECOND, INTERVAL $(size) SECOND)
  QUALIFY RANK() OVER (PARTITION BY ROWTIME ORDER BY COUNT(*) DESC) = 1;
