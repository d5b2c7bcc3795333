-- Selection: the bids on every so many auctions.
CREATE STREAM result (auction BIGINT, price BIGINT);
CREATE PUMP q2 STARTED OPTIONS (every '123') AS INSERT INTO result
  SELECT STREAM auction, price FROM bid WHERE MOD(auction, $(every AS BIGINT)) = 0;
