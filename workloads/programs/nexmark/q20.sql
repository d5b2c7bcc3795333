-- Expanded bids: the bids on the auctions of one category, each with its auction.
CREATE STREAM result (
  auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, bid_ts TIMESTAMP, bid_extra VARCHAR,
  item VARCHAR, description VARCHAR, initial_bid BIGINT, reserve BIGINT, ts TIMESTAMP, expires TIMESTAMP,
  seller BIGINT, category BIGINT, extra VARCHAR
);
CREATE PUMP q20 STARTED OPTIONS (category '10') AS INSERT INTO result
  SELECT STREAM b.*, a.item, a.description, a.initial_bid, a.reserve, a.ts, a.expires, a.seller, a.category, a.extra
  FROM bid OVER ever AS b
  JOIN (SELECT STREAM * FROM auction WHERE category = $(category)) OVER ever AS a ON b.auction = a.id
  WINDOW ever AS (RANGE UNBOUNDED PRECEDING);
