"""Small synthetic datasets with one oddity each, and what each trainer does with them.

`make test-trainers` shows that the trainers do what this table says. The ordinary tests show that
`check --trainer` gives the error that it names, and passes the rest.
"""

import io
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from robolens import norm_gr00t
from tests.support.damage import V3_EPISODES, edit_feature, edit_info, edit_rows
from tests.support.datasets import CAMERA, edit_json, paint, painted, stamp, write_dataset
from tests.support.exports import declare, decoded, with_column
from tests.support.videos import Film, videos_in

STATE = "observation.state"
VERSIONS = {"lerobot": "v3.0", "gr00t": "v2.1", "openpi": "v2.1"}
_GROUPS = {"arm": {"start": 0, "end": 2}, "gripper": {"start": 2, "end": 3}}
MODALITY = json.dumps(
    {
        "state": _GROUPS,
        "action": _GROUPS,
        "video": {"top": {"original_key": CAMERA}},
        "annotation": {"task": {"original_key": "task_index"}},
    }
)


@dataclass(frozen=True)
class Expected:
    """What the trainer does, and the error that `check --trainer` gives, if any."""

    outcome: str
    check: str | None = None


READS = Expected("reads")


def fails(check):
    """The trainer raises an exception."""
    return Expected("fails", check)


def misreads(check):
    """The trainer raises nothing, and gives the policy wrong or incomplete samples."""
    return Expected("misreads", check)


def overlooks(check):
    """The trainer gives the rows as they are stored. They are damaged, so `check` fails with any trainer."""
    return Expected("reads", check)


@dataclass(frozen=True)
class Case:
    """A sound dataset, and a function that then alters it.

    Attributes:
        pictures: "video", "rows" if `alter` puts them into the rows, or None.
        version: The format, if it is not the one that the trainer reads.
    """

    name: str
    alter: Callable
    expected: dict[str, Expected]
    pictures: str | None = None
    ids: tuple[int, ...] = (0, 1, 2)
    version: str | None = None
    least_frames: int = 5

    def __str__(self):
        return self.name

    @property
    def has_pictures(self):
        return self.pictures is not None

    @property
    def tasks(self):
        return {id: ("lift the cube", "push it")[position % 2] for position, id in enumerate(self.ids)}

    @property
    def episodes(self):
        """Whole numbers, which survive any cast. A state begins with its episode and its frame."""
        episodes = {}
        for id in self.ids:
            frames = np.arange(self.least_frames + id % 3)
            state = np.stack([np.full_like(frames, id), frames, frames**2 - id], axis=1).astype("f4")
            episodes[id] = {STATE: state, "action": state[:, ::-1] * 2 + 1}
        return episodes

    def write(self, root, trainer):
        version = self.version or VERSIONS[trainer]
        cameras = [CAMERA] if self.pictures == "video" else []
        write_dataset(root, self.episodes, version=version, cameras=cameras, tasks=self.tasks, per_file=2)
        write_statistics(root, self.episodes, version)
        (root / "meta/modality.json").write_text(MODALITY)
        if not cameras:
            edit_json(root / "meta/modality.json", lambda modality: modality.pop("video"))
        self.alter(root)
        return root


TABLE: list[tuple[Case, str]] = []


def case(name, alter=lambda root: None, *, every=None, **options):
    """Add a row. `every` is for each trainer that is not named. A trainer with no entry is not tried."""
    expected = {trainer: each for trainer in VERSIONS if (each := options.pop(trainer, every))}
    TABLE.extend((Case(name, alter, expected, **options), trainer) for trainer in expected)


def write_statistics(root, episodes, version):
    def statistics(columns):
        figures = {"min": np.min, "max": np.max, "mean": np.mean, "std": np.std}
        return {
            key: {name: figure(rows, axis=0).tolist() for name, figure in figures.items()}
            | {"count": [len(rows)]}
            for key, rows in columns.items()
        }

    whole = {key: np.concatenate([each[key] for each in episodes.values()]) for key in (STATE, "action")}
    (root / "meta/stats.json").write_text(json.dumps(statistics(whole)))
    if version == "v2.1":
        lines = (
            json.dumps({"episode_index": id, "stats": statistics(each)}) for id, each in episodes.items()
        )
        (root / "meta/episodes_stats.jsonl").write_text("\n".join(lines) + "\n")


