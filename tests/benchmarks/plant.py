"""A whole plant's targets in one table, after the tables of the benchmarks that measure them."""

from tests.benchmarks import doors, ingest, looking, many_streams
from tests.benchmarks.harness import print_table
from tests.servers.kafka import running_kafka
from tests.servers.postgres import running_postgres


def main(_):
    with running_kafka() as kafka, running_postgres() as postgres:
        worker = ingest.rate(kafka, postgres)
        on_six, on_one = many_streams.backlog(kafka, postgres)
        cores, delay = many_streams.live(kafka, postgres)
        seventy = many_streams.http(kafka, postgres)
    pages = looking.plant()
    long = looking.long()
    early = max(value for name, value in long.items() if name.endswith("100,000"))
    rows = [
        ("A Kafka backlog over 200 streams, against one: six partitions", "0.7 or more", on_six),
        ("The same on one partition", "0.7 or more", on_one),
        ("200 live scans a second over 200 streams: cores", "under 0.5", cores),
        ("Their longest time to a result, in seconds", "under 1", delay),
        ("HTTP with 70 streams, against 60", "1", seventy),
        (
            "Scans stored with ten Plant pages open, against none",
            "0.8 or more",
            pages[looking.PAGES_OPEN],
        ),
        (
            "Scans stored during a million-part export, against none",
            "0.6 or more",
            long[looking.ONE_EXPORT],
        ),
        ("The same during three exports", "0.6 or more", long[looking.THREE_EXPORTS]),
        ("One worker, against the bare loop", "0.6 or more", worker),
        (
            "The first look at a million-part chart, against the second",
            "1",
            long[looking.FIRST_LOOK],
        ),
        (
            "The slowest chart or study of early parts, at a million against 100,000",
            "under 1.5",
            early,
        ),
        (
            "Exporting a million parts as CSV, against COPY",
            "under 3",
            long["`parts.csv`, over COPY"],
        ),
        ("`varisource score` on 300 parts, against 0.1.0", "under 0.5", doors.start()),
    ]
    print_table(
        "A whole plant, on PostgreSQL",
        ["", "target", "measured"],
        [[name, target, f"{value:.2f}"] for name, target, value in rows],
    )
