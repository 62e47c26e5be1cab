"""Hypothesis strategies that spoil a file's bytes, or a JSON value."""

from hypothesis import strategies as st

_ODD_NUMBERS = [b"\xff\xff\xff\xff", b"\0\0\0\0", b"\xff\xff\xff\x7f", b"77777777777", b"-1", b"9" * 12]

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.just(10**9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


@st.composite
def spoilt(draw, data, places=None):
    """`data` with a few runs overwritten, put in or taken out, and perhaps cut. `places` says where."""
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)) if places is None else st.sampled_from(places))
        piece = draw(st.binary(max_size=4) | st.sampled_from(_ODD_NUMBERS))
        data[at : at + draw(st.sampled_from([len(piece)] * 3 + [0, 7]))] = piece
    return bytes(data[: draw(st.integers(0, 4 * len(data)))])
