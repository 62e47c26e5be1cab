from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robolens import RobolensError
from robolens.app.access import Access
from robolens.app.catalog import DatasetCatalog
from robolens.app.explorer import address_query, go_to_address, parse_embodiment_options
from robolens.app.session import Session

PLACE = ("embodiment", "state_key", "action_key", "horizon", "view", "episode", "frame")


@pytest.mark.parametrize(
    ("place", "query"),
    [
        ({}, ""),
        ({"view": "review", "episode": 12, "frame": 34}, "episode=12&frame=34"),
        ({"embodiment": "LIBERO_PANDA", "view": "verify"}, "embodiment=LIBERO_PANDA&view=verify"),
        ({"action_key": "leader", "horizon": 4}, "action_key=leader&horizon=4"),
    ],
)
def test_the_address_leads_back_to_the_same_place(spiked, place, query):
    here = Session(spiked, **place)
    assert address_query(here, DatasetCatalog([spiked], Access())) == query
    there = Session(spiked, **parse_embodiment_options(dict(parse_qsl(query))))
    go_to_address(there, dict(parse_qsl(query)))
    assert [getattr(there, name) for name in PLACE] == [getattr(here, name) for name in PLACE]


def test_an_address_never_names_a_file_as_the_embodiment(spiked):
    with pytest.raises(RobolensError, match="no embodiment tag"):
        parse_embodiment_options({"embodiment": "config.py"})
    session = Session(spiked, embodiment=str(spiked.root / "meta" / "modality.json"))
    assert address_query(session, DatasetCatalog([spiked], Access())) == ""


def test_any_address_gives_a_place_or_one_of_our_errors(spiked):
    session = Session(spiked)
    values = (
        st.text(max_size=6) | st.integers(-3, 60).map(str) | st.sampled_from(["1e30", "nan", "2.0", "review"])
    )

    @given(st.dictionaries(st.sampled_from(PLACE), values))
    def visit(query):
        try:
            go_to_address(session, query)
            session.param.update(parse_embodiment_options(query))
        except RobolensError:
            pass
        assert "unexpected" not in session.resolved_embodiment.error
        assert session.episode is None or session.frame < spiked.episodes[session.episode].length

    visit()
