-- Flood alerts from river gauges. Each pump is a rule with its own gauge and mark, which can change while it runs.
--   weir run floods.sql --input readings=readings.csv --changes changes.jsonl
CREATE SCHEMA river;
SET SCHEMA 'river';

CREATE STREAM readings (taken TIMESTAMP, gauge VARCHAR(16) NOT NULL, cm INTEGER) OPTIONS (time 'taken');
CREATE STREAM floods (at TIMESTAMP, town VARCHAR(32), mean_cm INTEGER, mark INTEGER);

CREATE TABLE gauges (gauge VARCHAR(16), town VARCHAR(32));
INSERT INTO gauges VALUES ('upper', 'Highbridge'), ('lower', 'Saltmarsh');

-- A view takes its variables from the pump that reads it.
CREATE VIEW above_mark AS
  SELECT STREAM gauge, mean_cm, $(mark AS INT) AS mark
  FROM (SELECT STREAM gauge, AVG(cm) OVER (RANGE INTERVAL '10' MINUTE PRECEDING) AS mean_cm
        FROM readings WHERE gauge = $(gauge))
  WHERE mean_cm > $(mark AS INT);

-- These two have the same text, so they share one query.
CREATE PUMP upper_watch STARTED OPTIONS (gauge 'upper', mark '250') AS
  INSERT INTO floods SELECT STREAM ROWTIME, town, mean_cm, mark FROM above_mark JOIN gauges USING (gauge);
CREATE PUMP lower_watch STARTED OPTIONS (gauge 'lower', mark '400') AS
  INSERT INTO floods SELECT STREAM ROWTIME, town, mean_cm, mark FROM above_mark JOIN gauges USING (gauge);
