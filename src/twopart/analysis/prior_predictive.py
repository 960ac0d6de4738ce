"""What the priors say about the data before the data are seen."""

from typing import Any

import numpy as np
import pandas as pd

from twopart.analysis.simulation import simulate
from twopart.analysis.uncertainty import thinned
from twopart.errors import InputError
from twopart.estimation.bayes.sampling import Settings, sample
from twopart.limits import MAX_DRAWS
from twopart.spec.rows import Rows
from twopart.spec.specification import Specification

_CHAINS = 2


def prior_predictive(spec: Specification, rows: Rows, priors: Any, draws: int, seed: int | None) -> pd.DataFrame:
    if isinstance(draws, bool) or not isinstance(draws, int) or not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"draws must be a whole number from 1 to {MAX_DRAWS:,}, not {draws!r}.")
    # The sampler draws from any prior, bounded or joint, with no second implementation of each.
    prior = sample(spec, rows, priors, Settings(max(draws, 500), _CHAINS, seed, progress=False), data=False)
    random, order = np.random.default_rng(prior.seed), np.argsort(rows.position)
    with np.errstate(over="ignore"):
        responses = np.array([simulate(spec, rows, values, random)[order] for values in thinned(prior, draws)])
    return pd.DataFrame(responses.T, index=rows.index[order], columns=pd.RangeIndex(draws, name="draw"))
