-- weir run view.sql --time ts --input ticks=ticks.csv --output dear=out.csv
CREATE SCHEMA market;
SET SCHEMA 'market';
CREATE STREAM ticks (ts BIGINT, symbol VARCHAR(8), price DOUBLE, volume INT);

CREATE MATERIALIZED VIEW dear OPTIONS (cutoff '400') AS
  SELECT symbol AS "symbol", COUNT(*) AS "n", SUM(volume) AS "total", AVG(price) AS "avg_price"
  FROM ticks WHERE price > $(cutoff AS DOUBLE) GROUP BY symbol;