# Ways to alter a dataset. Each returns a function of its folder, and works on v2 and v3.0 unless it says so.


def is_v3(root):
    return (root / V3_EPISODES).exists()


def episode_table(root):
    return root / (V3_EPISODES if is_v3(root) else "meta/episodes.jsonl")


def row_files(root):
    return sorted(root.glob("data/*/*.parquet"))


def both(*alterations):
    return lambda root: [alter(root) for alter in alterations]


def info(**fields):
    return lambda root: edit_info(root, **fields)


def feature(key, **fields):
    return lambda root: edit_feature(root, key, **fields)


def in_json(file, change):
    return lambda root: edit_json(root / "meta" / file, change)


def in_lines(file, change):
    return lambda root: edit_rows(root / "meta" / file, change)


def in_episode_table(change):
    return lambda root: edit_rows(episode_table(root), change)


def in_bytes(pattern, change):
    return lambda root: [path.write_bytes(change(path.read_bytes())) for path in root.glob(f"meta/{pattern}")]


def with_bom(file):
    return in_bytes(file, lambda content: b"\xef\xbb\xbf" + content)


def without_file(pattern):
    return lambda root: [path.unlink() for path in root.glob(pattern)]


def in_tables(change, files=slice(None)):
    return lambda root: [pq.write_table(change(pq.read_table(path)), path) for path in row_files(root)[files]]


def column(key, values, files=slice(None), **entry):
    """Set a column to `values(the rows as a data frame)`, and declare it if `entry` is given."""
    store = in_tables(lambda table: with_column(table, key, pa.array(values(table.to_pandas()))), files)
    return both(store, lambda root: entry and declare(root, key, **{"shape": [1], "names": None} | entry))


def constant(key, value, kind=None, **entry):
    return column(key, lambda rows: pa.array([value] * len(rows), kind), **entry)


def cast(key, kind, files=slice(None)):
    return in_tables(lambda table: with_column(table, key, table[key].cast(kind)), files)


def without_column(key):
    undeclare = in_json("info.json", lambda info: info["features"].pop(key))
    return both(in_tables(lambda table: table.drop_columns(key)), undeclare)


def timestamps(seconds):
    return column("timestamp", lambda rows: seconds(rows.frame_index.to_numpy()).astype("f4"))


def renamed(old, new):
    def alter(root):
        in_tables(lambda table: table.rename_columns({old: new}))(root)
        in_bytes("[eis]*.json*", lambda content: content.replace(f'"{old}"'.encode(), f'"{new}"'.encode()))(
            root
        )
        for group in ("arm", "gripper"):
            side = "state" if old == STATE else "action"
            modality_entry(side, group, original_key=new)(root)

    return alter


def modality_entry(section, name, **fields):
    return in_json(
        "modality.json", lambda file: file.setdefault(section, {}).setdefault(name, {}).update(fields)
    )


def annotated(features, files=slice(None)):
    """Give the files of rows the metadata that the `datasets` package writes."""
    text = json.dumps({"info": {"features": features}})
    return in_tables(lambda table: table.replace_schema_metadata({"huggingface": text}), files)


def rows_moved(template):
    """Name the files of rows by `template`, where NUMBER is the file's number."""

    def alter(root):
        field = "{file_index:d}" if is_v3(root) else "{episode_index:d}"
        for number, path in enumerate(row_files(root)):
            (target := root / template.replace("NUMBER", str(number))).parent.mkdir(
                parents=True, exist_ok=True
            )
            path.rename(target)
        edit_info(root, data_path=template.replace("NUMBER", field))

    return alter


def last_file_copied(name):
    def alter(root):
        (root / name).parent.mkdir(exist_ok=True)
        shutil.copy(row_files(root)[-1], root / name)

    return alter


def extra_file(name, content):
    return lambda root: (root / name).write_bytes(content)


def task_table(change):
    """Store `change(a data frame with the columns task and task_index)` as v3.0's task table."""
    tasks = pd.DataFrame({"task_index": [0, 1], "task": ["lift the cube", "push it"]})
    return lambda root: change(tasks).to_parquet(root / "meta/tasks.parquet")


def tasks_numbered_from_5(root):
    column("task_index", lambda rows: rows.task_index + 5)(root)
    if is_v3(root):
        task_table(lambda tasks: tasks.assign(task_index=[5, 6]).set_index("task"))(root)
    else:
        in_lines(
            "tasks.jsonl", lambda lines: [each.update(task_index=each["task_index"] + 5) for each in lines]
        )(root)


