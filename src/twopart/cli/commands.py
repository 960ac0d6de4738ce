"""The commands. Their docstrings are the help."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import twopart
from twopart.cli.console import show, tell
from twopart.cli.delivery import OutputOptions, TableFile, check_outputs, load_result
from twopart.cli.options import FileOptions, Flag, Level, ModelOptions, Repeated
from twopart.cli.sampling import SamplingOptions
from twopart.errors import InputError

app = App(
    name="twopart",
    help="Two-part mixed-effects location scale models, for repeated measures that are often exactly zero.",
    help_format="plaintext",
    version=lambda: twopart.__version__,
)

DataFile = Annotated[
    Path, Parameter(help="A CSV, Excel, Parquet, SPSS, Stata or SAS file, with one row for each subject and occasion.")
]
Formula = Annotated[str, Parameter(help='The amount, given that there is one: "hours ~ weekend + age + (1 | id)".')]
SavedFile = Annotated[Path, Parameter(help="A file written by --save.")]
OriginalData = Annotated[
    Path | None, Parameter(help="The data that were fitted, for what needs them. A saved result holds no rows.")
]

_MODEL, _READING, _OUTPUT, _SAMPLING = ModelOptions(), FileOptions(), OutputOptions(), SamplingOptions()


@app.command(sort_key=0)
def demo(*, output: OutputOptions = _OUTPUT) -> None:
    """Fit the full model to a simulated diary of leisure hours."""
    output.check()
    tell("fitting a simulated diary of leisure hours, twopart.datasets.leisure() ...")
    output.deliver(twopart.Model(data=twopart.datasets.leisure(), **twopart.datasets.leisure_model()).fit())


@app.command(sort_key=1)
def fit(
    file: DataFile,
    formula: Formula,
    /,
    *,
    model: ModelOptions = _MODEL,
    output: OutputOptions = _OUTPUT,
    reading: FileOptions = _READING,
) -> None:
    """Fit a model by maximum likelihood."""
    output.check(file, reading.catalog)
    output.deliver(model.build(formula, file, reading).fit())


@app.command(sort_key=2)
def sample(
    file: DataFile,
    formula: Formula,
    /,
    *,
    model: ModelOptions = _MODEL,
    sampling: SamplingOptions = _SAMPLING,
    output: OutputOptions = _OUTPUT,
    reading: FileOptions = _READING,
) -> None:
    """Sample a model's posterior."""
    output.check(file, reading.catalog, sampling.earlier)
    keywords = sampling.keywords()
    output.deliver(model.build(formula, file, reading).sample(**keywords))


@app.command(sort_key=3)
def describe(
    file: DataFile,
    response: str,
    /,
    *,
    by: str | None = None,
    subject: str | None = None,
    json: Flag = False,
    reading: FileOptions = _READING,
) -> None:
    """Show the share of rows with an amount, and the mean, SD and range of the positive amounts.

    Args:
        response: The column of amounts.
        by: A column with a row of the table for each of its values, such as the day.
        subject: The column of subjects, for a row in which each subject counts once.
        json: Print JSON.
    """
    from twopart.output import frames

    frame = twopart.describe(reading.read(file), response, by=by, subject=subject)
    show(frames.frame_json(frame.rename_axis("group").reset_index()) if json else frames.frame_text(frame))


@app.command(sort_key=4)
def compare(*saved: Path, name: Repeated = (), table: TableFile = None, json: Flag = False) -> None:
    """Compare saved results: criteria and likelihood-ratio tests for fits, leave-one-out for posteriors.

    Args:
        saved: Files written by --save.
        name: A name for each result, in order. By default, the files' names.
        json: Print JSON.
    """
    from twopart.output import frames

    if not saved:
        raise InputError("Name the results to compare, as written by `twopart fit --save`.")
    check_outputs([], saved, table)
    stems = [path.stem for path in saved]
    names = name or (stems if len(set(stems)) == len(stems) else [str(path) for path in saved])
    results = [load_result(path) for path in saved]
    frame = twopart.compare(*results, names=names)
    show(frames.frame_json(frame.reset_index()) if json else frames.frame_text(frame))
    if table is not None:
        twopart.table(*results, names=names).save(table)


@app.command(sort_key=5)
def predict(
    saved: SavedFile,
    file: DataFile,
    /,
    *,
    kind: str = "mean",
    scope: str = "population",
    q: float | None = None,
    smearing: Flag = False,
    level: Level = 0.95,
    keep: Repeated = (),
    data: OriginalData = None,
    json: Flag = False,
    reading: FileOptions = _READING,
) -> None:
    """Predict from a saved result, as CSV with one row for each row of FILE.

    Args:
        kind: mean (zeros included), probability, amount (given one), quantile or sd.
        scope: population (averaged over subjects), subject (given each one's data) or typical (effects at zero).
        q: The share below the quantile.
        smearing: Use Duan's smearing for the mean of lognormal amounts.
        keep: A column of FILE to copy to the output. Repeatable.
        json: Print JSON.
    """
    from twopart.output import frames
    from twopart.spec.table import Table

    result, new = load_result(saved), reading.read(file)
    kept = {name: Table(new)[name] for name in keep}
    if data is not None:
        result = result.with_data(reading.read(data))
    frame = result.predict(new, kind=kind, scope=scope, q=q, level=level, smearing=smearing)
    for place, (name, column) in enumerate(kept.items()):
        frame.insert(place, f"{name} (given)" if name in frame else name, column)
    show(frames.frame_json(frame) if json else frames.frame_csv(frame))


@app.command(sort_key=6)
def report(saved: SavedFile, out: Path, /, *, data: OriginalData = None, reading: FileOptions = _READING) -> None:
    """Write one self-contained HTML file with a saved result's tables, plots and checks.

    Args:
        out: The file to write.
    """
    check_outputs([out], [saved, data, reading.catalog])
    result = load_result(saved)
    (result if data is None else result.with_data(reading.read(data))).report(out)
