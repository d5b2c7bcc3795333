-- Average selling price by seller: the mean of a seller's last ten winning bids, after each.
CREATE STREAM result (seller BIGINT, price BIGINT);
CREATE PUMP q6 STARTED OPTIONS (longest '10', earlier '9') AS INSERT INTO result
  SELECT STREAM seller, AVG(price) OVER (PARTITION BY seller ROWS $(earlier) PRECEDING)
  FROM (SELECT STREAM * FROM winning ORDER BY ROWTIME, id);
