import pytest

from robolens import RobolensError, open_dataset
from robolens.app.access import Access
from robolens.app.catalog import DatasetCatalog
from robolens.app.session import Session
from tests.support.datasets import arm_episodes, write_dataset


@pytest.fixture
def catalog(tmp_path, monkeypatch):
    for name in ("named", "work/mine", "work-other/secret", "home/lab/arm"):
        write_dataset(tmp_path / name, arm_episodes([5]))
    (tmp_path / "work" / "link").symlink_to(tmp_path / "work-other" / "secret", target_is_directory=True)
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path / "home"))
    return DatasetCatalog([open_dataset(tmp_path / "named")], Access((tmp_path / "work", tmp_path / "home")))


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("named", "named"),
        ("../named", "named"),
        ("mine", "mine"),
        (' "mine/meta" ', "mine"),
        ("lab/arm", "lab/arm"),
    ],
)
def test_named_datasets_the_working_directory_and_the_cache_open(catalog, typed, name):
    dataset = catalog.open(typed)
    assert dataset.name == name
    assert catalog.open(catalog.name_of(dataset)).root == dataset.root


@pytest.mark.parametrize(
    "typed",
    [
        "../work-other/secret",
        "{}/work-other/secret",
        "link",
        "mine/../../work-other",
        "..",
        "~",
        "//host/share",
    ],
)
def test_nothing_outside_them_opens(catalog, tmp_path, typed):
    with pytest.raises(RobolensError, match="outside the folders"):
        catalog.open(typed.format(tmp_path))


def test_the_refusal_does_not_tell_whether_a_path_exists(catalog):
    def refusal(name):
        with pytest.raises(RobolensError) as raised:
            catalog.open(f"../work-other/{name}")
        return str(raised.value).replace(name, "")

    assert refusal("secret") == refusal("absent")


def test_a_dataset_found_beneath_an_allowed_folder_must_itself_be_inside(catalog, tmp_path):
    (tmp_path / "work" / "above").mkdir()
    (tmp_path / "work" / "link").rename(tmp_path / "work" / "above" / "link")
    with pytest.raises(RobolensError, match="outside the folders"):
        catalog.open("above")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("lab/absent", "name it when you start"),
        ("a\0b", "not a path"),
        ("mine/data/chunk-000", "not a dataset"),
    ],
)
def test_what_is_no_dataset_gets_a_message_and_nothing_is_fetched(catalog, typed, message):
    with pytest.raises(RobolensError, match=message):
        catalog.open(typed)


def test_visitors_share_a_dataset_until_its_files_change(catalog, tmp_path):
    first = catalog.open("named")
    Session(first)
    assert catalog.open("named") is first
    write_dataset(tmp_path / "named", arm_episodes([5, 6]))
    assert list(catalog.open("named").episodes) == [0, 1]


def test_writes_keep_to_the_allowed_folders_and_stop_when_read_only(catalog, tmp_path):
    assert catalog.access.writable("new/out") == tmp_path / "work" / "new" / "out"
    with pytest.raises(RobolensError, match="outside the folders"):
        catalog.access.writable("link/out")
    with pytest.raises(RobolensError, match="read-only"):
        Access(read_only=True).writable("out")


def test_several_datasets_open_as_one_only_if_each_may_be_opened(tmp_path):
    a, b, outside = (write_dataset(tmp_path / name) for name in ("open/a", "open/b", "outside"))
    catalog = DatasetCatalog([open_dataset(a)], Access((a.parent,)))
    both = catalog.open(f"a + {b}")
    assert (len(both.episodes), catalog.name_of(both)) == (8, f"a + {b}")
    for name, words in [(f"a + {outside}", "outside the folders"), (f"a + {a}", "named twice")]:
        with pytest.raises(RobolensError, match=words):
            catalog.open(name)
    with pytest.raises(RobolensError, match="a file that was named"):
        DatasetCatalog([open_dataset(a)], Access((a.parent,)), has_review_file=True).open(f"a + {b}")
