"""Imports point only up the list of layers, even those inside functions."""

import ast
from pathlib import Path

import pytest

import twopart

PACKAGE = Path(twopart.__file__).parent
BASE = ("checks", "errors", "limits", "progress", "wording", "writing")
LAYERS = ("engine", "spec", "estimation", "inference", "analysis", "output", "files")
BESIDE = {"prediction": "analysis", "checking": "analysis"}


def rank(module):
    """The base comes first and the public modules last; only the command line may import itself."""
    name = [*module.split("."), ""][1]
    name = BESIDE.get(name, name)
    return -1 if name in BASE else LAYERS.index(name) if name in LAYERS else len(LAYERS) + (name in ("cli", "__main__"))


def imported(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_only_up():
    wrong = []
    for file in PACKAGE.rglob("*.py"):
        module = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        ours = (name for name in imported(file) if name.split(".")[0] == "twopart")
        wrong += [f"{module} imports {name}" for name in ours if rank(name) > rank(module)]
    assert not wrong


@pytest.mark.parametrize("name", twopart.__all__)
def test_every_public_name_resolves(name):
    assert getattr(twopart, name).__doc__
