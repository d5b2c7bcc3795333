"""Drives the server at a Postgres URL as an application would, with psycopg."""

import datetime
import sys
import threading
from decimal import Decimal

import psycopg


def main(url: str) -> None:
    with psycopg.connect(url, autocommit=True) as first, psycopg.connect(url) as second:
        first.execute("CREATE SCHEMA py; SET SCHEMA 'py'; CREATE STREAM s (n INT)")
        first.execute("CREATE TABLE t (n BIGINT, x DOUBLE, word VARCHAR(20), ok BOOLEAN, seen TIMESTAMP)")
        row = (2**40, 1.5, "it's", True, datetime.datetime(2031, 5, 6, 7, 8, 9, 250000))
        for _ in range(8):
            first.execute("INSERT INTO t VALUES (%s, %s, %s, %s, %s)", row)
        for binary in (False, True):
            assert first.execute("SELECT * FROM t WHERE x > %s", [1], binary=binary).fetchall() == [row] * 8
        assert first.execute("VALUES CAST(1.5 AS DECIMAL(5, 2))").fetchone() == (Decimal("1.50"),)

        # Without autocommit, psycopg wraps every statement in a transaction.
        second.execute("ALTER SESSION SET v = 'mine'")
        second.execute("CREATE STREAM py.other (n INT)")
        second.commit()
        assert second.execute("VALUES $(v)").fetchone() == ("mine",)
        assert first.execute("VALUES $(v)").fetchone() == (None,)
        second.rollback()

        seen = threading.Event()

        def feed() -> None:
            while not seen.wait(0.02):
                second.execute("INSERT INTO py.s VALUES (%s)", [21])
                second.commit()

        feeder = threading.Thread(target=feed, daemon=True)
        feeder.start()
        rows = first.cursor().stream("SELECT STREAM n * 2 FROM s")
        assert next(rows) == (42,)
        seen.set()
        feeder.join()
        rows.close()
        assert first.execute("VALUES 1").fetchone() == (1,)


if __name__ == "__main__":
    main(sys.argv[1])
