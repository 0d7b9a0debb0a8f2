import csv
import io

import numpy as np
import pandas as pd

from varisource import Scan
from varisource.report.score_table import scores_csv


def test_users_text_stays_text_and_no_tag_hides_a_score():
    scans = [
        Scan(np.zeros(3), part_id="=1+1", tags={"flag": "@x", "+lot": 7, "oven": -3.5}),
        Scan(np.zeros(3), part_id="-12", tags={"flag": 'a,"b"\nc'}),
    ]
    content = scores_csv(scans, pd.DataFrame({"flag": [True, False]}))
    assert list(csv.reader(io.StringIO(content.decode()))) == [
        ["part_id", "tag_flag", "'+lot", "oven", "flag"],
        ["'=1+1", "'@x", "7", "-3.5", "True"],
        ["-12", 'a,"b"\nc', "", "", "False"],
    ]