def pictures_of(rows, size):
    return [paint(stamp(*each), size) for each in zip(rows.episode_index, rows.frame_index, strict=True)]


def png_column(key):
    def encoded(picture):
        Image.fromarray(picture).save(buffer := io.BytesIO(), "PNG")
        return {"bytes": buffer.getvalue(), "path": "frame.png"}

    entry = {"dtype": "image", "shape": [16, 16, 3], "names": ["height", "width", "channels"]}
    return column(key, lambda rows: list(map(encoded, pictures_of(rows, (16, 16)))), **entry)


def uint8_pictures(size):
    def values(rows):
        nested = pa.list_(pa.list_(pa.list_(pa.uint8())))
        return pa.array([picture.tolist() for picture in pictures_of(rows, (size, size))], nested)

    return column(CAMERA, values, dtype="uint8", shape=[size, size, 3])


def language_column(**entry):
    texts = [(name, pa.string()) for name in ("role", "content", "style", "camera")]
    kind = pa.list_(pa.struct([*texts, ("tool_calls", pa.list_(pa.string()))]))
    return constant("language_events", [{"role": "user", "content": "wait"}], kind, **entry)


def videos(change=list, codec="libx264", rate=30, times=lambda frame: frame, options=None, muxer=None):
    """Encode `change(the pictures)` again. `times` gives a picture's time in frames."""

    def alter(root):
        for path in root.glob("videos/**/*.mp4"):
            with av.open(str(path)) as container:
                pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
            with av.open(str(path), "w", options=muxer) as container:
                stream = container.add_stream(codec, rate, options or {"bf": "0"})
                stream.height, stream.width = pictures[0].shape[:2]
                stream.codec_context.time_base = Fraction(1, rate * 100)
                for number, picture in enumerate(change(pictures)):
                    frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
                    frame.pts = round(times(number) * 100)
                    container.mux(stream.encode(frame))
                container.mux(stream.encode())

    return alter


def filmed(film):
    """Write the videos again as `film` says."""

    def alter(root):
        for path in videos_in(root):
            film.write(path, list(map(painted, decoded(path)[1])))

    return alter


def backslashes_in(key):
    return in_json("info.json", lambda info: info.update({key: info[key].replace("/", "\\")}))


def without_field(*path):
    def change(content):
        for key in path[:-1]:
            content = content[key]
        del content[path[-1]]

    return change


def in_episode_statistics(change):
    return in_lines("episodes_stats.jsonl", lambda lines: [change(line["stats"]) for line in lines])


def v2(expected):
    return {"gr00t": expected, "openpi": expected}


VIDEO = {"pictures": "video"}
MATRIX = constant("pose", [[1.0, 2.0]] * 2, dtype="float64", shape=[2, 2])
LIST = {"action": {"feature": {"dtype": "float32", "_type": "Value"}, "_type": "List"}}
IMAGE = {CAMERA: {"_type": "Image"}}
B_FRAMES = {"x264-params": "bframes=2:b-adapt=0:scenecut=0"}

case("sound", every=READS, **VIDEO)
case("no camera", every=READS)

# Versions
case("v3.0", version="v3.0", **v2(fails("trainer_version")))
case("v2.1", version="v2.1", lerobot=fails("trainer_version"))
case("v2.0", version="v2.0", lerobot=fails("trainer_version"), **v2(READS))
case("v3.0 labelled v2.1", info(codebase_version="v2.1"), lerobot=fails("version_label"))
case("v2.1 labelled v3.0", info(codebase_version="v3.0"), **v2(overlooks("version_label")))
case("version without v", info(codebase_version="2.1"), **v2(READS))
case("version as a number", info(codebase_version=2.1), gr00t=READS, openpi=fails("metadata_field"))
case("v3.0 as a number", info(codebase_version=3.0), lerobot=fails("metadata_field"))

