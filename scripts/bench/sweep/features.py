"""The table of features. The features of a family are one another's neighbours."""

from bench.sweep.programs import calls, clauses, pumps, views

WINDOWS = {
    "tumbling": "tumbling($span)",
    "hopping": "hopping($span, $span / 5)",
    "sliding": "sliding($span)",
    "session": "session($span / 10)",
    "timeBatch": "timeBatch($span)",
    "idleTimeLengthBatch": "idleTimeLengthBatch($span, 20)",
    "lengthBatch": "lengthBatch($span / 1000)",
    "externalTimeBatch": "externalTimeBatch(ts, $span)",
    "externalIdleTimeBatch": "externalIdleTimeBatch(ts, $span / 10)",
    "externalIdleTimeLengthBatch": "externalIdleTimeLengthBatch(ts, $span, 20)",
    "unique:lengthBatch": "unique:lengthBatch(volume, $span / 1000)",
    "unique:externalTimeBatch": "unique:externalTimeBatch(volume, ts, $span)",
}
# A `sliding` window that gives its rows gives each of them again at every later event.
RELEASING = {name: window for name, window in WINDOWS.items() if name != "sliding"}

AGGREGATES = (
    "count()",
    "count_distinct(volume)",
    "sum(price)",
    "avg(price)",
    "min(price)",
    "max(price)",
    "first(price)",
    "last(price)",
    "stddev(price)",
    "percentile(price, 90)",
)

PATTERNS = {
    "sequence": "Ticks[price > 900] as a -> Ticks[price < 100] as b within $span",
    "every": "every(Ticks[price > 900] as a) -> Ticks[price < 100] as b within $span",
    "every, seldom answered": "every(Ticks[price >= 1] as a) -> Ticks[price < 1] as b within $span",
    "every pair": "every(Ticks[price > 900] as a -> Ticks[price < 100] as b within $span)",
    "and": "every(Ticks[price > 900] as a and Ticks[price < 100] as b)",
    "or": "every(Ticks[price > 900] as a) -> Ticks[price < 50] as b or Ticks[price < 100] as c within $span",
    "count": "every(Ticks[price > 900] as a) -> Ticks[price < 500]<3> as c -> Ticks[price < 900] as b within $span",
    "not": "every(Ticks[price > 900] as a) -> not Ticks[price < 50] -> Ticks[price < 100] as b within $span",
    "absence": "every(Ticks[price > 900] as a) -> not Ticks[price < 10] within $span",
    "equal to earlier": "every(Ticks[price > 900] as a) -> Ticks[price < 900 and volume == a.volume] as b within $span",
    "less than earlier": "every(Ticks[price > 900] as a) -> Ticks[price < a.price - 800] as b within $span",
}

BLOCKS = (
    "sum(volume)",
    "offset(price)",
    "limit(price, 100, 900)",
    "rounding(price, decimals=1)",
    "delta(price)",
    "difference(price, volume)",
    "threshold(price, 500)",
    "range(price, 100, 900)",
    "range_lookup(price, [100, 500, 1000], [1, 2, 3])",
    "crossing_counter(price, 500, window=$span)",
    "direction(price, 10)",
    "and(price > 500, volume > 5)",
    "or(price > 500, volume > 5)",
    "not(price > 500)",
    "hold(price)",
    "expression(price * 2)",
    "average(price, $span)",
    "integral(price, $span)",
    "standard_deviation(price, $span)",
    "min_max(price, $span)",
    "gradient(price, $span)",
    "counter(volume)",
    "discrete_statistics(price, $span)",
    "alert(price > 500, floor($span / 20))",
    "missing_data(price, floor($span / 10))",
    "latch(price, volume > 1)",
    "gate(price, volume > 1)",
    "toggle(price > 900, price < 100, floor($span / 20), floor($span / 20))",
    "pulse(price)",
    "time_delay(price, $span)",
    "time_ticker($span)",
    "duration(price > 900, price < 500, price < 100)",
    "combiner('average', price, volume)",
    "selector([1, 2], price > 900, price > 100)",
    "switch(volume % 2 + 1, price, volume)",
    "geofence(volume / 10, volume / 20, [[0, 0], [50, 0], [50, 40], [0, 40]])",
    "constant(1)",
    "smooth(price)",
)
COMPOUND_BLOCKS = {
    "time_window, percentile": "time_window(price, $span) as entries block.percentile(entries) as r",
    "group_statistics": "group_statistics(price, $span) as r map 1 as volume",
}

