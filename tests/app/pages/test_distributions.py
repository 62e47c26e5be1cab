import holoviews as hv
import numpy as np
import panel as pn
import pytest

import robolens
from robolens.app.pages.distributions.histogram_groups import MAX_CELLS, histogram_groups
from robolens.app.pages.distributions.view import DistributionsView
from robolens.app.session import Session
from robolens.plots.axes import padded_range, ticks
from tests.support.datasets import arm_episodes, write_dataset
from tests.support.explorer import SPIKE, STATE, parts, spiked_episodes, text_of
from tests.support.packs import write_pack


def tables_of(view):
    return [each.value for each in parts(view, pn.widgets.Tabulator)]


def test_the_table_has_each_quantile_and_the_longest_tail_is_listed(spiked):
    in_range, quantiles = tables_of(DistributionsView(Session(spiked)))
    values = np.concatenate([each[STATE][:, 1] for each in spiked_episodes().values()])
    row = quantiles.set_index(["Dimension", "Feature"]).loc["y", "state"]
    assert [row.q01, row.q99, row["max"]] == pytest.approx(np.quantile(values, [0.01, 0.99, 1]), rel=1e-3)
    assert in_range.iloc[0][["Episode", "At frame", "Value"]].tolist() == [11, 23, SPIKE["value"]]


def test_it_says_how_the_verdicts_moved_the_quantiles(spiked):
    view = DistributionsView(session := Session(spiked))
    assert "moved" not in text_of(view)
    with session.changing_verdicts() as review:
        review.mark(SPIKE["episode"], "drop")
    left = max(each[STATE][:, 1].max() for id, each in spiked_episodes().items() if id != SPIKE["episode"])
    assert f"y max 9 {left:.4g}" in text_of(view)
    assert SPIKE["episode"] not in tables_of(view)[0].Episode.tolist()


@pytest.mark.parametrize(("side", "key"), [("state", STATE), ("action", "leader")])
def test_a_tail_lists_and_shades_one_feature_s_values(spiked, side, key):
    view = DistributionsView(Session(spiked, action_key="leader"))
    view.options.param.update(dimension="z", tail="above", side=side)
    values = np.concatenate([each[key][:, 2] for each in spiked_episodes().values()])
    q99 = np.quantile(values.astype("f8"), 0.99)
    assert tables_of(view)[0].Frames.sum() == (values > q99).sum()
    assert view._range_search.searched[1] == pytest.approx(q99)
    view.options.param.update(tail="range", low=q99)
    assert set(tables_of(view)[0].Of) <= {"state", "action"}


def test_a_joint_has_one_name_in_the_histograms_the_fans_and_the_table(tmp_path):
    names = {STATE: ["hip.pos", "knee.pos"], "action": ["hip.goal", "knee.goal"]}
    root = write_dataset(tmp_path / "leg", arm_episodes([40] * 3, joints=2), names=names)
    view = DistributionsView(Session(robolens.open_dataset(root)))
    histograms, fans, *_ = (each.object for each in parts(view, pn.pane.HoloViews))
    titles = [
        {text for each in plot.traverse(specs=[hv.Labels]) for text in each["text"] if text[0] in "hk"}
        for plot in (histograms[()], fans)
    ]
    assert titles == [set(tables_of(view)[1].Dimension)] * 2


def test_another_action_key_redraws_it(spiked):
    view = DistributionsView(session := Session(spiked))
    session.action_key = "leader"
    assert set(tables_of(view)[1].Feature) == {"state", "leader"}


@pytest.mark.parametrize("kind", ["absolute", "unpaired", "pack"])
def test_having_no_relative_actions_is_no_error(spiked, tmp_path, kind):
    if kind == "absolute":
        session = Session(spiked, embodiment="LIBERO_PANDA")
    elif kind == "unpaired":
        session = Session(spiked, action_key="effort")
    else:
        session = Session(robolens.open_dataset(write_pack(tmp_path / "pack")))
    view = DistributionsView(session)
    assert not any('role="alert"' in (each.object or "") for each in parts(view, pn.pane.HTML))
    assert ("make no windows" if kind == "pack" else "No action is relative") in text_of(view)


def test_figures_without_a_damaged_file_are_called_partial(tmp_path):
    root = write_dataset(tmp_path / "cut")
    next(root.rglob("episode_000001.parquet")).write_bytes(b"PAR1")
    text = text_of(DistributionsView(Session(robolens.open_dataset(root))))
    assert "These figures are partial" in text
    assert "episode_000001.parquet" in text


def test_odd_values_are_drawn_without_an_error(tmp_path):
    frames = 20
    odd = [np.zeros(frames), np.full(frames, np.nan), np.full(frames, 1e30), np.arange(frames) * 1e-30]
    odd += [1e6 + np.arange(frames) * 1e-9, np.r_[np.inf, np.ones(frames - 1)]]
    root = write_dataset(tmp_path / "odd", {0: dict.fromkeys((STATE, "action"), np.stack(odd, axis=1))})
    view = DistributionsView(Session(robolens.open_dataset(root)))
    assert "unexpected" not in text_of(view)
    assert len(pn.panel(view).get_root().references()) > 100


def test_a_wide_feature_is_shown_a_page_at_a_time(tmp_path):
    root = write_dataset(tmp_path / "wide", {0: {"touch": np.zeros((3, 10, 15), "f4")}})
    pages = histogram_groups(robolens.open_dataset(root), None)
    assert [len(each.cells) for title, each in pages.items() if "touch" in title] == [
        MAX_CELLS,
        MAX_CELLS,
        22,
    ]


@pytest.mark.parametrize("ends", [(0, 1), (-3e-9, 2e-9), (152.2, 152.21), (0, 4e15), (5, 5)])
def test_ticks_lie_within_the_axis_and_differ(ends):
    low, high = padded_range(*ends)
    values, texts = zip(*ticks((low, high), 6), strict=True)
    assert low <= values[0] <= values[-1] <= high
    assert len(set(texts)) == len(texts)
    assert [float(text.replace(",", "")) for text in texts] == pytest.approx(values, abs=(high - low) / 100)


def test_summaries_plot_as_histograms_and_relative_ones_as_fans(spiked):
    histograms = robolens.summarize(spiked).plot("action")
    assert histograms.Rectangles.I["frames"].sum() == 7 * spiked.frames
    fans = robolens.summarize_relative(spiked, "inferred", horizon=5).plot()
    assert sum(len(each.data) for each in fans.traverse(specs=hv.Polygons)) == 7
    for plot in (histograms, fans, robolens.summarize(spiked).plot()):
        assert hv.render(plot, backend="bokeh").references()


def test_constant_dimensions_alone_can_be_drawn(tmp_path):
    root = write_dataset(tmp_path, {0: {STATE: np.zeros((40, 2)), "action": np.zeros((40, 2))}})
    assert hv.render(robolens.summarize(root).plot("action")).renderers
