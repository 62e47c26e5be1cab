from dataclasses import replace
from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robolens import load_embodiment, save_embodiment
from robolens.app.access import Access
from robolens.app.address import MAX_CHARACTERS, address_query, go_to_address
from robolens.app.catalog import DatasetCatalog
from robolens.app.explorer import Explorer
from robolens.app.session import Session
from robolens.embodiments.editing import rename_group
from tests.support.explorer import STATE, text_of, widget


def visit(dataset, query, **options):
    session = Session(dataset, **options)
    go_to_address(session, dict(parse_qsl(query, keep_blank_values=True)))
    return session


def values_of(options):
    return {name: getattr(options, name) for name in options.names()}


@pytest.mark.parametrize(
    ("place", "query"),
    [
        ({}, ""),
        ({"view": "review", "episode": 12, "frame": 34}, "episode=12&frame=34"),
        ({"episode": 12, "frame": 34}, "view=overview&episode=12&frame=34"),
        ({"embodiment": "LIBERO_PANDA", "view": "verify"}, "embodiment=LIBERO_PANDA&view=verify"),
        ({"action_key": "leader", "horizon": 4}, "action_key=leader&horizon=4"),
        ({"selected": (2, 3, 4, 9), "focus": (STATE, 1)}, "focus=observation.state:1&selected=2-4,9"),
    ],
)
def test_the_address_leads_back_to_the_same_place(spiked, place, query):
    here = Session(spiked, **place)
    assert address_query(here) == (query, [])
    assert values_of(visit(spiked, query)) == values_of(here)


def test_any_text_and_any_list_of_cameras_come_back_as_they_were(spiked):
    here, there = Session(spiked), Session(spiked)

    @given(st.text(), st.lists(st.text(min_size=1), max_size=3))
    def carry(folder, cameras):
        here.pages["export"].param.update(folder=folder, cameras=cameras)
        go_to_address(there, dict(parse_qsl(address_query(here)[0], keep_blank_values=True)))
        assert values_of(there.pages["export"]) == values_of(here.pages["export"])

    carry()


def test_an_edited_embodiment_is_in_the_link_and_outlives_back(spiked):
    edited = replace(rename_group(load_embodiment(spiked), "actions", "x", "größe"), notes=(), inferred=False)
    query, _ = address_query(here := Session(spiked, embodiment=edited))
    assert visit(spiked, query).embodiment == edited
    go_to_address(here, {"view": "export"}, from_history=True)
    assert (here.view, here.embodiment) == ("export", edited)
    assert "cut short" in visit(spiked, query[:-9]).errors["embodiment"]


def test_an_address_carries_a_file_s_groups_and_never_its_name(spiked, tmp_path):
    file = save_embodiment(load_embodiment(spiked, horizon=3), tmp_path / "mine.json")
    query, _ = address_query(Session(spiked, embodiment=str(file)))
    assert "mine" not in query
    assert visit(spiked, query).resolved_embodiment.value.horizon == 3
    refused = visit(spiked, f"embodiment={file}")
    assert (refused.embodiment, "no embodiment tag" in refused.errors["embodiment"]) == (None, True)


def test_automatic_is_in_the_link_where_the_server_starts_with_another_embodiment(spiked):
    server = {"embodiments": {spiked.root: "LIBERO_PANDA"}}
    here = Session(spiked, **server)
    assert (here.embodiment, address_query(here)[0]) == ("LIBERO_PANDA", "")
    here.embodiment = None
    assert visit(spiked, address_query(here)[0], **server).embodiment is None


def test_what_is_too_long_for_an_address_is_left_out_and_named(spiked):
    session = Session(spiked, horizon=4)
    session.pages["verify"].cameras = "x" * MAX_CHARACTERS
    assert address_query(session) == ("horizon=4", ["verify.cameras"])


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ("episode=7", "There is no episode 7"),
        ("episode=2&frame=99", "frames 0 to 41"),
        ("embodiment=nope", "no embodiment tag"),
        ("trainer=gr00", "Did you mean 'gr00t'"),
        ("selected=2,77", "no episode 77"),
        ("focus=action:9", "no dimension 9"),
        ("distributions.group=grippr", "Did you mean 'gripper'"),
        ("distributions.tail=up", "below or above or range"),
        ("distributions.tail=range&distributions.low=x", "'x' is not a number"),
        ("distributions.scal=log", "Did you mean 'distributions.scale'"),
    ],
)
def test_a_wrong_value_gets_its_message_and_the_rest_stands(spiked, wrong, words):
    session = visit(spiked, f"view=distributions&horizon=4&distributions.scale=log&{wrong}")
    explorer = Explorer(session, DatasetCatalog([spiked], Access()))
    assert text_of(explorer).count(words) == 1
    assert "Quantiles" in text_of(explorer)
    assert (widget(explorer, "Horizon (frames)").value, widget(explorer, "Scale").value) == (4, "log")


def test_any_address_gives_a_place_or_one_of_our_errors(spiked):
    session = Session(spiked)
    explorer = Explorer(session, DatasetCatalog([spiked], Access()))
    keys = [f"{page}.{name}" for page in ("review", "export") for name in session.pages[page].names()]
    odd = st.sampled_from(["1e30", "nan", "2.0", "review", "export", "edited:", "action:1", "9" * 30])
    values = st.text(max_size=6) | st.integers(-3, 60).map(str) | odd

    @given(st.dictionaries(st.sampled_from([*session.names(), *keys]), values))
    def follow(query):
        go_to_address(session, query)
        assert "unexpected" not in text_of(explorer)
        assert session.episode is None or session.frame < spiked.episodes[session.episode].length

    follow()
