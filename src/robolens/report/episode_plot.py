"""One episode's curves as a figure."""

from typing import Any

from robolens.embodiments.loading import EmbodimentSource, embodiment_or_none
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.report.joints import joint_sides, joints_to_draw

_MOST_CELLS = 96


def plot_episode(dataset: DatasetSource, episode: int, embodiment: EmbodimentSource = None) -> Any:
    """A HoloViews figure with a cell for each of the first 96 joints: its state and action over time."""
    from robolens.plots import colors
    from robolens.plots.figures import enable_notebook_display, stack_figures
    from robolens.plots.paths import PathBand, Paths, plot_paths
    from robolens.plots.svg import frames_to_draw

    dataset = open_dataset(dataset)
    joints = joints_to_draw(dataset, embodiment_or_none(dataset, embodiment))[:_MOST_CELLS]
    rows = dataset.read(episode, dict.fromkeys(key for joint in joints for key, _ in joint.dimensions))
    last, cells = dataset.episodes[episode].length - 1, []
    for joint in joints:
        lines = []
        for side, (key, dim) in joint_sides(joint).items():
            values = rows[key].reshape(last + 1, -1)[:, dim].astype(float)
            frames, color = (
                frames_to_draw(values).clip(0, last),
                colors.ACTION if side == "action" else colors.STATE,
            )
            lines.append(PathBand(None, values[frames], None, color, frames / max(last, 1)))
        cells.append(Paths(joint.label(dataset), tuple(lines), ("0", f"frame {last:,}")))
    enable_notebook_display()
    return stack_figures(
        {f"Episode {episode} of {dataset.name}: state (blue) and action (orange)": plot_paths(cells)}
    )
