from dataclasses import fields

from varisource.scoring.statistics import STATISTICS, STORED, FlagLimits, Scores
from varisource_schemas.parts import Score, StoredScan


def test_each_stored_statistic_has_a_limit_and_a_field_in_the_replies():
    for holder in (FlagLimits, Score, StoredScan):
        assert STORED.keys() <= holder.model_fields.keys(), holder


def test_the_table_names_only_what_exists():
    plain = {each.name for each in STATISTICS if not each.ratio}
    assert plain <= {field.name for field in fields(Scores)} & FlagLimits.model_fields.keys()
    assert {each.implied_by for each in STATISTICS} <= {None, *(each.name for each in STATISTICS)}
