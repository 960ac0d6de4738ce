"""Join what the user typed to the engine's families and links."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from twopart.engine.families import FAMILY_NAMES, get_family
from twopart.engine.links import LINKS
from twopart.errors import InputError
from twopart.spec.learning import learn
from twopart.spec.rows import Rows
from twopart.spec.specification import Arguments, Specification


def _choose(option: str, given: Any, choices: Collection[str]) -> str:
    if not isinstance(given, str) or given.lower() not in choices:
        raise InputError(f"There is no {option} {given!r}. Choose from {', '.join(map(repr, choices))}.")
    return given.lower()


def specify(arguments: Arguments, data: Any, context: Mapping[str, Any] | None = None) -> tuple[Specification, Rows]:
    family, link = _choose("family", arguments.family, FAMILY_NAMES), _choose("link", arguments.link, LINKS)
    arguments = replace(arguments, family=family, link=link)
    return learn(arguments, data, positive=get_family(family).positive, context=context)
