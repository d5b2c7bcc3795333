-- URL directories: every bid, with the first three directories of its URL.
CREATE STREAM result (
  auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, dir_1 VARCHAR, dir_2 VARCHAR, dir_3 VARCHAR
);
CREATE PUMP q22 STARTED OPTIONS (slash '/') AS INSERT INTO result
  SELECT STREAM auction, bidder, price, channel,
    SPLIT_PART(url, $(slash), 4), SPLIT_PART(url, $(slash), 5), SPLIT_PART(url, $(slash), 6)
  FROM bid;
