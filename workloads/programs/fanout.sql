-- weir run fanout.sql --time ts --input ticks=ticks.csv --output alerts=out.csv
-- `generate pumps 10000` writes a script like this one, with a pump for each row of `generate rules 10000`.
CREATE SCHEMA market;
SET SCHEMA 'market';
CREATE STREAM ticks (ts BIGINT, symbol VARCHAR(8), price DOUBLE);
CREATE STREAM alerts (rule_id INT, ts BIGINT, price DOUBLE);

CREATE PUMP rule_0 STARTED OPTIONS (id '0', symbol 'S0000', cutoff '996.68') AS INSERT INTO alerts SELECT STREAM $(id AS INT), ts, price FROM ticks WHERE symbol = $(symbol) AND price > $(cutoff AS DOUBLE);
CREATE PUMP rule_1 STARTED OPTIONS (id '1', symbol 'S0001', cutoff '999.56') AS INSERT INTO alerts SELECT STREAM $(id AS INT), ts, price FROM ticks WHERE symbol = $(symbol) AND price > $(cutoff AS DOUBLE);
