-- Side input: every bid, with a label from a table.
CREATE TABLE side (id BIGINT, label VARCHAR);
CREATE STREAM result (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP, label VARCHAR);
CREATE PUMP q13 STARTED OPTIONS (labels '10000') AS INSERT INTO result
  SELECT STREAM auction, bidder, price, ts, label
  FROM (SELECT STREAM *, MOD(auction, $(labels AS BIGINT)) AS id FROM bid) JOIN side USING (id);
