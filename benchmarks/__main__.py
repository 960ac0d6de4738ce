"""`python -m benchmarks COMMAND`. Tables go to standard output, progress to standard error."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter
from cyclopts.types import PositiveInt

from benchmarks.running import HERE, BenchmarkError, find_program

if TYPE_CHECKING:
    from benchmarks.sampling import Settings

app = App(
    name="python -m benchmarks", help="twopart beside glmmTMB and PyMC. See docs/benchmarks.md.", version_flags=()
)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Data:
    data: Annotated[Path, Parameter(show_default=False)] = HERE.parents[1] / "shared" / "data"
    """The folder of data files. By default ../shared/data, from the project's root."""
    subjects: PositiveInt | None = None
    """Use only the first subjects, for a quick trial."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Samplers:
    pymc_python: Annotated[str, Parameter(env_var="BENCHMARK_PYMC_PYTHON")]
    """The Python of an environment with pymc, nutpie and formulaic."""
    chains: PositiveInt = 4
    """twopart's chains."""
    draws: PositiveInt = 1000
    """twopart's draws in each chain. It takes more by itself until it has converged."""
    peer_chains: PositiveInt = 4
    """PyMC's chains."""
    peer_draws: PositiveInt = 1000
    """PyMC's draws in each chain."""
    peer_tune: PositiveInt | None = None
    """PyMC's warm-up draws in each chain. By default nutpie's own number."""
    seed: PositiveInt = 1
    """For both samplers."""

    def settings(self, data: Data, **peer_options: Any) -> Settings:
        from benchmarks.sampling import Settings

        ours = {"chains": self.chains, "draws": self.draws, "seed": self.seed}
        theirs = {"chains": self.peer_chains, "draws": self.peer_draws, "tune": self.peer_tune, "seed": self.seed}
        python = find_program(self.pymc_python, "--pymc-python")
        return Settings(data.data, data.subjects, python, ours, theirs | peer_options)


@app.command
def ml(
    *cases: Literal["diary", "openplay"],
    data: Data | None = None,
    rscript: Annotated[str, Parameter(env_var="BENCHMARK_RSCRIPT")] = "Rscript",
    repeats: PositiveInt = 5,
    peer_repeats: PositiveInt = 1,
) -> None:
    """Time maximum likelihood beside glmmTMB.

    Args:
        cases: By default all.
        rscript: The Rscript of an R with glmmTMB.
        repeats: twopart's runs, of which the median is shown.
        peer_repeats: glmmTMB's runs, of which the median is shown.
    """
    from benchmarks.ml import TARGETS, Settings, benchmark

    data, settings = data or Data(), Settings(find_program(rscript, "--rscript"), repeats, peer_repeats)
    benchmark(list(cases or TARGETS), data.data, data.subjects, settings)


@app.command
def extensions(
    *cases: Literal["poisson", "negbin", "levels", "effects", "lme4"],
    subjects: PositiveInt | None = None,
    rscript: Annotated[str, Parameter(env_var="BENCHMARK_RSCRIPT")] = "Rscript",
    repeats: PositiveInt = 3,
    peer_repeats: PositiveInt = 1,
) -> None:
    """Time counts, three levels and six effects beside glmmTMB, and check three levels against lme4.

    Args:
        cases: By default all.
        subjects: Simulate this many instead of 1,000, for a quick trial.
        rscript: The Rscript of an R with glmmTMB and lme4.
        repeats: twopart's runs, of which the median is shown.
        peer_repeats: glmmTMB's runs, of which the median is shown.
    """
    from benchmarks.extensions import CASES, benchmark
    from benchmarks.ml import Settings

    benchmark(
        list(cases or (*CASES, "lme4")), subjects, Settings(find_program(rscript, "--rscript"), repeats, peer_repeats)
    )


@app.command
def inertia(
    *cases: Literal["gaming", "media", "leisure", "exercise", "work"],
    data: Data | None = None,
    rscript: Annotated[str, Parameter(env_var="BENCHMARK_RSCRIPT")] = "Rscript",
    repeats: PositiveInt = 3,
    peer_repeats: PositiveInt = 1,
) -> None:
    """Time a constant inertia beside the same model without it, and beside glmmTMB's ar1.

    Args:
        cases: Outcomes of Open Play. By default the first three.
        rscript: The Rscript of an R with glmmTMB.
        repeats: twopart's runs, of which the median is shown.
        peer_repeats: glmmTMB's runs, of which the median is shown.
    """
    from benchmarks.inertia import benchmark
    from benchmarks.ml import Settings

    data, settings = data or Data(), Settings(find_program(rscript, "--rscript"), repeats, peer_repeats)
    benchmark(list(cases or ("gaming", "media", "leisure")), data.data, data.subjects, settings)


