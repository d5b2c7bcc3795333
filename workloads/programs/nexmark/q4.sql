-- Average price for a category: the mean of the winning bids.
CREATE STREAM result (category BIGINT, price BIGINT);
CREATE PUMP q4 STARTED OPTIONS (longest '10', days '1') AS INSERT INTO result
  SELECT STREAM category, AVG(price) FROM winning GROUP BY category, STEP(ROWTIME BY INTERVAL $(days) DAY);
