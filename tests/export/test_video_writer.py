import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import robolens
from robolens.datasets.selection import Selection
from robolens.formats.lerobot.writing import video_writer
from robolens.video.probe import probe_video
from tests.support import exports
from tests.support.datasets import (
    CAMERA,
    arm_episodes,
    paint,
    painted,
    snapshot,
    stamp,
    write_dataset,
    write_video,
)
from tests.support.exports import Stored, packets

LENGTHS = (20, 30, 20, 27)
CUT = Selection((0, 2, 3), {2: (10, 19), 3: (7, 22)})
FIRST_VIDEO = f"videos/chunk-000/{CAMERA}/episode_000000.mp4"


def filmed(root, lengths=LENGTHS, **options):
    return write_dataset(root, arm_episodes(lengths), cameras=[CAMERA], **options)


def shown(root, camera=CAMERA):
    stored = Stored(root)
    return [list(map(painted, stored.pictures(id, camera))) for id in range(len(stored.episodes))]


def expected(selection, lengths=LENGTHS):
    spans = {id: selection.trims.get(id, (0, lengths[id] - 1)) for id in selection.episodes}
    return [[stamp(id, frame) for frame in range(first, last + 1)] for id, (first, last) in spans.items()]


def encoded(result):
    return [id for finding in result.findings if finding.check == "video_encoded" for id in finding.episodes]


def all_packets(root):
    return [packet for path in sorted(root.rglob("*.mp4")) for packet in packets(path)]


@pytest.mark.parametrize("codec", ["libx264", "libsvtav1", "libx265", "mpeg4"])
@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_every_row_shows_its_own_picture_in_either_format(tmp_path, codec, version):
    source = filmed(tmp_path / "arm", version=version, codec=codec, per_file=4)
    before = snapshot(source)
    for format in ("v2.1", "v3.0"):
        out = robolens.export_dataset(source, tmp_path / format, format=format, episodes=CUT).path
        assert shown(out) == expected(CUT)
        assert len(all_packets(out)) == 20 + 10 + 16  # nothing that was cut away lingers in the files
        assert [f for f in robolens.check(out) if f.severity != "note"] == []
    assert snapshot(source) == before


@pytest.mark.parametrize("codec", ["libx264", "libsvtav1", "libx265"])
def test_converting_there_and_back_keeps_every_packet(tmp_path, codec):
    source = filmed(tmp_path / "arm", codec=codec, keyframes=250)
    there = robolens.export_dataset(source, tmp_path / "there", format="v3.0").path
    back = robolens.export_dataset(there, tmp_path / "back", format="v2.1").path
    assert len(list(there.rglob("*.mp4"))) == 1
    assert all_packets(source) == all_packets(there) == all_packets(back)
    assert shown(there) == shown(back) == expected(Selection((0, 1, 2, 3)))


def test_a_whole_file_is_copied_byte_for_byte(tmp_path):
    source = filmed(tmp_path / "arm", [20])
    out = robolens.export_dataset(source, tmp_path / "out").path
    assert (out / FIRST_VIDEO).read_bytes() == (source / FIRST_VIDEO).read_bytes()


def test_only_a_cut_between_keyframes_is_encoded(tmp_path):
    source = filmed(tmp_path / "arm")
    result = robolens.export_dataset(source, tmp_path / "out", episodes=CUT)
    assert encoded(result) == [3]
    assert all_packets(result.path)[20:30] == all_packets(source)[60:70]


def test_any_end_is_exact_among_pictures_that_refer_ahead(tmp_path):
    source = filmed(tmp_path / "arm", [14] * 8, keyframes=250)
    with av.open(str(source / FIRST_VIDEO)) as container:
        assert container.streams.video[0].codec_context.has_b_frames
    ends = Selection(tuple(range(8)), {id: (0, id) for id in range(8)})
    result = robolens.export_dataset(source, tmp_path / "out", format="v3.0", episodes=ends)
    assert shown(result.path) == expected(ends, [14] * 8)
    assert 0 < len(encoded(result)) < 8


@pytest.mark.parametrize("keyframes", [2, 10])
def test_open_groups_that_lerobot_cannot_seek_in_are_encoded_again(tmp_path, keyframes):
    source = filmed(tmp_path / "arm", [20], codec="libx265", keyframes=keyframes)
    results = [robolens.export_dataset(source, tmp_path / each, format=each) for each in ("v2.1", "v3.0")]
    assert [encoded(result) for result in results] == [[0], [0]]
    assert not probe_video(results[0].path / FIRST_VIDEO).open_groups
    assert "video_open_groups" in {
        f.check for f in robolens.check(source, trainer="lerobot") if f.severity == "error"
    }


def test_files_roll_over_by_time(tmp_path, monkeypatch):
    monkeypatch.setattr(video_writer, "_LONGEST_FILE_SECONDS", 50 / 30)
    out = robolens.export_dataset(filmed(tmp_path / "arm"), tmp_path / "out", format="v3.0").path
    assert [entry[f"videos/{CAMERA}/file_index"] for entry in Stored(out).episodes] == [0, 0, 1, 1]
    assert shown(out) == expected(Selection((0, 1, 2, 3)))


