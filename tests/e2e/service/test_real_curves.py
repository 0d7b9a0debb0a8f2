import numpy as np

from tests.e2e.service.processes import running_processes, serve
from varisource import load, read


def test_real_curves_outlive_a_restart_and_the_library_agrees_on_them(shared_data, tmp_path):
    files = [
        shared_data / "screw-driving" / f"{name}.csv.gz" for name in ("baseline", "production")
    ]
    with serve(tmp_path / "data") as first:
        assert first.send(files[0], "screws").returncode == 0
        model_id = first.await_model("screws")
        assert "2,500 scored" in first.send(files[1], "screws").stdout
        trainer = first.trainer()
    assert first.process.returncode == 0
    assert trainer not in running_processes()

    with serve(tmp_path / "data", known_token=first.token) as second:
        assert first.token not in second.banner
        pages = [second.get("screws/parts", limit=1000)]
        while cursor := pages[-1]["next"]:
            pages.append(second.get("screws/parts", limit=1000, cursor=cursor))
        file = second.http.get(f"/v1/streams/screws/models/{model_id}/file")
        (tmp_path / "model").write_bytes(file.content)

    parts = [part for page in pages for part in page["items"]]
    scans = [scan for file in files for scan in read(file)]
    assert [(p["part_id"], p["tags"]) for p in parts] == [(s.part_id, s.tags) for s in scans]
    model = load(tmp_path / "model")
    assessed = model.assess(scans)
    stored = [part["coordinates"] or [np.nan] * model.n_sources_ for part in parts]
    np.testing.assert_allclose(stored, assessed.filter(like="source_"), atol=1e-8)
    assert [part["flag"] for part in parts] == assessed["flag"].tolist()
