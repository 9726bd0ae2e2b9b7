"""Time in the database for a page of 100,000 stored runs: the slowest of many filters."""

import random
import tempfile
from datetime import UTC, datetime, timedelta

import psycopg
import sqlalchemy as sa

import fitmill
from benchmarks.measure import report, seconds
from fitmill.store import schema
from fitmill.store.database import Database
from tests.data import DECAY, decay
from tests.servers import Postgres

FILTERS = [
    {},
    {"page": 1000},
    {"status": "failed"},
    {"status": "running"},
    {"kind": "forecast"},
    {"name": "trial 7"},
    {"name": "*99*"},
    {"tag": "lab=3"},
    {"tag": "lab"},
    {"tag": "lab", "sort": "score"},
    {"tag": "lab=3", "sort": "score"},
    {"since": "7d", "sort": "score"},
    {"dataset": "absent.csv"},
    {"dataset": "abcdef"},
    {"sort": "score"},
    {"sort": "name"},
    {"sort": "status", "reverse": True},
    {"status": "succeeded", "kind": "fit", "sort": "score"},
]


def fill(url):
    """Copy one real run, under other names, times and scores."""
    with fitmill.Client(url) as client:
        client.run(decay(), fitmill.FitJob(formula=DECAY))
    database, rng, now = Database(url), random.Random(0), datetime.now(UTC)
    with database.writing() as connection:
        real = dict(connection.execute(sa.select(schema.runs)).mappings().one())
        for batch in range(20):
            rows = [
                real
                | {
                    "id": f"{rng.getrandbits(64):016x}",
                    "name": f"trial {number}",
                    "score": rng.random(),
                    "source": f"data/{number % 50}.csv",
                }
                | {"created_at": now - timedelta(minutes=100_000 - number)}
                | ({"status": "failed", "result": None} if number % 100 == 0 else {})
                for number in range(batch * 5000, (batch + 1) * 5000)
            ]
            connection.execute(schema.runs.insert(), rows)
            tags = [
                {"run_id": row["id"], "key": "lab", "value": str(rng.randrange(10))} for row in rows
            ]
            connection.execute(schema.run_tags.insert(), tags)
    database.close()


def measure(label, url):
    with fitmill.Client(url) as client:
        times = {
            str(each): seconds(lambda each=each: client.runs(limit=50, **each), 3)
            for each in FILTERS
        }
        by_prefix = seconds(lambda: client.get(client.runs(limit=1)[0]["id"][:10]))
    report(f"{label}: the first page", times["{}"] * 1e3, "ms", at_most=100)
    report(
        "  the slowest filter",
        max(times.values()) * 1e3,
        "ms",
        at_most=100,
        note=max(times, key=times.get),
    )
    report("  one run, by the start of its id", by_prefix * 1e3, "ms")


def run():
    with tempfile.TemporaryDirectory() as folder:
        fill(url := f"sqlite:///{folder}/runs.db")
        measure("SQLite", url)
    postgres = Postgres()
    try:
        fill(url := postgres.new_database())
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")  # As autovacuum would, within a minute.
        measure("PostgreSQL", url)
    finally:
        postgres.stop()
