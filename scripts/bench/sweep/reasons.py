"""Why some cells of the sweep are far slower than their neighbours. Each key is a regex for `FAMILY: ROW, COLUMN`."""

REASONS: dict[str, str] = {}
