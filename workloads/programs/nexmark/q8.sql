-- New users: the people who opened an auction in the window in which they joined.
CREATE STREAM result (id BIGINT, name VARCHAR, since TIMESTAMP);
CREATE PUMP q8 STARTED OPTIONS (size '10') AS INSERT INTO result
  SELECT STREAM p.id, p.name, p.since
  FROM (SELECT STREAM id, name, STEP(ROWTIME BY INTERVAL $(size) SECOND) AS since FROM person GROUP BY 1, 2, 3) AS p
  JOIN (SELECT STREAM seller FROM auction GROUP BY seller, STEP(ROWTIME BY INTERVAL $(size) SECOND)) AS a
    ON p.id = a.seller;
