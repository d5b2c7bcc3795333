-- Each town has a pump with its own gauge and mark. The pumps have one text, so they share one query.
CREATE SCHEMA towns;

CREATE STREAM towns.readings (gauge VARCHAR(16), cm INTEGER) OPTIONS (subscription 'kind == "reading"');
CREATE STREAM towns.warnings (town VARCHAR(32), cm INTEGER);

CREATE VIEW towns.above_mark AS
  SELECT STREAM $(town AS VARCHAR(32)) AS town, cm FROM towns.readings WHERE gauge = $(gauge) AND cm > $(mark AS INT);

CREATE PUMP towns.highbridge STARTED OPTIONS (town 'Highbridge', gauge 'moor', mark '240') AS
  INSERT INTO towns.warnings SELECT STREAM * FROM towns.above_mark;
CREATE PUMP towns.millford STARTED OPTIONS (town 'Millford', gauge 'mill', mark '280') AS
  INSERT INTO towns.warnings SELECT STREAM * FROM towns.above_mark;
CREATE PUMP towns.saltmarsh STOPPED OPTIONS (town 'Saltmarsh', gauge 'estuary', mark '300') AS
  INSERT INTO towns.warnings SELECT STREAM * FROM towns.above_mark;
