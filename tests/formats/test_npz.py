import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robolens.formats.npz import Npz, NpzError
from tests.support.mutations import spoilt
from tests.support.packs import npz

ARRAYS = {
    "joints": np.linspace(-1, 1, 14),
    "half": np.arange(6, dtype="f2").reshape(2, 3),
    "column major": np.asfortranarray(np.arange(6, dtype="i8").reshape(2, 3)),
    "big-endian": np.arange(3, dtype=">f4"),
    "scalar": np.uint8(7),
    "flags": np.array([True, False]),
    "nothing": np.zeros((0, 3)),
    "関節": np.ones(2),
}
SAVED = [npz(save, **ARRAYS) for save in (np.savez, np.savez_compressed)]


def zipped(content):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("joints.npy", content)
    return out.getvalue()


@pytest.mark.parametrize("data", SAVED, ids=["stored", "compressed"])
def test_arrays_are_those_that_numpy_loads(data):
    ours, theirs = Npz(data), np.load(io.BytesIO(data))
    assert ours.names == theirs.files
    for name in ARRAYS:
        np.testing.assert_array_equal(ours[name], theirs[name], strict=True)


def test_an_object_array_is_never_unpickled_and_is_refused_only_when_asked_for(tmp_path):
    class Witness:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    archive = Npz(npz(extra=np.array([Witness()]), joints=np.ones(2)))
    assert archive["joints"].tolist() == [1, 1]
    with pytest.raises(NpzError, match="object array"):
        archive["extra"]
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS pointer"),
        (b"\x93NUMPY", "not an npz"),
        (SAVED[0][:-30], "cut short"),
        (npz(qpos=np.ones(2)), "no array 'joints', only qpos"),
        (npz(joints=np.array(["1.5"])), "not as real numbers"),
        (zipped(b"not an array"), "damaged array"),
    ],
    ids=range(7),
)
def test_a_bad_file_says_why(data, why):
    with pytest.raises(NpzError, match=why):
        Npz(data)["joints"]


def test_claimed_sizes_allocate_nothing():
    bomb = zipped(bytes(20 << 20))
    lying = bomb.replace((20 << 20).to_bytes(4, "little"), (200).to_bytes(4, "little"))
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(vast := io.BytesIO(), header)
    cases = [(bomb, "limit of 16 MiB"), (lying, "damaged"), (zipped(vast.getvalue()), "don't fill its shape")]
    tracemalloc.start()
    try:
        for data, why in cases:
            with pytest.raises(NpzError, match=why):
                Npz(data)["joints"]
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@settings(max_examples=300)
@given(st.one_of([spoilt(npz(save, joints=ARRAYS["joints"])) for save in (np.savez, np.savez_compressed)]))
def test_a_spoilt_file_gives_the_true_values_or_our_error(data):
    try:
        values = Npz(data)["joints"]
    except NpzError:
        return
    np.testing.assert_array_equal(values, ARRAYS["joints"])


@settings(max_examples=200)
@given(spoilt(zipfile.ZipFile(io.BytesIO(SAVED[0])).read("joints.npy"), places=range(80)))
def test_a_spoilt_array_in_a_sound_archive_gives_numbers_or_our_error(content):
    try:
        assert Npz(zipped(content))["joints"].dtype.kind in "fiub"
    except NpzError as error:
        assert "'joints'" in str(error)