FUNCTIONS = {
    "arithmetic": "price * volume + volume % 7",
    "logic": "price > 500 and volume < 500 or not price < 10",
    "in": "symbol in ['S0001', 'S0002', 'S0003']",
    "choice": "if(price > 500, coalesce(price, 0), null_if(volume, 1))",
    "casts": "int(volume / 3) + double(volume)",
    "string, number": "number(string(price))",
    "JSON": "get(parse_json(to_json([price, volume])), 1)",
    "rounding": "round(price, 1) + floor(price)",
    "powers": "sqrt(price) + ln(volume)",
    "trigonometry": "sin(price) + atan2(price, volume)",
    "extremes": "clamp(greatest(price, volume), 100, 900)",
    "case, trim": "lower(trim(symbol))",
    "search": "contains(symbol, '00') and index_of(symbol, '1') > 2",
    "concat, pad": "concat(lpad(symbol, 8), '-', volume)",
    "substring, replace": "replace(substring(symbol, 1), '0', 'o')",
    "split, join": "join(split(symbol, '0'), '-')",
    "matches": "'S0+[1-9]$' matches symbol",
    "regex_extract": "regex_extract(symbol, 'S0*([0-9]+)')",
    "regex_replace": "regex_replace(symbol, '0+', '-')",
    "parts of a time": "hour(ts) + day_of_week(ts)",
    "time in a zone": "truncate_time(ts, 'day', 'Europe/Paris')",
    "format_time": "format_time(ts)",
    "parse_time": "parse_time(format_time(ts))",
}

CLAUSES = {
    "filter": "map copy(price) as r",
    "partition by two": "partition by symbol, venue aggregate count() as r",
    "limit": "window.lengthBatch(10) limit 5 map copy(price) as r",
    "ensure": "window.lengthBatch(10) ensure 12 map copy(price) as r",
    "select by position": "window.lengthBatch(10) select 0, -1 map copy(price) as r",
    "update": "filter volume == 1000 map 10 as keep update keep; from Ticks map copy(price) as r",
}

TICK = "ts, symbol, volume"
SPAN = "INTERVAL $(span) MILLISECOND"
BY_SYMBOL = "OVER (PARTITION BY symbol {}) AS r FROM Ticks"
RANGE = BY_SYMBOL.format(f"RANGE {SPAN} PRECEDING")
STEP = f"STEP(ROWTIME BY {SPAN})"
SQL_WINDOWS = {
    "GROUP BY": f"MAX(ts) AS ts, symbol, MIN(volume) AS volume, AVG(price) AS r FROM Ticks GROUP BY {STEP}, symbol",
    "SUM over a range": f"{TICK}, SUM(price) {RANGE}",
    "MAX over a range": f"{TICK}, MAX(price) {RANGE}",
    "STDDEV over a range": f"{TICK}, STDDEV_POP(price) {RANGE}",
    "EXP_AVG": f"{TICK}, EXP_AVG(price, INTERVAL '10' SECOND) {BY_SYMBOL.format('ROWS 20 PRECEDING')}",
    "AVG over rows": f"{TICK}, AVG(price) {BY_SYMBOL.format('ROWS 20 PRECEDING')}",
    "SUM so far": f"{TICK}, SUM(volume) {BY_SYMBOL.format('ROWS UNBOUNDED PRECEDING')}",
    "LAG": f"{TICK}, LAG(price) {BY_SYMBOL.format('')}",
    "a block": f"{TICK}, block.sum(volume) {BY_SYMBOL.format('')}",
    "DISTINCT": "DISTINCT FLOOR(ROWTIME TO SECOND) AS t, 0 AS ts, symbol, volume, 0 AS r FROM Ticks",
    "ORDER BY": f"{TICK}, price AS r FROM Ticks ORDER BY FLOOR(ROWTIME TO SECOND), price, ts",
}

HIGH, LOW = (f"(SELECT STREAM * FROM Ticks WHERE {condition})" for condition in ("price > 900", "price < 100"))
# Every pair is written, and one in a hundred of the rows without a partner.
PAIRS = (
    "COALESCE(a.ts, b.ts) AS ts, COALESCE(a.symbol, b.symbol) AS symbol, b.price AS r, "
    "COALESCE(a.volume - b.volume, a.volume, b.volume) AS volume "
    f"FROM {HIGH} OVER (RANGE {SPAN} PRECEDING) AS a {{}} JOIN {LOW} OVER (RANGE {SPAN} PRECEDING) AS b "
    "ON a.symbol = b.symbol AND a.volume = b.volume"
)
BANDS = "ts, symbol, t.volume, band AS r FROM Ticks t {} JOIN bands b ON t.volume = b.volume"
JOINS = {
    "streams, inner": PAIRS.format("INNER"),
    "streams, left": PAIRS.format("LEFT"),
    "streams, full": PAIRS.format("FULL"),
    "table, inner": BANDS.format("INNER"),
    "table, left": BANDS.format("LEFT"),
    "IN": f"{TICK}, price AS r FROM Ticks WHERE volume IN (SELECT volume FROM bands WHERE band < 5)",
    "EXISTS": f"{TICK}, price AS r FROM Ticks t WHERE EXISTS (SELECT * FROM bands b WHERE b.volume = t.volume)",
    "UNION ALL": f"{TICK}, price AS r FROM {HIGH} UNION ALL SELECT STREAM {TICK}, price FROM {LOW}",
}

