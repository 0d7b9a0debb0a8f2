"""Models stay loaded while they fit in memory, however many they are."""

from tests.integration.harness import PATH
from varisource_services.scoring import Scorers


def test_many_small_models_stay_loaded_and_the_oldest_makes_room(trained, database):
    (first,) = trained.items("/models")
    file = trained.http.get(f"{PATH}/models/{first['id']}/file").raise_for_status().content
    uploads = (trained.http.post(f"{PATH}/models", content=file) for _ in range(69))
    ids = [first["id"], *(each.raise_for_status().json()["id"] for each in uploads)]

    scorers = Scorers(database)
    loaded = [scorers(each) for each in ids]
    assert len(set(ids)) == 70
    assert all(scorers(each) is own for each, own in zip(ids, loaded, strict=True))

    tight = Scorers(database, most_bytes=len(file))
    oldest, newest = tight(ids[0]), tight(ids[1])
    assert tight(ids[1]) is newest
    assert tight(ids[0]) is not oldest
