-- Pass-through: every bid.
CREATE STREAM result (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP, extra VARCHAR);
CREATE PUMP q0 STARTED AS INSERT INTO result
  SELECT STREAM auction, bidder, price, ts, extra FROM bid;
