-- Currency conversion: every bid, in euros.
CREATE STREAM result (auction BIGINT, bidder BIGINT, price DECIMAL(15, 3), ts TIMESTAMP, extra VARCHAR);
CREATE PUMP q1 STARTED OPTIONS (rate '0.908') AS INSERT INTO result
  SELECT STREAM auction, bidder, $(rate AS DECIMAL(6, 3)) * price, ts, extra FROM bid;
