-- Channel id: the bids that have one, by their channel's name or in their URL.
CREATE STREAM result (auction BIGINT, bidder BIGINT, price BIGINT, channel VARCHAR, channel_id VARCHAR);
CREATE PUMP q21 STARTED OPTIONS (
  name_0 'apple', name_1 'google', name_2 'facebook', name_3 'baidu', pattern '(&|^)channel_id=([^&]*)'
) AS INSERT INTO result
  SELECT STREAM * FROM (
    SELECT STREAM auction, bidder, price, channel,
      CASE LOWER(channel) WHEN $(name_0) THEN '0' WHEN $(name_1) THEN '1' WHEN $(name_2) THEN '2'
        WHEN $(name_3) THEN '3' ELSE REGEX_EXTRACT(url, $(pattern), 2) END AS channel_id
    FROM bid
  )
  WHERE channel_id IS NOT NULL;
