import io
import tarfile

import pytest
from hypothesis import given, settings

from robolens.formats.webdataset.tar import TarError, TruncatedTarError, list_members
from tests.support.mutations import spoilt
from tests.support.packs import write_shard

FILES = [("a.txt", b"one"), ("d" * 90 + "/" + "n" * 60 + ".bin", bytes(range(256)) * 2), ("画.jpg", b"")]


def listed(path):
    data = path.read_bytes()
    with path.open("rb") as file:
        return [(each.name, data[each.offset : each.offset + each.size]) for each in list_members(file)]


def archive(files):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        for name, data in files:
            header = tarfile.TarInfo(name)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
        end = tar.offset
    return out.getvalue()[: end + 1024]


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_members_are_those_that_were_written(tmp_path, format):
    write_shard(tmp_path / "a.tar", FILES, format)
    assert listed(tmp_path / "a.tar") == FILES


def test_folders_and_links_are_no_members(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name, kind in [("folder", tarfile.DIRTYPE), ("link", tarfile.SYMTYPE), ("file", tarfile.REGTYPE)]:
            header = tarfile.TarInfo(name)
            header.type = kind
            tar.addfile(header)
    assert listed(tmp_path / "a.tar") == [("file", b"")]


def test_a_cut_anywhere_before_the_end_marker_is_noticed(tmp_path):
    data = archive(FILES)
    for length in range(0, len(data) - 512, 128):
        (tmp_path / "a.tar").write_bytes(data[:length])
        with pytest.raises(TruncatedTarError):
            listed(tmp_path / "a.tar")


def test_a_hole_is_not_taken_for_the_end(tmp_path):
    data = archive(FILES)
    (tmp_path / "a.tar").write_bytes(data[:1024] + bytes(512) + data[1536:])
    with pytest.raises(TarError, match="zeros for a header at byte 1,024"):
        listed(tmp_path / "a.tar")


def test_a_vast_extended_header_is_refused(tmp_path):
    (tmp_path / "a.tar").write_bytes(archive([("n" * (2 << 20), b"")]))
    with pytest.raises(TarError, match="limit of 1 MiB"):
        listed(tmp_path / "a.tar")


@settings(max_examples=200)
@given(data=spoilt(archive([("a", b"x"), ("b", b"y")]), places=[*range(0, 160, 4), *range(1024, 1184, 4)]))
def test_spoilt_headers_give_the_same_members_or_our_error(tmp_path, data):
    (tmp_path / "a.tar").write_bytes(data)
    try:
        found = listed(tmp_path / "a.tar")
    except TarError:
        return
    assert found == [("a", b"x"), ("b", b"y")]