# Metadata as people save it
case("BOM in info.json", with_bom("info.json"), every=fails("metadata_text"))
case(
    "UTF-16 info.json",
    in_bytes("info.json", lambda b: b.decode().encode("utf-16")),
    every=fails("metadata_text"),
)
case("BOM in stats.json", with_bom("stats.json"), lerobot=fails("metadata_text"), **v2(READS))
case("BOM in v2.0's stats.json", with_bom("stats.json"), version="v2.0", openpi=fails("metadata_text"))
case("BOM in modality.json", with_bom("modality.json"), every=READS, gr00t=fails("metadata_text"))
case("BOM in tasks.jsonl", with_bom("tasks.jsonl"), gr00t=fails("metadata_text"), openpi=READS)
case("blank last line", in_bytes("episodes.jsonl", lambda b: b + b"\n"), **v2(fails("metadata_text")))
case("CRLF", in_bytes("*.json*", lambda b: b.replace(b"\n", b"\r\n")), every=READS)

# info.json
case("fps as a float", info(fps=30.0), every=READS, **VIDEO)
case("fps as text", info(fps="30"), every=fails("metadata_field"), gr00t=READS)
case(
    "no chunks_size",
    in_json("info.json", without_field("chunks_size")),
    lerobot=READS,
    **v2(fails("metadata_field")),
)
case("chunks_size 0", info(chunks_size=0), every=fails("metadata_field"))
case("chunks_size null", info(chunks_size=None), every=fails("metadata_field"))
case("file size 0", info(data_files_size_in_mb=0), every=READS, lerobot=fails("metadata_field"))
case("total_frames as text", info(total_frames="18"), every=READS, lerobot=fails("metadata_field"))
case("no video_path and no video", info(video_path=None), every=READS)
case("unknown field", info(lab="north"), every=READS)
case("no robot_type", in_json("info.json", without_field("robot_type")), every=READS)
case(
    "too few total_frames",
    info(total_frames=10),
    lerobot=misreads("wrong_total"),
    gr00t=overlooks("wrong_total"),
    openpi=overlooks("wrong_total"),
)
case(
    "too many total_episodes",
    info(total_episodes=4),
    every=fails("wrong_total"),
    gr00t=overlooks("wrong_total"),
)
case("too many total_tasks", info(total_tasks=7), every=READS)
case("total_tasks 0", info(total_tasks=0), every=READS, lerobot=fails("metadata_field"))
case("shape as a number", feature("action", shape=3), every=fails("metadata_field"), gr00t=READS)
case("shape []", feature("timestamp", shape=[]), every=READS, lerobot=fails("metadata_field"))
case("dtype float", feature("action", dtype="float"), every=READS)
case(
    "dtype in capitals",
    feature("action", dtype="FLOAT32"),
    lerobot=fails("metadata_field"),
    gr00t=fails("integer_joints"),
    openpi=READS,
)
case(
    "wrong width declared",
    feature("action", shape=[4]),
    every=overlooks("declared_feature"),
    lerobot=fails("declared_feature"),
)
case(
    "absent feature declared",
    lambda root: declare(root, "force", dtype="float32", shape=[2]),
    every=fails("declared_feature"),
    openpi=overlooks("declared_feature"),
)

# Paths
case("own file names", rows_moved("data/part/take_NUMBER.parquet"), every=READS)
case("v3.0 with v2's file names", rows_moved("data/chunk-000/episode_NUMBER.parquet"), lerobot=READS)
case("rows directly in data", rows_moved("data/NUMBER.parquet"), every=fails("row_files"), openpi=READS)
case("rows outside data", rows_moved("rows/all/NUMBER.parquet"), every=fails("row_files"))
case(
    "unpadded numbers",
    rows_moved("data/all/NUMBER.parquet"),
    ids=tuple(range(22)),
    lerobot=misreads("row_order"),
    gr00t=READS,
    openpi=fails("row_order"),
)
case("backslashes in data_path", backslashes_in("data_path"), lerobot=READS, **v2(fails("metadata_field")))
case("backslashes in video_path", backslashes_in("video_path"), every=fails("metadata_field"), **VIDEO)
case(
    "stray copy of rows",
    last_file_copied("data/chunk-000/copy.parquet"),
    lerobot=misreads("row_files"),
    gr00t=misreads("row_files"),
    openpi=fails("row_files"),
)
case(
    "v2 file in v3.0",
    last_file_copied("data/chunk-000/episode_000002.parquet"),
    lerobot=misreads("row_files"),
)
case(
    "v3.0 file in v2",
    last_file_copied("data/chunk-000/file-000.parquet"),
    gr00t=misreads("row_files"),
    openpi=fails("row_files"),
)
case(
    "macOS ._ file",
    extra_file("data/chunk-000/._rows.parquet", b"\0\5\26\7"),
    every=fails("row_files"),
    openpi=READS,
)
case(
    "text file among the rows",
    extra_file("data/chunk-000/notes.txt", b"day 1"),
    every=READS,
    openpi=fails("row_files"),
)
case("README among the rows", extra_file("data/README.md", b"day 1"), every=READS)
case(
    "copy in a deeper folder",
    last_file_copied("data/chunk-000/old/copy.parquet"),
    every=READS,
    openpi=fails("row_files"),
)
case(
    "stray copy, with GR00T's statistics",
    both(last_file_copied("data/chunk-000/copy.parquet"), norm_gr00t),
    gr00t=READS,
)
case("missing rows", lambda root: row_files(root)[-1].unlink(), every=fails("missing_file"))
case("no tasks.jsonl", without_file("meta/tasks.jsonl"), **v2(fails("missing_file")))
case(
    "macOS ._ file in the episode table",
    extra_file("meta/episodes/chunk-000/._file-000.parquet", b"\0\5\26\7"),
    lerobot=fails("episode_files"),
)
case(
    "episode table directly in meta/episodes",
    lambda root: episode_table(root).rename(root / "meta/episodes/all.parquet"),
    lerobot=fails("episode_files"),
)