@app.command
def zeros(
    *,
    data: Data | None = None,
    rscript: Annotated[str, Parameter(env_var="BENCHMARK_RSCRIPT")] = "Rscript",
    repeats: PositiveInt = 3,
    peer_repeats: PositiveInt = 1,
) -> None:
    """Time censoring and the marginalised model beside the plain one; zero inflation and two responses beside glmmTMB.

    Args:
        rscript: The Rscript of an R with glmmTMB.
        repeats: twopart's runs, of which the median is shown.
        peer_repeats: glmmTMB's runs, of which the median is shown.
    """
    from benchmarks.ml import Settings
    from benchmarks.zeros import benchmark

    data, settings = data or Data(), Settings(find_program(rscript, "--rscript"), repeats, peer_repeats)
    benchmark(data.data, data.subjects, settings)


@app.command
def slopes(
    *cases: Literal["gaming", "media", "leisure", "exercise", "work", "thirteen"],
    data: Data | None = None,
    rscript: Annotated[str, Parameter(env_var="BENCHMARK_RSCRIPT")] = "Rscript",
    repeats: PositiveInt = 3,
    peer_repeats: PositiveInt = 1,
) -> None:
    """Time random slopes beside glmmTMB.

    Args:
        cases: Outcomes of Open Play, or thirteen effects in simulated data. By default all.
        rscript: The Rscript of an R with glmmTMB.
        repeats: twopart's runs, of which the median is shown.
        peer_repeats: glmmTMB's runs, of which the median is shown.
    """
    from benchmarks.ml import Settings
    from benchmarks.slopes import OUTCOMES, benchmark

    data, settings = data or Data(), Settings(find_program(rscript, "--rscript"), repeats, peer_repeats)
    benchmark(list(cases or (*OUTCOMES, "thirteen")), data.data, data.subjects, settings)


@app.command
def bayes(
    *cases: Literal["lognormal", "gamma", "slope", "inertia", "rounded", "joint", "openplay"],
    samplers: Samplers,
    data: Data | None = None,
) -> None:
    """Count effective samples for each CPU second beside PyMC with nutpie.

    Args:
        cases: By default all.
    """
    from benchmarks.bayes import TARGETS, benchmark

    benchmark(list(cases or TARGETS), samplers.settings(data or Data()))


@app.command
def agreement(*cases: Literal["diary", "fitbit"], samplers: Samplers, data: Data | None = None) -> None:
    """Compare the posterior with PyMC's, for the same model and priors.

    Args:
        cases: By default all.
    """
    from benchmarks.agreement import CASES, benchmark

    # Here PyMC is the reference, so it takes careful steps rather than quick ones.
    benchmark(list(cases or CASES), samplers.settings(data or Data(), target_accept=0.95))


@app.command
def power(*, simulations: PositiveInt = 250) -> None:
    """Time a power curve of four designs of 200 subjects.

    Args:
        simulations: For each design. The target is for 1,000 fits in all.
    """
    from benchmarks.planning import benchmark

    benchmark(simulations)


@app.command
def large(*cases: Literal["million", "growth"], subjects: PositiveInt | None = None) -> None:
    """Measure the time and memory of a large simulated data set, and their growth with its size.

    Args:
        cases: By default all.
        subjects: In place of the million, for a quick trial. Growth is measured from a hundredth of them.
    """
    from benchmarks.large import benchmark

    benchmark(list(cases or ("million", "growth")), subjects)


@app.command
def features(
    *cases: Literal["30", "1000", "100000", "fitbit", "openplay", "rand"],
    data: Path = Data.data,
    rscript: str | None = None,
) -> None:
    """Time each feature, through Python, the command line and R.

    Args:
        cases: Numbers of simulated subjects, or real data. By default all.
        data: The folder of data files.
        rscript: An Rscript that has the twopart package. Without one, R is left out.
    """
    from benchmarks.features import CASES, benchmark

    benchmark(list(cases or CASES), data, rscript)


if __name__ == "__main__":
    try:
        app()
    except BenchmarkError as error:
        sys.exit(str(error))
