"""Families of amounts. Each public module here but `base` declares one, as `FAMILY`, and is named after it."""

import pkgutil
from importlib import import_module

from twopart.engine.families.base import Family

FAMILY_NAMES = tuple(name for _, name, _ in pkgutil.iter_modules(__path__) if name != "base" and name[0] != "_")


def get_family(name: str) -> Family:
    return import_module(f"{__name__}.{name}").FAMILY
