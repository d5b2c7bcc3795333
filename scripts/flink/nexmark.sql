-- Nexmark in Flink SQL. Each query is run after the part before the first. ${folder} holds the events.
SET table.local-time-zone = UTC;
CREATE TABLE person (
  id BIGINT, name STRING, email STRING, credit_card STRING, city STRING, state STRING, millis BIGINT, extra STRING,
  ts AS CAST(TO_TIMESTAMP_LTZ(millis, 3) AS TIMESTAMP(3)), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND
) WITH ('connector' = 'filesystem', 'path' = '${folder}/person', 'format' = 'csv');
CREATE TABLE auction (
  id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT, millis BIGINT, expires BIGINT,
  seller BIGINT, category BIGINT, extra STRING,
  ts AS CAST(TO_TIMESTAMP_LTZ(millis, 3) AS TIMESTAMP(3)), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND
) WITH ('connector' = 'filesystem', 'path' = '${folder}/auction', 'format' = 'csv');
CREATE TABLE bid (
  auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, millis BIGINT, extra STRING,
  ts AS CAST(TO_TIMESTAMP_LTZ(millis, 3) AS TIMESTAMP(3)), WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND
) WITH ('connector' = 'filesystem', 'path' = '${folder}/bid', 'format' = 'csv');

-- q0
SELECT auction, bidder, price, ts, extra FROM bid;

-- q1
SELECT auction, bidder, 0.908 * price, ts, extra FROM bid;

-- q2
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;

-- q3
SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('or', 'id', 'ca');

-- q4
SET table.exec.mini-batch.enabled = true;
SET table.exec.mini-batch.allow-latency = 2 s;
SET table.exec.mini-batch.size = 50000;
UPSERT category;
SELECT category, AVG(price) FROM (
  SELECT a.category, MAX(b.price) AS price
  FROM auction a JOIN bid b ON a.id = b.auction AND b.millis BETWEEN a.millis AND a.expires
  GROUP BY a.id, a.category
) GROUP BY category;

-- q5
CREATE VIEW counts AS
  SELECT auction, window_start, window_end, COUNT(*) AS bids
  FROM HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
  GROUP BY auction, window_start, window_end;
SELECT c.auction, c.bids FROM counts c
JOIN (SELECT window_start, window_end, MAX(bids) AS bids FROM counts GROUP BY window_start, window_end) m
  ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids = m.bids;

-- q7
-- A window's top-N has only ROW_NUMBER. It is far faster than a join, and the same while no two highest bids tie.
SELECT auction, bidder, price, ts, extra FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) AS place
  FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND)
) WHERE place = 1;

-- q8
SELECT p.id, p.name, p.window_start FROM (
  SELECT id, name, window_start, window_end FROM TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND)
  GROUP BY id, name, window_start, window_end
) p JOIN (
  SELECT seller, window_start, window_end FROM TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND)
  GROUP BY seller, window_start, window_end
) a ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end;

-- q9
UPSERT id;
SELECT id, item, description, initial_bid, reserve, TO_TIMESTAMP_LTZ(millis, 3), TO_TIMESTAMP_LTZ(expires, 3), seller,
  category, extra, auction, bidder, price, TO_TIMESTAMP_LTZ(bid_millis, 3), bid_extra
FROM (
  SELECT a.*, b.auction, b.bidder, b.price, b.millis AS bid_millis, b.extra AS bid_extra,
    ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.millis, b.extra) AS place
  FROM auction a JOIN bid b ON a.id = b.auction AND b.millis BETWEEN a.millis AND a.expires
) WHERE place = 1;

-- q10
SELECT auction, bidder, price, ts, extra, DATE_FORMAT(ts, 'yyyy-MM-dd'), DATE_FORMAT(ts, 'HH:mm') FROM bid;

-- q11
SELECT bidder, COUNT(*), window_start, window_end
FROM SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end;

-- q13
SELECT auction, bidder, price, ts, side_label('${folder}/side/0.csv', MOD(auction, 10000)) FROM bid;

-- q14
SELECT auction, bidder, 0.908 * price,
  CASE WHEN HOUR(ts) BETWEEN 8 AND 18 THEN 'dayTime' WHEN HOUR(ts) <= 6 OR HOUR(ts) >= 20 THEN 'nightTime'
    ELSE 'otherTime' END,
  ts, extra, count_letter(extra, 'c')
FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- q15
SET table.exec.mini-batch.enabled = true;
SET table.exec.mini-batch.allow-latency = 2 s;
SET table.exec.mini-batch.size = 50000;
UPSERT bid_day;
SELECT DATE_FORMAT(TO_TIMESTAMP_LTZ(millis / 86400000 * 86400000, 3), 'yyyy-MM-dd') AS bid_day,
  COUNT(*), COUNT(*) FILTER (WHERE price < 10000), COUNT(*) FILTER (WHERE price BETWEEN 10000 AND 999999),
  COUNT(*) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder) FILTER (WHERE price BETWEEN 10000 AND 999999),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE price < 10000),
  COUNT(DISTINCT auction) FILTER (WHERE price BETWEEN 10000 AND 999999),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM bid GROUP BY millis / 86400000;

-- q16
SELECT channel, DATE_FORMAT(window_start, 'yyyy-MM-dd'), DATE_FORMAT(TO_TIMESTAMP_LTZ(MAX(millis), 3), 'HH:mm'),
  COUNT(*), COUNT(*) FILTER (WHERE price < 10000), COUNT(*) FILTER (WHERE price BETWEEN 10000 AND 999999),
  COUNT(*) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE price < 10000),
  COUNT(DISTINCT bidder) FILTER (WHERE price BETWEEN 10000 AND 999999),
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE price < 10000),
  COUNT(DISTINCT auction) FILTER (WHERE price BETWEEN 10000 AND 999999),
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '1' DAY) GROUP BY channel, window_start, window_end;

-- q17
SET table.exec.mini-batch.enabled = true;
SET table.exec.mini-batch.allow-latency = 2 s;
SET table.exec.mini-batch.size = 50000;
UPSERT auction;
SELECT auction, DATE_FORMAT(TO_TIMESTAMP_LTZ(millis / 86400000 * 86400000, 3), 'yyyy-MM-dd'),
  COUNT(*), COUNT(*) FILTER (WHERE price < 10000), COUNT(*) FILTER (WHERE price BETWEEN 10000 AND 999999),
  COUNT(*) FILTER (WHERE price >= 1000000),
  MIN(price), MAX(price), AVG(price), SUM(price)
FROM bid GROUP BY auction, millis / 86400000;

-- q18
SELECT auction, bidder, price, channel, url, ts, extra FROM (
  SELECT *,
    ROW_NUMBER() OVER (PARTITION BY window_start, window_end, bidder, auction ORDER BY millis DESC, extra) AS place
  FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '1' DAY)
) WHERE place = 1;

-- q19
SELECT auction, bidder, price, channel, url, ts, extra, place FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, auction ORDER BY price DESC, extra) AS place
  FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '1' DAY)
) WHERE place <= 10;

-- q20
SELECT auction, bidder, price, channel, url, TO_TIMESTAMP_LTZ(b.millis, 3), b.extra, item, description, initial_bid,
  reserve, TO_TIMESTAMP_LTZ(a.millis, 3), TO_TIMESTAMP_LTZ(expires, 3), seller, category, a.extra
FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10;

-- q21
SELECT * FROM (
  SELECT auction, bidder, price, channel,
    CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id
  FROM bid
) WHERE channel_id IS NOT NULL;

-- q22
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5)
FROM bid;
