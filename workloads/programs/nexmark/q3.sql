-- Local item suggestion: who sells in one category, from three states.
CREATE STREAM result (name VARCHAR, city VARCHAR, state VARCHAR, id BIGINT);
CREATE PUMP q3 STARTED OPTIONS (category '10', state_1 'or', state_2 'id', state_3 'ca') AS INSERT INTO result
  SELECT STREAM p.name, p.city, p.state, a.id
  FROM (SELECT STREAM * FROM auction WHERE category = $(category)) OVER ever AS a
  JOIN (SELECT STREAM * FROM person WHERE state IN ($(state_1), $(state_2), $(state_3))) OVER ever AS p
    ON a.seller = p.id
  WINDOW ever AS (RANGE UNBOUNDED PRECEDING);