# In the select list, a function would be evaluated only for the rows that are written.
TESTED = TICK + ", price AS r FROM Ticks WHERE {} >= 0"
SQL_FUNCTIONS = {
    "CASE, BETWEEN": "CASE WHEN price BETWEEN 100 AND 900 THEN price ELSE volume END",
    "CAST": "CAST(CAST(volume AS VARCHAR(8)) AS INT) + CAST(price AS DECIMAL(9, 1))",
    "LIKE": "CASE WHEN symbol LIKE 'S0%1_' THEN 1 ELSE 0 END",
    "text": "POSITION('1' IN TRIM(LEADING 'S' FROM symbol) || SUBSTRING(symbol FROM 2 FOR 2))",
    "REGEX_REPLACE": "CHAR_LENGTH(REGEX_REPLACE(symbol, '0+', '-'))",
    "EXTRACT, FLOOR": "EXTRACT(MINUTE FROM FLOOR(ROWTIME TO MINUTE))",
    "Java date patterns": "CHAR_LENGTH(TIMESTAMP_TO_CHAR('yyyy-MM-dd HH:mm', ROWTIME))",
}

KEPT = "FROM Ticks WHERE volume > $(keep AS INT)"
VIEWS = {
    "filter": "ts, symbol, price FROM Ticks WHERE volume <= $(keep AS INT)",
    "SUM": f"COUNT(*), symbol, SUM(price) {KEPT} GROUP BY symbol",
    "STDDEV": f"COUNT(*), symbol, STDDEV_POP(price) {KEPT} GROUP BY symbol",
    "MAX": f"COUNT(*), symbol, MAX(price) {KEPT} GROUP BY symbol",
    "COUNT(DISTINCT)": f"COUNT(*), symbol, COUNT(DISTINCT volume) {KEPT} GROUP BY symbol",
    "DISTINCT": f"DISTINCT 0, symbol, 0 {KEPT}",
    "HAVING": "COUNT(*), symbol, SUM(price) FROM Ticks GROUP BY symbol HAVING COUNT(*) > $(keep AS INT)",
    "LIMIT": "ts, symbol, price FROM Ticks ORDER BY price DESC LIMIT $(keep AS INT)",
    "JOIN": "COUNT(*), 'all', band FROM Ticks t JOIN bands b ON t.volume = b.volume "
    "WHERE t.volume > $(keep AS INT) GROUP BY band",
}

MATCHED = "{} per symbol map a.ts as ts, a.symbol as symbol, a.volume as volume, a.price as r"
KEYED = "Ticks partition by symbol "
FEATURES = [
    *clauses("Clauses", "Ticks {}", CLAUSES),
    *clauses("Windows that fold", KEYED + "window.{} aggregate avg(volume) as r", WINDOWS),
    *clauses("Windows that give rows", KEYED + "window.{} map copy(price) as r", RELEASING),
    *calls("Running aggregates", KEYED + "aggregate {} as r", *AGGREGATES),
    *calls("Tumbling aggregates", KEYED + "window.tumbling($span) aggregate {} as r", *AGGREGATES, "collect(price)"),
    *calls("Sliding aggregates", KEYED + "window.sliding($span) aggregate {} as r", *AGGREGATES),
    *clauses("Patterns", MATCHED, PATTERNS),
    *calls("Blocks", KEYED + "block.{} as r", *BLOCKS),
    *clauses("Blocks", KEYED + "block.{}", COMPOUND_BLOCKS),
    *clauses("Functions", "Ticks map {} as r", FUNCTIONS),
    *pumps("SQL functions", {name: TESTED.format(value) for name, value in SQL_FUNCTIONS.items()}),
    *pumps("SQL windows", SQL_WINDOWS),
    *pumps("SQL joins", JOINS),
    *views("Materialized views", VIEWS),
]
