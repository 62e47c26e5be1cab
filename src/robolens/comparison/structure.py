"""What keeps two datasets from being mixed, each with the edit that mends it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from robolens.datasets import feature_names as names
from robolens.datasets.cameras import depth_coding, picture_size
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import dimension_order
from robolens.datasets.edited import Edits, editable_features, named_dimensions
from robolens.datasets.features import Feature
from robolens.datasets.modality import DEFAULT_KEYS
from robolens.display import command_line, join_names
from robolens.errors import RobolensError
from robolens.findings import Finding

DIMENSION_ORDER = "dimension_order"

_OTHER_ROBOT = "If it is the same robot, rename or drop features and dimensions until the two match."


@dataclass(frozen=True)
class Mismatch:
    """A finding about the second dataset, and the edits of both that leave what they have in common.

    Attributes:
        is_mended: False where that would leave out the state or the action, or most of one.
    """

    finding: Finding
    edits: Edits = Edits()  # noqa: RUF009 - it is frozen
    is_mended: bool = True


def find_mismatches(first: Dataset, other: Dataset) -> list[Mismatch]:
    """Features, names, order, rate and cameras. Each is an error, except another type of robot."""
    ours, theirs = ({each.key: each for each in editable_features(dataset)} for dataset in (first, other))
    pairs = [(ours[key], theirs[key]) for key in ours if key in theirs]
    only_ours, only_theirs = (
        [*(ours[k] for k in ours if k not in theirs)],
        [*(theirs[k] for k in theirs if k not in ours)],
    )
    found = []
    for own, counterpart in _counterparts(only_ours, only_theirs):
        only_ours.remove(own)
        only_theirs.remove(counterpart)
        pairs.append((own, counterpart))
        message = f"It has {counterpart.key} where {first.name} has {own.key}."
        rename = Edits(rename_features={_stored_key(other, counterpart): own.key})
        found.append(_mismatch("features", message, own.key, rename, "If they are the same, give"))
    for each in only_ours:
        message = f"It lacks the {_kind(each)} {each.key}, which {first.name} has."
        found.append(
            _mismatch("features", message, each.key, Edits(drop_features=(_stored_key(first, each),)))
        )
    for each in only_theirs:
        message = f"It has the {_kind(each)} {each.key}, which {first.name} lacks."
        found.append(
            _mismatch("features", message, each.key, Edits(drop_features=(_stored_key(other, each),)))
        )
    found += [each for pair in pairs for each in _feature_mismatches(first, other, *pair)]
    if first.fps != other.fps:
        message = f"It has {other.fps:g} fps, and {first.name} has {first.fps:g}."
        found.append(_mismatch("frame_rate", message, None, Edits(resample=min(first.fps, other.fps))))
    if first.robot_type and other.robot_type and first.robot_type != other.robot_type:
        message = f"Its robot is {other.robot_type!r}, and that of {first.name} is {first.robot_type!r}."
        remedy = "See that it is the same robot. A merged copy has the first one's name."
        found.append(Mismatch(Finding("robot_type", "warning", message, remedy=remedy)))
    return found


def mending_edits(mismatches: Sequence[Mismatch]) -> Edits:
    """Their `common_edits` if those leave something to train on, and otherwise none."""
    return common_edits(mismatches) if all(each.is_mended for each in mismatches) else Edits()


def common_edits(mismatches: Sequence[Mismatch]) -> Edits:
    """All their edits together. A feature that is dropped needs no other."""
    each = [mismatch.edits for mismatch in mismatches]
    dropped = tuple(dict.fromkeys(key for edits in each for key in edits.drop_features))
    return Edits(
        {},
        {old: new for edits in each for old, new in edits.rename_features.items() if old not in dropped},
        {old: new for edits in each for old, new in edits.rename_dimensions.items()},
        dropped,
        tuple(dict.fromkeys(name for edits in each for name in edits.drop_dimensions)),
        min((edits.resample for edits in each if edits.resample), default=None),
    )


def _mismatch(check: str, message: str, key: str | None, edits: Edits, lead: str = "Give") -> Mismatch:
    is_mended = set(DEFAULT_KEYS.values()).isdisjoint(edits.drop_features)
    remedy = f"{lead} {command_line(edits.arguments())}" if is_mended else _OTHER_ROBOT
    return Mismatch(Finding(check, "error", message, feature=key, remedy=remedy), edits, is_mended)


def _kind(feature: Feature) -> str:
    return "camera" if feature.is_camera else "feature"


def _stored_key(dataset: Dataset, feature: Feature) -> str:
    """Edits go by the keys of the source, even if it is edited already."""
    return dataset.stored_feature(next(iter(dataset.episodes)), feature.key).key


def _counterparts(ours: Sequence[Feature], theirs: Sequence[Feature]) -> list[tuple[Feature, Feature]]:
    """The features that seem to be the same under another key."""

    def likeness(one: Feature, other: Feature) -> int:
        endings = {
            names.words(each.key)[-1:] and names.words(each.key)[-1].rstrip("s") for each in (one, other)
        }
        if one.is_camera and other.is_camera:
            return (picture_size(one) == picture_size(other)) * (1 + (len(endings) == 1))
        return 2 * (len(endings) == 1 and one.is_numeric and other.is_numeric)

    def only_best(feature: Feature, among: Sequence[Feature]) -> Feature | None:
        best = max((likeness(feature, each) for each in among), default=0)
        tied = [each for each in among if best and likeness(feature, each) == best]
        return tied[0] if len(tied) == 1 else None

    pairs = ((each, only_best(each, theirs)) for each in ours)
    return [(own, other) for own, other in pairs if other and only_best(other, ours) is own]


def _feature_mismatches(first: Dataset, other: Dataset, ours: Feature, theirs: Feature) -> Iterator[Mismatch]:
    key, keys = ours.key, (_stored_key(first, ours), _stored_key(other, theirs))
    drop = Edits(drop_features=tuple(dict.fromkeys(keys)))
    if (ours.is_camera, ours.is_numeric) != (theirs.is_camera, theirs.is_numeric):
        yield _mismatch(
            "features", f"Its {key} holds {theirs.dtype}, and that of {first.name} {ours.dtype}.", key, drop
        )
    elif ours.is_camera and picture_size(ours) != picture_size(theirs):
        sizes = ["×".join(map(str, picture_size(each)[::-1])) for each in (theirs, ours)]
        message = f"Its {key} has another size: {sizes[0]}, where {first.name} has {sizes[1]}."
        yield _mismatch("camera_size", message, key, drop, "Convert the videos to one size, or give")
    elif ours.is_camera and depth_coding(ours) != depth_coding(theirs):
        yield _mismatch("camera_depth", f"Its {key} codes depth in another way than {first.name}.", key, drop)
    elif ours.is_numeric and ours.shape != theirs.shape and max(len(ours.shape), len(theirs.shape)) > 1:
        message = (
            f"Its {key} has the shape {list(theirs.shape)}, and that of {first.name} {list(ours.shape)}."
        )
        yield _mismatch("dimensions", message, key, drop)
    elif ours.is_numeric:
        yield from _dimension_mismatches(first, other, ours, theirs, drop)


def _dimension_mismatches(
    first: Dataset, other: Dataset, ours: Feature, theirs: Feature, drop: Edits
) -> Iterator[Mismatch]:
    key = ours.key
    with suppress(RobolensError):
        if dimension_order(ours, theirs, (first.name, other.name)):
            moved = [name for name, its in zip(ours.names, theirs.names, strict=True) if name != its]
            message = f"Its {key} has {join_names(moved, 4)} in another order than {first.name}."
            remedy = "`robolens merge` puts them in one order. A trainer that is given both goes by position."
            yield Mismatch(Finding(DIMENSION_ORDER, "error", message, feature=key, remedy=remedy))
        return

    def spelled(dataset: Dataset, feature: Feature, dims: Sequence[int]) -> list[str]:
        """A label alone, unless the other dataset has it too, and should keep it."""
        rest = editable_features(other if dataset is first else first)
        labels = (feature.labels[dim] for dim in dims)
        return [
            f"{_stored_key(dataset, feature)}:{label}"
            if any(named_dimensions(f, label) for f in rest)
            else label
            for label in labels
        ]

    widths = f"Its {key} has {theirs.width} dimensions, and that of {first.name} {ours.width}"
    widths = (
        widths if ours.width != theirs.width else f"Its {key} has other dimensions than that of {first.name}"
    )
    has_names = bool(ours.names and theirs.names)
    shared = set(ours.labels) & set(theirs.labels) if has_names else set()
    lacking, extra = (
        [at for at, label in enumerate(f.labels) if label not in shared] for f in (ours, theirs)
    )
    if ours.width == theirs.width and lacking and lacking == extra:
        named, renamed, dataset = (ours, theirs, other) if ours.names else (theirs, ours, first)
        new = [named.labels[dim] for dim in lacking]
        edits = Edits(rename_dimensions=dict(zip(spelled(dataset, renamed, lacking), new, strict=True)))
        own, its = (
            join_names([f.labels[dim] for dim in lacking], 3) if f.names else "no names"
            for f in (ours, theirs)
        )
        message = f"Its {key} has {its} where {first.name} has {own}."
        yield _mismatch("dimension_names", message, key, edits, "If they are the same, give")
    elif shared and (lacking or extra):
        parts = [f"lacks {join_names([ours.labels[dim] for dim in lacking], 3)}"] if lacking else []
        parts += [f"also has {join_names([theirs.labels[dim] for dim in extra], 3)}"] if extra else []
        message = f"{widths}: it {' and '.join(parts)}."
        edits = Edits(drop_dimensions=(*spelled(first, ours, lacking), *spelled(other, theirs, extra)))
        found = _mismatch("dimensions", message, key, edits)
        is_most = 2 * len(shared) < min(ours.width, theirs.width) and key in DEFAULT_KEYS.values()
        yield Mismatch(replace(found.finding, remedy=_OTHER_ROBOT), edits, False) if is_most else found
    else:
        message = f"{widths}, and no names match them."
        yield _mismatch("dimensions", message, key, drop)
