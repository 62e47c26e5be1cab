import pytest

from robolens import RobolensError, limits
from robolens.files import as_int, read_json


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"a": 1, "a": 2}', "'a' stands twice"),
        (b'{"task": "caf\xe9"}', "Save it as UTF-8"),
        (b"[" * 100 + b"]" * 100, "nests deeper than the limit"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"1" * 5000, "cannot be read"),
    ],
    ids=["repeated key", "latin-1", "deep", "pointer", "endless number"],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "file.json").write_bytes(content)
    with pytest.raises(RobolensError, match=rf"file\.json.*{cause}"):
        read_json(tmp_path / "file.json")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "file.json").open("wb") as file:
        file.truncate(limits.JSON_BYTES + 1)
    with pytest.raises(RobolensError, match="past the limit"):
        read_json(tmp_path / "file.json")


def test_whole_numbers_are_taken_in_any_spelling_and_nothing_else_is():
    assert [as_int(each) for each in (30, 30.0, "30", " 3e1 ")] == [30] * 4
    assert [as_int(each) for each in (29.97, True, "nan", "", None, [30], 10**400)] == [None] * 7