# Columns
case(
    "state in pieces",
    renamed(STATE, "observation.states.joint"),
    lerobot=fails("policy_features"),
    gr00t=READS,
)
case("actions for action", renamed("action", "actions"), lerobot=fails("policy_features"), gr00t=READS)
case("undeclared column", constant("force", 1.5), every=READS, lerobot=fails("undeclared_column"))
case(
    "pandas index column",
    column("__index_level_0__", lambda rows: rows["index"]),
    every=READS,
    lerobot=fails("column_type"),
)
case("text column", constant("remark", "fine", dtype="string"), every=READS)
case(
    "column of text lists",
    constant("tags", ["a", "b"], dtype="string", shape=[2]),
    every=fails("column_type"),
    gr00t=READS,
)
case("language column", language_column(dtype="language"), every=READS, openpi=fails("column_type"))
case(
    "undeclared language column",
    language_column(),
    lerobot=fails("undeclared_column"),
    gr00t=READS,
    openpi=fails("column_type"),
)
case("empty language column", constant("language_events", [], dtype="language"), every=READS)
case("flag", constant("done", False, dtype="bool"), every=READS)
case("matrix", MATRIX, every=READS, gr00t=fails("stats_missing"))
case("matrix, with GR00T's statistics", both(MATRIX, norm_gr00t), gr00t=READS)
case(
    "text column with gaps",
    column("remark", lambda rows: ["fine" if n % 2 else None for n in rows.frame_index], dtype="string"),
    every=READS,
    lerobot=fails("column_type"),
)
case("whole numbers declared as integers", constant("force", 2.0, dtype="int64"), every=READS)
case("List annotation in a later file", annotated(LIST, slice(1, 2)), openpi=READS)
case(
    "matrix stored flat",
    constant("pose", [1.0] * 4, dtype="float64", shape=[2, 2]),
    every=READS,
    lerobot=fails("column_type"),
)
case("one-wide list", constant("force", [1.5], dtype="float64"), every=READS, lerobot=fails("column_type"))
case("float64 declared as float32", cast("action", pa.list_(pa.float64())), every=READS)
case("float64 in one file", cast("action", pa.list_(pa.float64()), slice(1, 2)), every=READS)
case("fixed-size lists", cast("action", pa.list_(pa.float32(), 3)), every=READS)
case(
    "fractions declared as integers",
    constant("force", 1.5, dtype="int64"),
    every=READS,
    lerobot=fails("column_type"),
)
case(
    "column in one file only",
    column("force", lambda rows: rows.timestamp, slice(1, 2)),
    lerobot=fails("undeclared_column"),
    gr00t=READS,
    openpi=fails("column_type"),
)
case(
    "integer actions",
    both(cast("action", pa.list_(pa.int64())), feature("action", dtype="int64")),
    lerobot=misreads("integer_joints"),
    gr00t=fails("integer_joints"),
    openpi=READS,
)
case("List annotation", annotated(LIST), every=READS, openpi=fails("list_annotation"))
case(
    "NaN in an action",
    column("action", lambda rows: [each * np.float32("nan") for each in rows.action], slice(1)),
    every=misreads("non_finite"),
)
case("no frame_index", without_column("frame_index"), every=READS)
case("no index", without_column("index"), every=READS, lerobot=fails("missing_bookkeeping"))
case("no timestamp", without_column("timestamp"), every=READS, openpi=fails("missing_bookkeeping"))
case(
    "no timestamp, with video",
    without_column("timestamp"),
    every=fails("missing_bookkeeping"),
    gr00t=READS,
    **VIDEO,
)
case("no episode_index", without_column("episode_index"), gr00t=READS, openpi=fails("missing_bookkeeping"))
case(
    "no task_index", without_column("task_index"), every=fails("missing_bookkeeping"), gr00t=fails("modality")
)

