"""One HTML file with a result's tables, plots and checks. It runs no script and loads nothing."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from twopart.checking.check import check
from twopart.data.rows import Rows
from twopart.data.time_order import given_values
from twopart.errors import InputError
from twopart.estimation.estimate import Chains, Estimate
from twopart.inference.terms import anova
from twopart.output.answers import Answers, answer_grid
from twopart.output.formats.grid import Facts, Grid, Section, one_line
from twopart.output.formats.html import element, facts_html, grid_html
from twopart.output.formats.recognising import REPORT
from twopart.output.methods import methods
from twopart.output.numbers import decimals_for, interval, number
from twopart.output.phrases import capped_at, interval_header, means_kind, without_ids
from twopart.output.plots import plot
from twopart.output.plots.answers import draw_frame
from twopart.output.plots.canvas import settle_layout
from twopart.output.plots.effect import MOST_DISTINCT_ROWS, is_coded, movable
from twopart.output.plots.sample import to_average_over
from twopart.output.side_by_side import Style
from twopart.output.summary import summarise
from twopart.prediction.components import icc
from twopart.prediction.questions.explained import explained
from twopart.prediction.questions.long_run import MEANINGS
from twopart.prediction.questions.marginal_effects import marginal_effects, usual_values
from twopart.prediction.questions.question import answer
from twopart.prediction.request import Request
from twopart.progress import waiting
from twopart.wording import listed
from twopart.writing import FilePath, check_extension, check_writable, replacing

_MOST_TABULATED, _MOST_PLOTTED = 8, 4  # covariates
_WITHOUT_ROWS = (
    "This result was saved without its rows, so the data, the effects on the mean, the subjects and the checks are "
    "left out. Attach the data with with_data(data), or --data FILE on the command line, to get them."
)


@waiting("reporting")
def write_report(
    estimate: Estimate,
    rows: Rows | None,
    path: FilePath,
    title: str,
    level: float,
    time: Any,
    results: Any = (),
    members: dict[str, tuple[Estimate, Rows | None]] | None = None,
) -> None:
    """`members` are a joint estimate's, each with its rows."""
    check_extension(path, "The report", ".html")
    # What can be refused is refused before the wait.
    if rows is not None and time is not None:
        given_values(rows, time, "time")
    check_writable(path, REPORT)
    frames = [results] if isinstance(results, pd.DataFrame) or not isinstance(results, Iterable) else list(results)
    if not all(isinstance(each, pd.DataFrame) for each in frames):
        raise InputError("results takes frames, such as those of margins() or usual().")
    asked = [block for frame in frames for block in _answered(frame)]
    estimate = without_ids(estimate)
    summary = summarise(estimate, level)
    tables = (facts_html(block) if isinstance(block, Facts) else grid_html(block) for block in summary.blocks)
    titles = ("Methods", "Data", "Estimates", "Terms", "Results", "Effects", "Subjects", "Checks", "Chains")
    sections = {name: list[Markup]() for name in titles}
    sections |= {
        "Methods": [Markup(element("p", methods(estimate, level)))],
        "Estimates": list(map(Markup, tables)),
        "Results": asked,
    }
    for name, (own, its_rows) in (members or {"": (estimate, rows)}).items():
        for section, blocks in _Contents(without_ids(own), its_rows, level).sections(time).items():
            sections[section] += [Markup(element("h3", name))] * bool(name and blocks) + blocks
    source = files("twopart.output").joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(source)
    text = page.render(
        title=one_line(str(title)) or f"{summary.heading}: {one_line(estimate.spec.response)}",
        warning=summary.warning.replace("at the end", "under Estimates"),
        notice=_WITHOUT_ROWS * (rows is None and estimate.imputations == 1),
        sections={name: blocks for name, blocks in sections.items() if blocks},
    )
    with replacing(path, REPORT) as stream:
        stream.write(text.encode("utf-8"))


