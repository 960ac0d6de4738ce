"""Windows prints to files and pipes in cp1252."""

import ast
from pathlib import Path

import twopart as tp

# These hold characters in order to read them, or to spell them otherwise.
TRANSLATORS = {"numerals.py", "layout.py", "extra_rows.py", "latex_text.py", "console.py", "delimited.py", "dates.py"}


def test_all_our_own_text_is_in_cp1252():
    lacking = []
    for file in Path(tp.__file__).parent.rglob("*.py"):
        nodes = [] if file.name in TRANSLATORS else list(ast.walk(ast.parse(file.read_text("utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        lacking += [text for text in map(str, texts) if text.encode("cp1252", "ignore").decode("cp1252") != text]
    assert not lacking


def test_results_print_in_cp1252():
    data = tp.datasets.leisure(60)
    small, large = (tp.Model(f"hours ~ weekend{more}", data, family="gengamma").fit() for more in ("", " + (1 | id)"))
    results = (large.summary(), large.wald_test("weekend"), tp.table(large), tp.compare(small, large).to_string())
    assert b"chi\xb2(" in "".join(map(str, results)).encode("cp1252")