def test_a_camera_on_another_clock_ends_up_on_the_rows(tmp_path):
    source = filmed(tmp_path / "arm", [20, 20])
    write_video(source / FIRST_VIDEO, [paint(number) for number in range(20)], fps=25)
    twice_as_fast = source / FIRST_VIDEO.replace("0.mp4", "1.mp4")
    write_video(twice_as_fast, [paint(number) for number in range(40)], fps=60)
    out = robolens.export_dataset(source, tmp_path / "out", accept=["video_length"]).path
    assert shown(out) == [list(range(20)), list(range(0, 40, 2))]


def test_a_rate_that_is_no_whole_number_stays_within_tolerance(tmp_path):
    source = filmed(tmp_path / "arm")
    (source / "meta/info.json").write_text((source / "meta/info.json").read_text().replace(": 30", ": 29.97"))
    out = robolens.export_dataset(source, tmp_path / "out", format="v3.0", episodes=CUT).path
    assert shown(out) == expected(CUT)


def test_encoding_again_keeps_the_colours(tmp_path):
    source = filmed(tmp_path / "arm", [12])
    with av.open(str(source / FIRST_VIDEO), "w") as container:
        stream = container.add_stream("libx264", 30)
        encoder = stream.codec_context
        encoder.height, encoder.width = 96, 128
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, 2  # BT.709, full range
        for _ in range(12):
            frame = av.VideoFrame.from_ndarray(np.full((96, 128, 3), (220, 40, 90), np.uint8))
            container.mux(
                stream.encode(frame.reformat(format="yuv420p", dst_colorspace=1, dst_color_range=2))
            )
        container.mux(stream.encode())
    result = robolens.export_dataset(source, tmp_path / "out", episodes=Selection((0,), {0: (3, 9)}))
    stored = Stored(result.path)
    assert encoded(result) == [0]
    np.testing.assert_allclose(stored.pictures(0, CAMERA)[0][48, 64], (220, 40, 90), atol=4)
    np.testing.assert_allclose(np.ravel(stored.stats[CAMERA]["mean"]) * 255, (220, 40, 90), atol=4)


def test_depth_video_stays_exact_and_its_statistics_are_in_its_units(tmp_path):
    source = write_dataset(tmp_path / "arm", arm_episodes([6, 8]))
    exports.add_depth_video(source, [6, 8])
    out = robolens.export_dataset(
        source, tmp_path / "out", format="v3.0", episodes=Selection((0, 1), {1: (3, 6)})
    )
    stored = Stored(out.path)
    codes = [exports.depth_of(1, frame) for frame in range(3, 7)]
    np.testing.assert_array_equal(stored.pictures(1, exports.DEPTH_VIDEO), codes)
    assert stored.info["features"][exports.DEPTH_VIDEO]["info"].items() >= exports.DEPTH_INFO.items()
    figures = stored.stats[exports.DEPTH_VIDEO]
    np.testing.assert_allclose([figures["min"], figures["max"]], [[[[100]]], [[[4000]]]], atol=2)


@pytest.mark.parametrize("format", ["v2.1", "v3.0"])
def test_pictures_in_the_rows_are_copied_as_they_are_and_marked_as_images(tmp_path, format):
    source = write_dataset(tmp_path / "arm", arm_episodes([4, 6]), version="v3.0")
    exports.add_stills(source)
    given = pq.read_table(source / "data/chunk-000/file-000.parquet")
    cut = Selection((1,), {1: (2, 4)})
    stored = Stored(robolens.export_dataset(source, tmp_path / "out", format=format, episodes=cut).path)
    for key in (exports.STILLS, exports.DEPTH_STILLS):
        assert stored.rows[key].to_pylist() == given[key].to_pylist()[6:9]
        assert f'"{key}": {{"_type": "Image"}}' in stored.rows.schema.metadata[b"huggingface"].decode()
    assert np.shape(stored.stats[exports.STILLS]["mean"]) == (3, 1, 1)
    np.testing.assert_allclose(stored.stats[exports.DEPTH_STILLS]["mean"], [[[2047.5]]], rtol=0.02)


def test_a_picture_that_is_only_named_is_taken_into_the_rows(tmp_path):
    source = write_dataset(tmp_path / "arm", arm_episodes([2]))
    exports.add_stills(source)
    picture = pq.read_table(next(source.glob("data/*/*")))[exports.STILLS][1]["bytes"].as_py()
    (source / "one.png").write_bytes(picture)
    named = pa.array([{"bytes": None, "path": "one.png"}] * 2)
    exports.edit_rows(source, lambda table: exports.with_column(table, exports.STILLS, named))
    stored = Stored(robolens.export_dataset(source, tmp_path / "out").path)
    assert [each["bytes"] for each in stored.rows[exports.STILLS].to_pylist()] == [picture] * 2