# Order
case("gap in episode ids", ids=(0, 1, 3), every=fails("episode_order"), gr00t=READS)
case("episodes from 1", ids=(1, 2, 3), every=fails("episode_order"), gr00t=READS)
case("episode table reversed", in_episode_table(list.reverse), every=READS, lerobot=misreads("episode_order"))
case(
    "wrong length listed",
    in_episode_table(lambda rows: rows[0].update(length=4)),
    lerobot=overlooks("episode_length"),
    gr00t=misreads("episode_length"),
    openpi=fails("episode_length"),
)
case(
    "index from 100",
    column("index", lambda rows: rows["index"] + 100),
    every=READS,
    lerobot=misreads("row_order"),
)
case(
    "index from 0 in each episode",
    column("index", lambda rows: rows.frame_index),
    every=READS,
    lerobot=misreads("row_numbers"),
)
case("frame_index from 1", column("frame_index", lambda rows: rows.frame_index + 1), every=READS)
case(
    "rows stored backwards",
    in_tables(lambda table: table.sort_by([("episode_index", "ascending"), ("index", "descending")])),
    every=misreads("frame_order"),
    openpi=fails("frame_order"),
)
case(
    "episodes interleaved",
    in_tables(lambda table: table.sort_by("frame_index")),
    lerobot=misreads("scattered_rows"),
)
case(
    "an episode with no rows",
    both(
        in_episode_table(lambda rows: rows.append(rows[-1] | {"episode_index": 3, "length": 0})),
        info(total_episodes=4),
    ),
    every=fails("empty_episode"),
)
case(
    "wrong row range",
    in_episode_table(lambda rows: rows[0].update(dataset_to_index=3)),
    lerobot=misreads("row_range"),
)

# Tasks
case("tasks from 5", tasks_numbered_from_5, every=READS, lerobot=fails("task_order"))
case(
    "task table reversed",
    task_table(lambda tasks: tasks.set_index("task")[::-1]),
    lerobot=misreads("task_order"),
)
case("task lines reversed", in_lines("tasks.jsonl", list.reverse), **v2(READS))
case("task text as a named index", task_table(lambda tasks: tasks.set_index("task")), lerobot=READS)
case("task text as a column", task_table(lambda tasks: tasks), lerobot=misreads("task_text_column"))
case(
    "task_index as the index",
    task_table(lambda tasks: tasks.set_index(pd.Index(np.array([0, 1], "i4"), name="id"))),
    lerobot=misreads("task_text_column"),
)
case(
    "task text in a double index",
    task_table(lambda tasks: tasks.set_index(["task", "task_index"])),
    lerobot=misreads("task_text_column"),
)
case(
    "task text as a column, v2's file names",
    both(rows_moved("data/chunk-000/episode_NUMBER.parquet"), task_table(lambda tasks: tasks)),
    lerobot=misreads("task_text_column"),
)
case(
    "task text under another key",
    in_bytes("tasks.jsonl", lambda b: b.replace(b'"task"', b'"text"')),
    **v2(fails("metadata_field")),
)
case(
    "task ids as text",
    in_lines(
        "tasks.jsonl", lambda lines: [each.update(task_index=str(each["task_index"])) for each in lines]
    ),
    **v2(fails("metadata_field")),
)
case("unknown task", column("task_index", lambda rows: rows.task_index * 9), every=fails("unknown_task"))

