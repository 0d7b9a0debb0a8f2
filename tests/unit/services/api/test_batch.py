import json

from hypothesis import given
from hypothesis import strategies as st

from varisource_services.api.batch import split

TEXT = st.text(alphabet='a[]{},:"\\ \né', max_size=6)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(JSON, max_size=4), st.sampled_from([",", " ,\r\n\t"]), st.booleans())
def test_each_message_is_cut_out_byte_for_byte(values, comma, history_first):
    texts = [json.dumps(value, ensure_ascii=False) for value in values]
    fields = [f'"scans" : [ {comma.join(texts)}]', '"history":true']
    body = "\ufeff {" + comma.join(fields[::-1] if history_first else fields) + "}\n"
    deliveries = split(body.encode(), "line")
    assert [delivery.payload for delivery in deliveries] == [text.encode() for text in texts]
    assert all(delivery.history for delivery in deliveries)
