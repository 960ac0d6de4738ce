"""The manual's code runs, its links lead somewhere, and it leaves nothing out."""

import inspect
import re
from pathlib import Path

import pyreadstat
import pytest
from markdown_it import MarkdownIt

import twopart as tp
from twopart.output.plots import KINDS

ROOT = Path(__file__).resolve().parents[2]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *DOCS]


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def blocks(page):
    return [token for token in tokens(page) if token.type == "fence" and token.info == "python"]


def anchors(page):
    found = tokens(page)
    titles = (found[k + 1].content for k, token in enumerate(found) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    return [child.attrs["href"] for token in tokens(page) for child in token.children or () if "href" in child.attrs]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def folder_with_diaries(tmp_path, monkeypatch):
    """The files that pages ask the reader to bring."""
    monkeypatch.chdir(tmp_path)
    data = tp.datasets.leisure(40).drop(columns="weekday")
    data.to_csv("diary.csv", index=False, sep=";", decimal=",")
    data.to_excel("diary.xlsx", sheet_name="Wave 1", index=False)
    pyreadstat.write_sav(data, "diary.sav")


def capped(function, argument, most):
    signature = inspect.signature(function)

    def call(*arguments, **keywords):
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        bound.arguments[argument] = min(bound.arguments[argument], most)
        return function(*bound.args, **bound.kwargs)

    return call


@pytest.fixture
def less_work(monkeypatch):
    """Pages show the sizes that a study should use. Fewer subjects, draws and refits run the same code."""
    for owner, name, argument, most in (
        (tp.datasets, "leisure", "subjects", 400),
        (tp.datasets, "tv", "subjects", 400),
        (tp.Model, "sample", "draws", 400),
        (tp, "power", "simulations", 10),
        (tp.Fit, "bootstrap", "replicates", 40),
        (tp.Fit, "bootstrap_test", "replicates", 20),
    ):
        monkeypatch.setattr(owner, name, capped(getattr(owner, name), argument, most))


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=name_of)
@pytest.mark.usefixtures("folder_with_diaries", "less_work")
def test_code_runs(page):
    """A page's blocks share their names, and start with none."""
    names = {"__name__": "__main__"}
    for block in blocks(page):
        # Padded, so that a traceback gives the page's own line.
        exec(compile("\n" * (block.map[0] + 1) + block.content, str(page), "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_lead_somewhere(page):
    for link in links(page):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert set(map(name_of, DOCS)) <= set(links(ROOT / "README.md"))


def test_the_api_page_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    members = [name for kind in (tp.Model, tp.Fit, tp.Posterior) for name in dir(kind) if not name.startswith("_")]
    names = [*(f"tp.{name}" for name in tp.__all__), *members, *inspect.signature(tp.Model).parameters]
    assert [name for name in names if not re.search(rf"`{name}[`(]", text)] == []


def test_the_plots_page_has_every_option():
    text = (ROOT / "docs" / "plots.md").read_text("utf-8")
    for kind, draw in KINDS.items():
        options = ", ".join(f"`{name}`" for name in list(inspect.signature(draw).parameters)[2:])
        assert re.search(rf'^\| `"{kind}"`.*\| {options} \|$', text, re.MULTILINE), kind
