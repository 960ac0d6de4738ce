"""What the priors say about the data before the data are seen."""

from typing import Any

import numpy as np
import pandas as pd

from twopart.checks import check_count
from twopart.data.rows import Rows
from twopart.estimation.bayes.priors.stated import choose_prior
from twopart.estimation.diagnosis.identification import check_identified
from twopart.estimation.problem import make_problem
from twopart.limits import MAX_DRAWS
from twopart.model.chunks import Chunks
from twopart.model.specification import Specification
from twopart.prediction.responses.simulation import Seed, generator, replicates
from twopart.progress import waiting


def prior_draws(spec: Specification, rows: Rows, priors: Any, draws: int, random: np.random.Generator) -> np.ndarray:
    """(draws, parameters), independent of each other."""
    chunks = Chunks(spec, rows)
    check_identified(chunks)
    problem = make_problem(chunks, separate=False)
    prior = choose_prior(problem, priors)[0]
    return problem.reported(prior.space.expand(np.array([prior.draw(random) for _ in range(draws)]))[0])


@waiting("simulating")
def prior_predictive(spec: Specification, rows: Rows, priors: Any, draws: int, seed: Seed) -> pd.DataFrame:
    check_count("draws", draws, 1, MAX_DRAWS)
    random, order = generator(seed), np.argsort(rows.position)
    with np.errstate(over="ignore"):
        parameters = prior_draws(spec, rows, priors, draws, random)
        responses = replicates(spec, rows, parameters, random)[:, order]
    return pd.DataFrame(responses.T, index=rows.index[order], columns=pd.RangeIndex(draws, name="draw"))
