"""Why some cells of the sweep are far slower than their neighbours. Each key is a regex for `FAMILY: ROW, COLUMN`."""

# A key that has state of its own for a window or a wait.
TIMED = r"(Windows.*|Tumbling.*|Sliding.*|Patterns|Blocks|SQL windows|SQL joins): .*"

REASONS = {
    r"Sliding aggregates: (sum|stddev), hot-key": (
        "A result is the fold of the window's floats in order of arrival, and rounding cannot be undone. So the work "
        "for an event follows the length of the window, which for the hot key holds 18,000 values. "
        "`block.discrete_statistics` and SQL's `OVER` add in parts, and take a constant time."
    ),
    r"Blocks: time_ticker, million-keys": "Each of 390,000 keys ticks in every later period: ten rows an event.",
    r"Windows that fold: hopping, million-keys": "Nearly every tick opens five windows, and each gives a row.",
    r"Windows that give rows: hopping, .*": "Each tick is in five windows, so five times as many rows come out.",
    r"Patterns: every, seldom answered, .*": (
        "Every tick starts a run and waits. In the other patterns four ticks in five fit no step, and are dropped."
    ),
    r"Patterns: .*, passing": "Every tick starts a run and waits, where one in ten of the standard ticks does.",
    rf"{TIMED}, changes": "A new length applies at once, so each change visits all 1,000 keys: 100 for each tick.",
    rf"{TIMED}, million-keys": (
        "Nearly every tick is its key's only one. It makes state and a deadline, outside the cache, and most give a "
        "row, where some twenty standard ticks share that work."
    ),
    r"Materialized views: .*, million-keys": (
        "The view has 390,000 groups, not 1,000. Each is held, sorted and written."
    ),
    r"(Writing|Reading) files: .*, (wide|nested|long-strings)": "These ticks have up to nine times the bytes.",
    r"Writing files: .*\.gz, .*": "gzip compresses on one thread.",
    r"Sinks of the server: http, delivered": "Rows go in order, each in a request that waits for its answer.",
    r"Sinks of the server: mqtt, delivered": (
        "Each row is a packet that the broker answers. mosquitto allows 20 to be unanswered, and holds back its "
        "last answers to a burst unless `set_tcp_nodelay` is on."
    ),
}