# Time
case("jitter", timestamps(lambda n: n / 30 + n % 2 * 0.002), every=READS, openpi=fails("timestamp_jitter"))
case(
    "jitter, with video",
    timestamps(lambda n: n / 30 + n % 2 * 0.002),
    every=fails("video_tolerance"),
    gr00t=READS,
    **VIDEO,
)
case("jitter of 0.05 ms", timestamps(lambda n: n / 30 + n % 2 * 5e-5), every=READS, **VIDEO)
case(
    "gap",
    timestamps(lambda n: (n + (n > 2) * 3) / 30),
    every=overlooks("timestamp_gap"),
    openpi=fails("timestamp_gap"),
)
case("slow clock", timestamps(lambda n: n / 22), every=READS, openpi=fails("timestamp_jitter"))
case("29.97 fps for 30", timestamps(lambda n: n / 29.97), least_frames=1100, ids=(0, 1), openpi=READS)
case(
    "clock from 2,000 s",
    timestamps(lambda n: n / 30 + 2000),
    least_frames=20,
    every=READS,
    openpi=fails("timestamp_jitter"),
)
case(
    "Unix time",
    both(
        column("timestamp", lambda rows: rows.frame_index / 30 + 1.7e9), feature("timestamp", dtype="float64")
    ),
    every=READS,
    openpi=fails("timestamp_jitter"),
)
case("clock from 2 s", timestamps(lambda n: n / 30 + 2), every=READS)
case(
    "clock from 2 s, with video",
    timestamps(lambda n: n / 30 + 2),
    every=fails("video_timing"),
    gr00t=READS,
    **VIDEO,
)

# Pictures
case("AV1", videos(codec="libsvtav1", options={"preset": "12"}), every=READS, **VIDEO)
case("B-frames", videos(options=B_FRAMES), every=READS, **VIDEO)
# Whether GR00T gets other pictures depends on where the keyframes lie. `check` refuses all such files.
case(
    "B-frames with no edit list",
    filmed(Film(muxing={"use_editlist": "0"})),
    least_frames=40,
    every=fails("video_edit_list"),
    gr00t=misreads("video_edit_list"),
    **VIDEO,
)
case(
    "open groups of pictures",
    videos(codec="libx265", options={"g": "2", "x265-params": "log-level=none"}),
    every=fails("video_open_groups"),
    gr00t=READS,
    **VIDEO,
)
case(
    "video with a pause",
    videos(times=lambda frame: frame + (frame > 2) * 0.4),
    every=fails("video_tolerance"),
    gr00t=READS,
    **VIDEO,
)
case(
    "late video start",
    videos(times=lambda frame: frame + 15),
    every=fails("video_timing"),
    gr00t=READS,
    **VIDEO,
)
case(
    "video at 25 fps",
    videos(rate=25),
    lerobot=fails("video_length"),
    gr00t=READS,
    openpi=fails("video_timing"),
    **VIDEO,
)
case(
    "video too short",
    videos(lambda pictures: pictures[:-2]),
    every=fails("video_length"),
    lerobot=fails("window_past_end"),
    **VIDEO,
)
case(
    "video too long",
    videos(lambda pictures: pictures + pictures[:2]),
    lerobot=READS,
    **v2(overlooks("video_length")),
    **VIDEO,
)
case("missing video", without_file("videos/**/*0.mp4"), every=fails("missing_video"), **VIDEO)
case("camera without names", feature(CAMERA, names=None), every=READS, lerobot=fails("camera_names"), **VIDEO)
case(
    "channels first",
    feature(CAMERA, shape=[3, 96, 128], names=["channels", "height", "width"]),
    every=READS,
    **VIDEO,
)
case(
    "channels first, without names",
    feature(CAMERA, shape=[3, 96, 128], names=None),
    every=READS,
    lerobot=fails("camera_names"),
    **VIDEO,
)
case(
    "channels called rgb",
    feature(CAMERA, names=["height", "width", "rgb"]),
    every=READS,
    lerobot=fails("camera_names"),
    **VIDEO,
)
case(
    "PNG in the rows",
    both(png_column(CAMERA), annotated(IMAGE)),
    pictures="rows",
    every=READS,
    gr00t=misreads("pictures_in_rows"),
)
case(
    "PNG in the rows, in modality.json",
    both(png_column(CAMERA), modality_entry("video", "top")),
    pictures="rows",
    gr00t=fails("pictures_in_rows"),
)
case(
    "PNG in the rows beside a video",
    png_column("observation.images.side"),
    gr00t=READS,
    lerobot=READS,
    **VIDEO,
)
case(
    "PNG in the rows, not annotated",
    png_column(CAMERA),
    pictures="rows",
    lerobot=READS,
    openpi=fails("column_type"),
)
case(
    "uint8 84x84x3",
    uint8_pictures(84),
    pictures="rows",
    lerobot=misreads("picture_dtype"),
    gr00t=misreads("pictures_in_rows"),
    openpi=READS,
)
case(
    "uint8 16x16x3",
    uint8_pictures(16),
    pictures="rows",
    lerobot=misreads("picture_dtype"),
    gr00t=misreads("pictures_in_rows"),
)

