"""The commands. Their docstrings are the help."""

from pathlib import Path

from cyclopts import App

import twopart
from twopart.cli.console import tell
from twopart.cli.delivery import OutputOptions
from twopart.cli.options import FileOptions, ModelOptions

app = App(
    name="twopart",
    help="Two-part mixed-effects location scale models, for repeated measures that are often exactly zero.",
    help_format="plaintext",
    version=lambda: twopart.__version__,
)

_MODEL, _READING, _OUTPUT = ModelOptions(), FileOptions(), OutputOptions()


@app.command(sort_key=0)
def demo(*, output: OutputOptions = _OUTPUT) -> None:
    """Fit the full model to a simulated diary of leisure hours."""
    output.check()
    tell("fitting a simulated diary of leisure hours, twopart.datasets.leisure() ...")
    output.deliver(twopart.Model(data=twopart.datasets.leisure(), **twopart.datasets.leisure_model()).fit())


@app.command(sort_key=1)
def fit(
    file: Path,
    formula: str,
    /,
    *,
    model: ModelOptions = _MODEL,
    output: OutputOptions = _OUTPUT,
    reading: FileOptions = _READING,
) -> None:
    """Fit a model by maximum likelihood.

    Args:
        file: A CSV, Excel, Parquet, SPSS, Stata or SAS file, with one row for each subject and occasion.
        formula: The amount, given that there is one: "hours ~ weekend + age + (1 | id)".
    """
    output.check()
    output.deliver(model.build(formula, file, reading).fit())
