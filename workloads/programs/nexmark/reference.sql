-- What each query must give, as views for a batch engine: DuckDB in the benchmark, and SQLite in the tests.
-- Times are epoch milliseconds, and `/` divides integers to an integer.

CREATE VIEW valid AS
  SELECT a.*, b.auction, b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra
  FROM auction a JOIN bid b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires;
CREATE VIEW winning AS
  SELECT id, seller, category, max(price) AS price, max(bid_ts) AS last_bid FROM valid GROUP BY id, seller, category;
CREATE VIEW ranged AS
  SELECT *, strftime(epoch_ms(ts), '%Y-%m-%d') AS bid_day,
    CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END AS band
  FROM bid;

CREATE VIEW q0 AS SELECT auction, bidder, price, epoch_ms(ts), extra FROM bid;
CREATE VIEW q1 AS SELECT auction, bidder, 0.908 * price, epoch_ms(ts), extra FROM bid;
CREATE VIEW q2 AS SELECT auction, price FROM bid WHERE auction % 123 = 0;
CREATE VIEW q3 AS
  SELECT name, city, state, a.id FROM auction a JOIN person p ON seller = p.id
  WHERE category = 10 AND state IN ('or', 'id', 'ca');
CREATE VIEW q4 AS SELECT category, CAST(sum(price) / count(*) AS BIGINT) FROM winning GROUP BY category;
CREATE VIEW q5 AS
  WITH hops (back) AS (VALUES (0), (1), (2), (3), (4)),
  counts AS (SELECT auction, ts / 2000 - back AS hop, count(*) AS bids FROM bid, hops GROUP BY 1, 2)
  SELECT auction, bids FROM counts JOIN (SELECT hop, max(bids) AS bids FROM counts GROUP BY hop) USING (hop, bids);
CREATE VIEW q6 AS
  SELECT seller, CAST(sum(price) OVER ten / count(*) OVER ten AS BIGINT) FROM winning
  WINDOW ten AS (PARTITION BY seller ORDER BY last_bid, id ROWS 9 PRECEDING);
CREATE VIEW q7 AS
  SELECT auction, bidder, price, epoch_ms(ts), extra
  FROM bid JOIN (SELECT ts / 10000 AS tile, max(price) AS top FROM bid GROUP BY 1) ON price = top AND ts / 10000 = tile;
CREATE VIEW q8 AS
  SELECT DISTINCT p.id, name, epoch_ms(p.ts / 10000 * 10000)
  FROM person p JOIN auction a ON p.id = seller AND p.ts / 10000 = a.ts / 10000;
CREATE VIEW q9 AS
  SELECT id, item, description, initial_bid, reserve, epoch_ms(ts), epoch_ms(expires), seller, category, extra,
    auction, bidder, price, epoch_ms(bid_ts), bid_extra
  FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY price DESC, bid_ts, bid_extra) AS place FROM valid)
  WHERE place = 1;
CREATE VIEW q10 AS
  SELECT auction, bidder, price, epoch_ms(ts), extra, bid_day, strftime(epoch_ms(ts), '%H:%M') FROM ranged;
CREATE VIEW q11 AS
  WITH gaps AS (SELECT bidder, ts, ts - lag(ts) OVER (PARTITION BY bidder ORDER BY ts) AS gap FROM bid),
  sessions AS (SELECT *, count(*) FILTER (WHERE gap >= 10000) OVER (PARTITION BY bidder ORDER BY ts) AS nth FROM gaps)
  SELECT bidder, count(*), epoch_ms(min(ts)), epoch_ms(max(ts) + 10000) FROM sessions GROUP BY bidder, nth;
CREATE VIEW q13 AS SELECT auction, bidder, price, epoch_ms(bid.ts), label FROM bid JOIN side ON auction % 10000 = id;
CREATE VIEW q14 AS
  SELECT auction, bidder, 0.908 * price,
    CASE WHEN ts / 3600000 % 24 BETWEEN 8 AND 18 THEN 'dayTime'
         WHEN ts / 3600000 % 24 NOT BETWEEN 7 AND 19 THEN 'nightTime' ELSE 'otherTime' END,
    epoch_ms(ts), extra, length(extra) - length(replace(extra, 'c', ''))
  FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;
CREATE VIEW q15 AS
  SELECT bid_day,
    count(*), count(*) FILTER (WHERE band = 1), count(*) FILTER (WHERE band = 2), count(*) FILTER (WHERE band = 3),
    count(DISTINCT bidder), count(DISTINCT bidder) FILTER (WHERE band = 1),
    count(DISTINCT bidder) FILTER (WHERE band = 2), count(DISTINCT bidder) FILTER (WHERE band = 3),
    count(DISTINCT auction), count(DISTINCT auction) FILTER (WHERE band = 1),
    count(DISTINCT auction) FILTER (WHERE band = 2), count(DISTINCT auction) FILTER (WHERE band = 3)
  FROM ranged GROUP BY bid_day;
CREATE VIEW q16 AS
  SELECT channel, bid_day, strftime(epoch_ms(max(ts)), '%H:%M'),
    count(*), count(*) FILTER (WHERE band = 1), count(*) FILTER (WHERE band = 2), count(*) FILTER (WHERE band = 3),
    count(DISTINCT bidder), count(DISTINCT bidder) FILTER (WHERE band = 1),
    count(DISTINCT bidder) FILTER (WHERE band = 2), count(DISTINCT bidder) FILTER (WHERE band = 3),
    count(DISTINCT auction), count(DISTINCT auction) FILTER (WHERE band = 1),
    count(DISTINCT auction) FILTER (WHERE band = 2), count(DISTINCT auction) FILTER (WHERE band = 3)
  FROM ranged GROUP BY channel, bid_day;
CREATE VIEW q17 AS
  SELECT auction, bid_day,
    count(*), count(*) FILTER (WHERE band = 1), count(*) FILTER (WHERE band = 2), count(*) FILTER (WHERE band = 3),
    min(price), max(price), CAST(sum(price) / count(*) AS BIGINT), CAST(sum(price) AS BIGINT)
  FROM ranged GROUP BY auction, bid_day;
CREATE VIEW q18 AS
  SELECT auction, bidder, price, channel, url, epoch_ms(ts), extra
  FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY ts DESC, extra) AS place FROM bid)
  WHERE place = 1;
CREATE VIEW q19 AS
  SELECT auction, bidder, price, channel, url, epoch_ms(ts), extra, place
  FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, extra) AS place FROM bid)
  WHERE place <= 10;
CREATE VIEW q20 AS
  SELECT auction, bidder, price, channel, url, epoch_ms(b.ts), b.extra,
    item, description, initial_bid, reserve, epoch_ms(a.ts), epoch_ms(expires), seller, category, a.extra
  FROM bid b JOIN auction a ON auction = id WHERE category = 10;
CREATE VIEW q21 AS
  SELECT auction, bidder, price, channel,
    CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE split_part(split_part(url, '&channel_id=', 2), '&', 1) END
  FROM bid WHERE lower(channel) IN ('apple', 'google', 'facebook', 'baidu') OR url LIKE '%&channel_id=%';
CREATE VIEW q22 AS
  SELECT auction, bidder, price, channel, split_part(url, '/', 4), split_part(url, '/', 5), split_part(url, '/', 6)
  FROM bid;