# Statistics
case(
    "no statistics",
    without_file("meta/*stats*"),
    lerobot=misreads("stats_missing"),
    gr00t=READS,
    openpi=fails("stats_missing"),
)
case("no statistics, with video", without_file("meta/*stats*"), lerobot=fails("stats_missing"), **VIDEO)
case("no stats.json in v2.1", without_file("meta/stats.json"), **v2(READS))
case("no stats.json in v2.0", without_file("meta/stats.json"), version="v2.0", **v2(READS))
case(
    "cut stats.json", in_bytes("stats.json", lambda b: b[:40]), every=READS, lerobot=fails("stats_unreadable")
)
case(
    "no statistics of the action",
    in_json("stats.json", without_field("action")),
    every=READS,
    lerobot=misreads("stats_missing"),
)
case(
    "no std",
    in_json("stats.json", without_field("action", "std")),
    every=READS,
    lerobot=fails("stats_missing"),
)
case(
    "wrong mean",
    in_json("stats.json", lambda stats: stats["action"].update(mean=[0, 0, 0])),
    lerobot=misreads("stats_differ"),
    **v2(overlooks("stats_differ")),
)
case("GR00T's statistics", norm_gr00t, every=READS, lerobot=fails("stats_stale"))
case(
    "text in stats.json",
    in_json("stats.json", lambda stats: stats.update(by={"tool": "ours"})),
    every=READS,
    lerobot=fails("stats_unreadable"),
)
case(
    "statistics of another width",
    in_json("stats.json", lambda stats: stats["action"].update(std=[1, 1])),
    every=READS,
    lerobot=fails("stats_stale"),
)
case("an episode without statistics", in_lines("episodes_stats.jsonl", list.pop), **v2(READS))
case(
    "episode statistics without count",
    in_episode_statistics(without_field("action", "count")),
    gr00t=READS,
    openpi=fails("stats_unreadable"),
)
case(
    "episode statistics with a bare count",
    in_episode_statistics(lambda stats: stats["action"].update(count=stats["action"]["count"][0])),
    gr00t=READS,
    openpi=fails("stats_unreadable"),
)
case(
    "flat statistics of a camera",
    in_episode_statistics(lambda stats: stats.update({CAMERA: stats["action"]})),
    openpi=fails("stats_unreadable"),
    **VIDEO,
)

# modality.json
case("no modality.json", without_file("meta/modality.json"), every=READS, gr00t=fails("no_modality"))
case("no annotation in modality.json", in_json("modality.json", without_field("annotation")), gr00t=READS)
case(
    "no camera in modality.json",
    in_json("modality.json", without_field("video")),
    gr00t=misreads("modality"),
    **VIDEO,
)
case("no action in modality.json", in_json("modality.json", without_field("action")), gr00t=fails("modality"))
case("slice as text", modality_entry("state", "arm", start="0"), gr00t=fails("modality"))
case("slice as floats", modality_entry("state", "arm", end=2.0), gr00t=fails("modality"))
case("original_key null", modality_entry("state", "arm", original_key=None), gr00t=fails("modality"))
case(
    "scalar without a slice",
    modality_entry("state", "time", original_key="timestamp"),
    gr00t=fails("modality"),
)
case(
    "annotation holds text",
    both(
        constant("remark", "fine", dtype="string"),
        modality_entry("annotation", "task", original_key="remark"),
    ),
    gr00t=fails("modality"),
)
case(
    "annotation holds unknown tasks",
    both(
        constant("annotation.task", 9, dtype="int64"),
        modality_entry("annotation", "task", original_key="annotation.task"),
    ),
    gr00t=fails("modality"),
)
