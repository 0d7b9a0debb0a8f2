from tests.integration.bulk import fill, recorded_queries, work_of
from tests.integration.harness import column
from varisource.spc.containment import SuspectRange
from varisource_services.store import holds, parts, streams

QUERIES = (
    ("/parts", {"order": "newest"}),
    ("/parts", {"order": "newest", "limit": 1000, "model": 1}),
    ("/parts/b1500", {}),
    ("/charts", {}),
    ("/parts", {"part_id": "b1500"}),
    ("/parts", {"order": "newest", "flag": True, "limit": 10}),
    ("/parts", {"order": "newest", "tag": "lot:L2"}),
    ("/parts", {"order": "newest", "since": "2026-01-01T00:10", "until": "2026-01-01T00:20"}),
)


def test_a_page_costs_no_more_in_a_large_stream_right_after_a_bulk_load(trained):
    def work(total):
        fill(trained.database, "bead", total)
        for path, query in QUERIES:
            with recorded_queries() as queries:
                reply = trained.get(path, **query)
            assert reply.get("items") or reply["part_id"]
            yield work_of(trained.database, queries)

    small, large = list(work(3_000)), list(work(30_000))
    for query, before, after in zip(QUERIES, small, large, strict=True):
        assert after <= 2 * before, query


def test_the_suspects_of_one_cavity_cost_no_more_at_the_end_of_a_large_stream(trained):
    def work(total):
        fill(trained.database, "bead", total)
        span = SuspectRange(total - 500, None, ("cavity", 3))
        with trained.database.read() as connection, recorded_queries() as queries:
            stream_id = streams.get(connection, "bead").id
            suspects = connection.execute(holds.suspect_scans(connection, stream_id, span)).all()
            assert (len(suspects), len(holds.flagged_beside(connection, stream_id, span))) == (
                125,
                6,
            )
        return work_of(trained.database, queries)

    assert 2 * work(3_000) >= work(30_000)


def test_a_search_skips_to_a_time_of_many_parts_from_either_end(trained, monkeypatch):
    monkeypatch.setattr(parts, "_FEW_SCANS", 50)
    fill(trained.database, "bead", 20_000)
    time = {"since": "2026-01-01T02:00", "until": "2026-01-01T02:05", "limit": 3}
    for order, expected in (("newest", [7499, 7498, 7497]), ("oldest", [7200, 7201, 7202])):
        with recorded_queries() as queries:
            assert column(trained.items("/parts", order=order, **time), "sequence") == expected
        assert sum("DISTINCT" in statement for statement, _ in queries) == 3
