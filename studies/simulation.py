"""Simulate from known parameters. It shares no code with the package, so that it can check it.

Terms are columns of the simulated frame: `x` (normal) and `day` (0 or 1) vary by row, `age` (normal) and
`group` (0 or 1) by subject. Offsets are the column `exposure`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

import twopart as tp

Truth = Mapping[str, Mapping[str, float]]  # part, then term, as in `fit.params`
PARTS = ("occurrence", "amount", "scale")
PROBABILITY = {"logit": special.expit, "probit": special.ndtr, "cloglog": lambda x: -np.expm1(-np.exp(x))}

# A diary in hours, with about a fifth of zeros.
DIARY: Truth = {
    "occurrence": {"Intercept": 2.0, "day": 0.6, "group": -0.5},
    "amount": {"Intercept": 1.0, "day": 0.3, "group": -0.2},
    "scale": {"Intercept": -1.3, "day": 0.2},
    "between_occurrence": {"Intercept": 1.0},
    "between_amount": {"Intercept": -1.4, "group": -0.3},
    "between_scale": {"Intercept": -0.8},
    "correlation": {"occurrence ~ amount": 0.4, "occurrence ~ scale": -0.5, "amount ~ scale": -0.5},
}


@dataclass(frozen=True)
class Scenario:
    truth: Truth
    subjects: int = 100
    occasions: tuple[int, int] = (7, 7)  # the fewest and the most
    family: str = "lognormal"
    link: str = "logit"
    steps: Sequence[float] = ()  # each as likely as the others
    steps_by_subject: bool = False
    offsets: Sequence[str] = ()  # parts

    @property
    def params(self) -> pd.Series:
        return pd.Series({(part, term): value for part, terms in self.truth.items() for term, value in terms.items()})

    @property
    def effects(self) -> list[tuple[str, str]]:
        """The part and the column of each random effect."""
        return [
            (part, term.removesuffix(" | id"))
            for part in PARTS
            for term in self.truth.get(f"between_{part}", {})
            if term == "Intercept" or term.endswith(" | id")
        ]

    @property
    def correlations(self) -> np.ndarray:
        names = [part if term == "Intercept" else f"{part}[{term}]" for part, term in self.effects]
        matrix = np.eye(len(names))
        for pair, value in self.truth.get("correlation", {}).items():
            i, j = map(names.index, pair.split(" ~ "))
            matrix[i, j] = matrix[j, i] = value
        return matrix

    def changed(self, **parts: Mapping[str, float]) -> Self:
        """With these parts of the truth replaced. An empty one is left out."""
        return replace(self, truth={part: terms for part, terms in {**self.truth, **parts}.items() if terms})

    def predictor(self, part: str, data: pd.DataFrame) -> np.ndarray:
        total = data["exposure"].to_numpy() * (part in self.offsets)
        for term, value in self.truth[part].items():
            if not term.endswith(" | id"):
                total = total + value * (1.0 if term == "Intercept" else data[term].to_numpy())
        return total

    def loadings(self, part: str, data: pd.DataFrame) -> np.ndarray:
        """(rows, effects): what one unit of each standardised effect adds to a part's predictor."""
        loadings, between = np.zeros((len(data), len(self.effects))), f"between_{part}"
        for k, (owner, term) in enumerate(self.effects):
            if owner == part and term == "Intercept":
                loadings[:, k] = np.exp(self.predictor(between, data) / 2)
            elif owner == part:
                loadings[:, k] = data[term] * np.exp(self.truth[between][f"{term} | id"] / 2)
        return loadings

    def simulate(self, seed: Any) -> pd.DataFrame:
        """A frame with the response `y`, and `exact`, which is `y` before rounding."""
        random = np.random.default_rng(seed)
        counts = random.integers(self.occasions[0], self.occasions[1] + 1, self.subjects)
        subject, rows = np.repeat(np.arange(self.subjects), counts), int(counts.sum())
        data = pd.DataFrame(
            {
                "id": subject,
                "x": random.normal(size=rows),
                "day": (random.random(rows) < 0.35).astype(float),
                "age": random.normal(size=self.subjects)[subject],
                "group": subject % 2.0,
                "exposure": random.uniform(-0.3, 0.3, rows),
            }
        )
        spectrum, axes = np.linalg.eigh(self.correlations)
        root = axes * np.sqrt(np.maximum(spectrum, 0)) @ axes.T
        effects = (random.normal(size=(self.subjects, len(root))) @ root)[subject]
        linear = {
            part: self.predictor(part, data) + (self.loadings(part, data) * effects).sum(axis=1)
            for part in PARTS
            if part in self.truth
        }
        exact = self._amounts(linear["amount"], np.exp(linear["scale"]), random)
        if "occurrence" in linear:
            exact *= random.random(rows) < PROBABILITY[self.link](linear["occurrence"])
        y = exact
        if self.steps:
            step = random.choice(self.steps, rows)[subject if self.steps_by_subject else slice(None)]
            y = np.round(exact / step) * step
            if "occurrence" in linear or self.family != "normal":
                y = np.where(exact > 0, np.maximum(y, step), 0.0)
        return data.assign(y=y, exact=exact)

    def _amounts(self, location: np.ndarray, variance: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if self.family == "gamma":
            return np.maximum(random.gamma(1 / variance, np.exp(location) * variance), 1e-300)
        normal = random.normal(location, np.sqrt(variance))
        if self.family == "lognormal":
            return np.exp(normal)
        # A two-part scenario must keep its mean far enough from zero for this to be rare.
        return np.abs(normal) if "occurrence" in self.truth else normal

    def formula(self, part: str) -> str:
        terms = ["1", *(term for term in self.truth[part] if term != "Intercept" and not term.endswith(" | id"))]
        terms += ["offset(exposure)"] * (part in self.offsets)
        if random := ["1" if term == "Intercept" else term for owner, term in self.effects if owner == part]:
            linked = any(f"{part}[" in pair for pair in self.truth.get("correlation", {}))
            terms.append(f"({' + '.join(random)} {'|' if linked or len(random) == 1 else '||'} id)")
        return "~ " + " + ".join(terms)

    def model(self, data: pd.DataFrame, **options: Any) -> tp.Model:
        """The model that the data came from. `options` replace its arguments."""
        pairs = [pair.split(" ~ ") for pair in self.truth.get("correlation", {})]
        arguments: dict[str, Any] = {
            "formula": "y " + self.formula("amount"),
            "occurrence": "occurrence" in self.truth and self.formula("occurrence"),
            "scale": self.formula("scale"),
            "between": {part: self.formula(f"between_{part}") for part in PARTS if f"between_{part}" in self.truth},
            "family": self.family,
            "link": self.link,
            "correlated": any(first.split("[")[0] != second.split("[")[0] for first, second in pairs),
        }
        return tp.Model(data=data, **(arguments | options))
