import hashlib

from hypothesis import given, settings
from hypothesis import strategies as st

from mien.updates.chunks import Transfer, encode_chunk


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.binary(min_size=1, max_size=200),
    st.lists(st.tuples(st.integers(0, 220), st.integers(0, 60)) | st.binary(max_size=60)),
)
def test_chunks_in_any_order_never_corrupt_the_data(data, arrivals):
    digest = hashlib.sha256(data).hexdigest()
    transfer = Transfer(digest, len(data))
    for arrival in arrivals:
        transfer.add_chunk(
            arrival
            if isinstance(arrival, bytes)
            else encode_chunk(digest, arrival[0], data[arrival[0] :][: arrival[1]])
        )
        assert data.startswith(transfer.data)
    transfer.add_chunk(encode_chunk(digest, len(transfer.data), data[len(transfer.data) :] + b"excess"))
    assert transfer.is_complete
    assert transfer.pop_verified_data() == data
