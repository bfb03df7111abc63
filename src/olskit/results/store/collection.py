"""Several estimates in one model file, each under its key."""

from dataclasses import dataclass
from typing import TypeAlias

from olskit.models.estimate import Estimate
from olskit.models.records import declare, require

Label: TypeAlias = str | bool | int | float | None
FitKey: TypeAlias = Label | tuple[Label, ...]


@dataclass(frozen=True)
class Collection:
    key_names: tuple[str, ...]
    keys: tuple[FitKey, ...]
    estimates: tuple[Estimate, ...]
    #: The keys that have no estimate, and why.
    failed: tuple[FitKey, ...]
    reasons: tuple[str, ...]
    #: The columns whose groups make the first parts of the keys.
    by: tuple[str, ...] = ()


def _check(saved: Collection) -> None:
    require(0 < len(saved.keys) == len(set(saved.keys)) == len(saved.estimates), "the keys")
    require(len(saved.failed) == len(saved.reasons), "the failures")
    parts = {len(key) if isinstance(key, tuple) else 1 for key in saved.keys + saved.failed}
    require(len(saved.by) <= len(saved.key_names), "the groups")
    require(parts == {len(saved.key_names)}, "the keys")


declare(Collection, "fits", "key_names keys estimates failed reasons by", check=_check)