@dataclass(frozen=True)
class _Contents:
    """Each section's blocks. A section that the result cannot support has none."""

    estimate: Estimate
    rows: Rows | None
    level: float

    def sections(self, time: Any) -> dict[str, list[Markup]]:
        return {
            "Data": list(self.data(time)),
            "Estimates": [self.figure("coefficients", "Coefficients by part")],
            "Terms": list(self.terms()),
            "Effects": list(self.effects()),
            "Subjects": list(self.subjects()),
            "Checks": list(self.checks(time)),
            "Chains": list(self.chains()),
        }

    def figure(self, kind: str, description: str, **options: Any) -> Markup:
        if kind not in ("data", "trace", "autocorrelation"):
            options["level"] = self.level
        return _figure(partial(plot, self.estimate, self.rows, kind, options), description)

    def terms(self) -> Iterator[Markup]:
        with suppress(InputError):
            yield _table(anova(self.estimate, 2))
        if self.rows is not None:
            request = Request(level=self.level, calibrate=False)
            yield _or_reason(lambda: _table(answer([explained(self.estimate, self.rows, request)], self.level)))

    def data(self, time: Any) -> Iterator[Markup]:
        if self.rows is not None:
            yield self.figure("data", "The data", by=time)

    def effects(self) -> Iterator[Markup]:
        names = movable(self.estimate.spec)
        if self.rows is None or not names:
            return
        found, notes, sampled = [], [], []
        for name in names[:_MOST_TABULATED]:
            try:
                table, note = self._effect(self.rows, name)
            except InputError as error:
                notes.append(f"Left out: {error}")
            else:
                found.append(table)
                sampled += [name] * bool(note)
        if any(name not in self.estimate.spec.variables for name in names[:_MOST_TABULATED]):
            notes.append("Each covariate moves with the others held: a lag or a subject's mean of x, with x as it is.")
        if sampled:
            notes.append(
                f"For {listed(sampled, _MOST_TABULATED)}, the average is over a balanced sample of the subjects. "
                "marginal_effects() uses them all, and differs slightly."
            )
        if rest := names[_MOST_TABULATED:]:
            notes.append(f"For {listed(rest)}, use marginal_effects().")
        yield self._effects_table(pd.concat(found), notes) if found else Markup(element("p", " ".join(notes)))
        for name in names[:_MOST_PLOTTED]:
            yield _or_reason(partial(self.figure, "effect", f"Predictions by {name}", name=name))

    def _effect(self, rows: Rows, name: str) -> tuple[pd.DataFrame, str]:
        spec, column = self.estimate.spec, rows.frame[name]
        # A sample may lack a rare value, so the values come from all the rows.
        coded = spec.kinds[name] == "number" and (is_coded(spec, name) or column.isin([0, 1]).all())
        values = usual_values(spec, name, column) if coded and column.nunique() > 1 else None
        held = [name] if coded or spec.kinds[name] != "number" else []
        some, note = to_average_over(self.estimate, rows, held, MOST_DISTINCT_ROWS)
        asked = marginal_effects(self.estimate, some, None, name, values, None, None, Request(level=self.level))
        return answer([asked], self.level), note

    def _effects_table(self, table: pd.DataFrame, notes: list[str]) -> Markup:
        shares = {"more_often": "From more often", "more_when_they_do": "From more when they do"}
        shares = {column: header for column, header in shares.items() if column in table}
        lines = []
        for row in table.to_dict("records"):
            decimals = decimals_for(row["std_error"])
            split = (number(row[column], decimals) for column in shares)
            name = f"{row['term']}: {row['contrast']}" + (f", {row['horizon']}" if "horizon" in row else "")
            lines.append((name, *_with_interval(row, decimals), *split))
        if "upper" in table:
            notes = [f"Means are of amounts {capped_at(table['upper'].iloc[0])}.", *notes]
        notes = [
            "Averaged over subjects and their random effects. A slope is the change for one unit.",
            *(MEANINGS[each] for each in table.get("horizon", pd.Series()).unique()),
            f"Means are {means_kind(self.estimate)}.",
            *notes,
        ]
        title = f"Average effects on the mean of {self.estimate.spec.response}"
        header = ("", "Change", interval_header(self.estimate, self.level), *shares.values())
        return Markup(grid_html(Grid((Section("", tuple(lines)),), header, title=title, notes=tuple(notes))))

    def subjects(self) -> Iterator[Markup]:
        if self.rows is not None and self.estimate.spec.effects:
            if any(effect.part in ("occurrence", "amount") for effect in self.estimate.spec.effects):
                yield _or_reason(self._icc_table)
            yield self.figure("subjects", "Random effects")

    def _icc_table(self) -> Markup:
        table = icc(self.estimate, self.rows, None, self.level)
        names = table.columns[: list(table.columns).index("estimate")]
        lines = tuple(
            (", ".join(str(row[name]) for name in names), *_with_interval(row, 3)) for row in table.to_dict("records")
        )
        title = "Intraclass correlations"
        return Markup(
            grid_html(Grid((Section("", lines),), ("", "ICC", interval_header(self.estimate, self.level)), title=title))
        )

    def checks(self, time: Any) -> Iterator[Markup]:
        if self.rows is not None:
            yield Markup("<pre>{}</pre>").format(
                check(self.estimate, self.rows, time, None, self.level, 0, ids=False).text
            )
            yield self.figure("means", "Observed against predicted means", time=time)
            yield self.figure("simulated", "Observed against simulated data")
            yield self.figure("residuals", "Quantile residuals", time=time)

    def chains(self) -> Iterator[Markup]:
        if isinstance(self.estimate, Chains):
            yield self.figure("trace", "Traces")
            yield self.figure("autocorrelation", "Autocorrelations of the draws")


def _figure(draw: Callable[[], Figure], description: str) -> Markup:
    stream = io.BytesIO()
    # Text stays text, so the browser's fonts draw the letters that matplotlib's lack.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "twopart"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        settle_layout(figure := draw())
        figure.savefig(stream, format="svg", dpi=130, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    markup = '<figure><figcaption>{0}</figcaption><img alt="{0}" src="data:image/svg+xml;base64,{1}"></figure>'
    return Markup(markup).format(one_line(description), base64.b64encode(stream.getvalue()).decode())


def _table(frame: pd.DataFrame) -> Markup:
    grid = answer_grid([frame], [""], Style(show=("ci", "p")))
    return Markup(grid_html(replace(grid, notes=grid.notes[:-1])))


def _answered(frame: pd.DataFrame) -> Iterator[Markup]:
    """A frame for each subject gets only its figure, which names nobody."""
    answers, by_subject = Answers.of(frame), "low" in frame and "conf_low" not in frame
    if not by_subject:
        yield _table(frame)
    if "conf_low" in answers.frame:
        anonymous = frame.reset_index(drop=True) if by_subject else frame
        yield _figure(partial(draw_frame, anonymous, {}, ""), answers.title)


def _with_interval(row: dict[Any, Any], decimals: int) -> tuple[str, str]:
    return number(row["estimate"], decimals), interval(
        *(number(row[end], decimals) for end in ("conf_low", "conf_high"))
    )


def _or_reason(block: Callable[[], Markup]) -> Markup:
    """One block that the model cannot give should not cost the whole report."""
    try:
        return block()
    except InputError as error:
        return Markup(element("p", f"Left out: {error}"))
