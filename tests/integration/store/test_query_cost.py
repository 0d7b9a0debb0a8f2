from tests.integration.bulk import fill, recorded_queries, work_of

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
