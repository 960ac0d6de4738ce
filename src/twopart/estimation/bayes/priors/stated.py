"""From what the user passes as `priors=` to a joint prior and its description."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np

from twopart.errors import InputError
from twopart.estimation.bayes.priors import defaults
from twopart.estimation.bayes.priors.distributions import LKJ, Earlier, Normal, StudentT
from twopart.estimation.bayes.priors.earlier import earlier_notes, earlier_terms
from twopart.estimation.bayes.priors.joint import InverseWishart, Prior, Term
from twopart.estimation.bayes.space import Space
from twopart.estimation.problem import Problem
from twopart.formula.spelling import spelled_pair
from twopart.model.layout import effect_name
from twopart.model.parts import between_name
from twopart.model.specification import INTERCEPT, Effect

Words = tuple[tuple[str, str, str], ...]
_PAPER_SD = 10.0


def choose_prior(problem: Problem, priors: Any, order: np.ndarray | None = None) -> tuple[Prior, Words, list[str]]:
    """The prior, its description, and notes on it.

    `priors` is None, "paper", an `Earlier` holding an estimate, or a mapping by part or by (part, term).
    The effects take this `order` in its `Space` wherever that leaves the prior as it is.
    """
    if problem.members and not isinstance(priors, Mapping | None):
        raise InputError("A joint model takes priors as a dict, such as {'mood.amount': Normal(0, 1)}.")
    if isinstance(priors, Earlier):
        choice = _Choice(Space(problem))
        choice.terms, choice.words = earlier_terms(choice.space, priors.result, priors.discount)
        return *choice.finish(LKJ(defaults.LKJ_ETA)), earlier_notes(problem, priors.result)
    if isinstance(priors, str) and priors == "paper":
        return *_paper(problem), []
    if priors is not None and not isinstance(priors, Mapping):
        raise InputError(
            f'priors must be "paper", an earlier fit or posterior, or a dict such as {{"amount": Normal(0, 1)}}, '
            f"not {priors!r}."
        )
    return *_stated(problem, _check_names(problem, priors or {}), order), []


def _sd_name(effect: Effect) -> tuple[str, str]:
    return f"sd_{effect.part}", f"{effect.term} | {effect.inner}" if effect.inner else effect.term


def _stated(
    problem: Problem, stated: dict[tuple[str, str | None], Any], order: np.ndarray | None
) -> tuple[Prior, Words]:
    # A statement about a part's variances is about the effects as they are reported, so those cannot be centred.
    named = {part for part, _ in stated}
    centred = [part for part in problem.spec.parts if not named & {f"sd_{part}", between_name(part)}]
    choice = _Choice(Space(problem, centred=centred, order=order))
    # The more specific statement wins: a term's own prior, then an SD's, then a whole part's.
    for position, name in enumerate(problem.layout.names):
        if name in stated:
            choice.set_value(position, stated[name])
    for k, effect in enumerate(problem.spec.effects):
        if sd := stated.get(_sd_name(effect)) or stated.get((f"sd_{effect.part}", None)):
            choice.set_sd(k, sd)
    for position, (part, _) in enumerate(problem.layout.names):
        if part != "correlation" and (part, None) in stated:
            choice.set_value(position, stated[part, None])
    return choice.finish(stated.get(("correlation", None), LKJ(defaults.LKJ_ETA)))


def _paper(problem: Problem) -> tuple[Prior, Words]:
    spec, choice = problem.spec, _Choice(Space(problem))
    family = spec.family
    # The paper's amounts are logs. Others have units, which its widths must follow to stay wide.
    unit = 1.0 if family.positive else float(np.sqrt(np.mean(problem.chunks.rows.y**2)))
    upper = np.inf if spec.arguments.upper is None else float(family.transform(np.array(float(spec.arguments.upper))))
    choice.sds = dict.fromkeys(range(len(spec.effects)), "")
    for position, (part, term) in enumerate(problem.layout.names):
        if part != "correlation":
            bound = upper if (part, term) == ("amount", INTERCEPT) else np.inf
            centre = 2 * np.log(unit) if (part, term) == ("scale", INTERCEPT) else 0.0
            choice.set_value(position, Normal(centre, _PAPER_SD * (unit if part == "amount" else 1.0), upper=bound))
    scales = [unit**2 if spec.parts[each.part].has_units else 1.0 for each in choice.space.covariance.effects]
    return choice.finish(InverseWishart(np.array(scales)))


def _check_names(problem: Problem, priors: Mapping[Any, Any]) -> dict[tuple[str, str | None], Any]:
    names: list[tuple[str, str | None]] = [name for name in problem.layout.names if name[0] != "correlation"]
    names += [_sd_name(effect) for effect in problem.spec.effects]
    names += [(part, None) for part in dict.fromkeys(part for part, _ in [*names, *problem.layout.names])]
    shown = {repr(part if term is None else (part, term)): (part, term) for part, term in names}
    stated = {}
    for typed, prior in priors.items():
        key = spelled_pair(typed, names)
        if repr(key) not in shown:
            near = get_close_matches(repr(key), shown, n=1)
            parts = ", ".join(text for text, (_, term) in shown.items() if term is None)
            raise InputError(
                f"This model has nothing named {key!r} to put a prior on. {f'Did you mean {near[0]}? ' if near else ''}"
                f"Name a part ({parts}), or a (part, term) other than a single correlation."
            )
        part, _ = name = shown[repr(key)]
        if not isinstance(prior, LKJ if part == "correlation" else StudentT):
            kinds = "LKJ" if part == "correlation" else "Normal, StudentT, Uniform, HalfNormal or HalfT"
            raise InputError(f"The prior of {key!r} must be twopart.priors' {kinds}, not {prior}.")
        if part.startswith("sd_") and isinstance(prior, StudentT) and prior.lower < 0:
            raise InputError(f"The prior of {key!r} allows a negative SD. Use HalfNormal or HalfT, or give lower=0.")
        stated[name] = prior
    return stated


class _Choice:
    """Priors as they are set. Each parameter keeps its first, and `finish` gives the rest their defaults."""

    def __init__(self, space: Space) -> None:
        self.space, self.problem, self.layout = space, space.problem, space.problem.layout
        self._rows, self._shifts = space.linear_values()
        self.terms: list[Term] = []
        self.words: dict[int, str] = {}  # by reported parameter
        self.sds: dict[int, str] = {}  # by effect

    def _level_positions(self, effect: int) -> list[int]:
        """The reported parameters that say how large an effect's variance is."""
        if effect in self.layout.slopes:
            return [self.layout.slopes[effect]]
        name = between_name(self.problem.spec.effects[effect].part)
        return [self.layout.slices[name].start + j for j in np.flatnonzero(self.problem.bases[name].constant)]

    def set_value(self, position: int, prior: StudentT) -> None:
        taken = any(position in self._level_positions(effect) for effect in self.sds)
        if not (taken or position in self.words or self.problem.aliased[position]):
            self.terms.append(Term(self._rows[position], self._shifts[position], prior))
            self.words[position] = str(prior)

    def set_sd(self, effect: int, prior: StudentT) -> None:
        if not any(position in self.words for position in self._level_positions(effect)):
            self.terms.append(Term(*self.space.log_sd_of(effect), prior, logged=True))
            self.sds[effect] = f"{prior}{self._where(effect)}"

    def _where(self, effect: int) -> str:
        """Where an SD's prior holds, if that makes a difference."""
        if effect in self.layout.slopes:
            return " with the slopes' covariates made uncorrelated" * self.space.is_mixed(effect)
        varies = self.problem.bases[between_name(self.problem.spec.effects[effect].part)].rank > 0
        return defaults.AT_THE_MEANS * (varies or self.space.is_mixed(effect))

    def finish(self, correlations: LKJ | InverseWishart) -> tuple[Prior, Words]:
        spec = self.problem.spec
        for k in range(len(spec.effects)):
            if k not in self.sds:
                self.set_sd(k, defaults.sd_prior(self.problem, k))
        for name in spec.designs:
            self._default_coefficients(name)
        words = [(*self.layout.names[k], text) for k, text in sorted(self.words.items())]
        words += [(*_sd_name(spec.effects[k]), text) for k, text in self.sds.items() if text]
        if isinstance(correlations, InverseWishart):
            words += self._wishart_words(correlations)
            return Prior(self.space, self.terms, correlations), tuple(words)
        if any(position in self.words for position in self.layout.correlations.values()):
            return Prior(self.space, self.terms, None), tuple(words)
        where = " with the slopes' covariates centred" * any(map(self.space.is_mixed, range(len(spec.effects))))
        words += [("correlation", "all effects", f"{correlations}{where}")] * bool(self.layout.correlations)
        return Prior(self.space, self.terms, correlations.eta), tuple(words)

    def _wishart_words(self, prior: InverseWishart) -> Iterator[tuple[str, str, str]]:
        effects, scales = self.problem.spec.effects, prior.scales[self.space.covariance.row]
        for block in dict.fromkeys(effect.block for effect in effects):
            members = [k for k, effect in enumerate(effects) if effect.block == block]
            diagonal, where = ", ".join(f"{scales[k]:.3g}" for k in members), max(map(self._where, members))
            text = f"InverseWishart({max(len(members), 2)} df, diag({diagonal})){where}"
            yield "covariance", ", ".join(effect_name(effects[k]) for k in members), text

    def _default_coefficients(self, name: str) -> None:
        span = self.layout.slices[name]
        wanted = ~self.problem.aliased[span] & np.array(
            [k not in self.words for k in range(span.start, span.stop)], bool
        )
        found = defaults.coefficient_priors(self.problem, name, wanted) if wanted.any() else []
        self.terms += [Term(row @ self._rows[span], row @ self._shifts[span], prior) for row, prior in found]
        if found:
            described = defaults.describe_coefficients(self.problem, name, wanted, found)
            self.words |= {span.start + j: text for j, text in described.items()}
