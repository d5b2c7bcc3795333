-- The events of Nexmark, an online auction. Each query is run after this script. The files have no header.
CREATE FOREIGN STREAM person (
  id BIGINT, name VARCHAR, email VARCHAR, credit_card VARCHAR, city VARCHAR, state VARCHAR, ts TIMESTAMP, extra VARCHAR
) SERVER FILE_SERVER OPTIONS (DIRECTORY 'person', FILENAME_PATTERN '.*csv', time 'ts');

CREATE FOREIGN STREAM auction (
  id BIGINT, item VARCHAR, description VARCHAR, initial_bid BIGINT, reserve BIGINT, ts TIMESTAMP, expires TIMESTAMP,
  seller BIGINT, category BIGINT, extra VARCHAR
) SERVER FILE_SERVER OPTIONS (DIRECTORY 'auction', FILENAME_PATTERN '.*csv', time 'ts');

CREATE FOREIGN STREAM bid (
  auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, url VARCHAR, ts TIMESTAMP, extra VARCHAR
) SERVER FILE_SERVER OPTIONS (DIRECTORY 'bid', FILENAME_PATTERN '.*csv', time 'ts');

-- Each auction's highest bid in its time, once `longest` seconds have passed since its last. No auction lasts longer.
CREATE VIEW winning AS
  SELECT STREAM a.id, a.seller, a.category, MAX(b.price) AS price
  FROM auction OVER (RANGE INTERVAL $(longest) SECOND PRECEDING) AS a
  JOIN bid AS b ON a.id = b.auction AND b.ts <= a.expires
  GROUP BY a.id, a.seller, a.category, SESSION(ROWTIME, INTERVAL $(longest) SECOND);

-- Each bid with its day, and the range that its price is in.
CREATE VIEW ranged AS
  SELECT STREAM *, FLOOR(ROWTIME TO DAY) AS since,
    price < $(middle) AS is_low, price >= $(middle) AND price < $(high) AS is_middle, price >= $(high) AS is_high
  FROM bid;
