from importlib import import_module

import pytest

HOMES = {
    "varisource": "VariationModel load read find_alarms Scan VarisourceError",
    "varisource.readers": "ReadOptions read_mesh",
    "varisource.measures": "vss midpoint_tvcs",
    "varisource.simulate.shapes": "Shape",
    "varisource.spc.capability": "capability",
    "varisource.spc.charts": "draw Process State XbarR",
    "varisource.spc.features": "values_of",
    "varisource.spc.specifications": "parse_specification",
    "varisource.spc.review": "review",
    "varisource.sources.matching": "match_sources",
    "varisource.sources.numbering": "carry_over relabelled",
    "varisource_schemas.client": "DeliveryError KafkaSender",
    "varisource_schemas.wire": "encode_json encode_binary decode",
}


@pytest.mark.parametrize("home", HOMES)
def test_a_name_in_the_manual_is_defined_where_the_manual_imports_it_from(home):
    for name in HOMES[home].split():
        defined_in = getattr(import_module(home), name).__module__
        assert f"{defined_in}.".startswith(f"{home}."), name
