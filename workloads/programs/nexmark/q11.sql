-- User sessions: the number of bids in each session of a bidder.
CREATE STREAM result (bidder BIGINT, bids BIGINT, since TIMESTAMP, ended TIMESTAMP);
CREATE PUMP q11 STARTED OPTIONS (gap '10') AS INSERT INTO result
  SELECT STREAM bidder, COUNT(*), SESSION_START(ROWTIME, INTERVAL $(gap) SECOND), ROWTIME FROM bid
  GROUP BY bidder, SESSION(ROWTIME, INTERVAL $(gap) SECOND);
