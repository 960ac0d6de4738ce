"""Join what the user typed to the engine's families and links."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from twopart.engine.families import FAMILY_NAMES, get_family
from twopart.engine.links import LINKS
from twopart.errors import InputError
from twopart.spec.learning import learn, learn_sharded
from twopart.spec.rows import Rows, ShardedRows
from twopart.spec.specification import Arguments, Specification, Traits


def _choose(option: str, given: Any, spellings: Mapping[str, str]) -> str:
    key = given.lower().translate(str.maketrans("", "", " _-")) if isinstance(given, str) else None
    if key is None or key not in spellings:
        choices = ", ".join(map(repr, dict.fromkeys(spellings.values())))
        raise InputError(f"There is no {option} {given!r}. Choose from {choices}.")
    return spellings[key]


def traits_of(family_name: str) -> Traits:
    family = get_family(family_name)
    return Traits(family.positive, family.counts, family.scaled, family.shape.name if family.shape else None)


def _spelled_out(arguments: Arguments) -> Arguments:
    families = {spelling: name for name in FAMILY_NAMES for spelling in (name, *get_family(name).aliases)}
    family = _choose("family", arguments.family, families)
    return replace(arguments, family=family, link=_choose("link", arguments.link, {name: name for name in LINKS}))


def specify(arguments: Arguments, data: Any, context: Mapping[str, Any] | None = None) -> tuple[Specification, Rows]:
    arguments = _spelled_out(arguments)
    return learn(arguments, data, traits=traits_of(arguments.family), context=context)


def specify_sharded(
    arguments: Arguments, data: Any, context: Mapping[str, Any] | None = None
) -> tuple[Specification, ShardedRows]:
    """The same for a frame that may be Dask's."""
    arguments = _spelled_out(arguments)
    return learn_sharded(arguments, data, traits=traits_of(arguments.family), context=context)
