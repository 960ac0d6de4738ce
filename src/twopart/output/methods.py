"""A methods paragraph, from what was actually estimated."""

import math
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from twopart.estimation.bayes.convergence import measure_mixing
from twopart.estimation.estimate import Chains, Estimate, Maximum
from twopart.formula.expressions import label
from twopart.inference.posterior import robust_intervals
from twopart.model.layout import effect_name
from twopart.model.parts import PARTS, part_name
from twopart.model.specification import INTERCEPT, Specification
from twopart.output import phrases
from twopart.output.numbers import exact_percent, percent
from twopart.wording import counted, listed

_ALL = 500


def methods(estimate: Estimate, level: float) -> str:
    spec = estimate.spec
    sentences = [f"We fitted {spec.response} jointly, with correlated random effects.", phrases.JOINT_NOTE] * bool(
        spec.members
    )
    for own in estimate.members.values() or [estimate]:
        sentences += [*_sample(own), *_parts(own.spec), *_effects(own), *_recording(own.spec)]
    if isinstance(estimate, Chains):
        sentences += _sampling(estimate, level)
    elif isinstance(estimate, Maximum):
        sentences += _maximum(estimate, level)
    sentences.append(f"Predicted means were {phrases.means_kind(estimate)}.")
    sentences.append(f"In their averages, each {spec.person or 'row'} counted once.")
    if not estimate.converged:
        sentences.append("The estimation did not converge.")
    return " ".join([*sentences, f"This report was made with twopart {version('twopart')}."])


def _sample(estimate: Estimate) -> list[str]:
    spec, sample = estimate.spec, estimate.sample
    source = f" from {counted(estimate.people, 'subject')}" * bool(spec.subject)
    if spec.wave:
        level = counted(sample.subjects, "group") if spec.inner_people else counted(sample.waves, "wave")
        source += f" in {level} ({spec.wave} within {spec.subject})"
    zeros = f"; {percent(sample.zeros / sample.rows)} were zero" * spec.has_zeros
    model, count = phrases.model_name(spec).lower(), counted(sample.rows, "observation")
    sentences = [f"We fitted a {model} to {count} of {spec.response}{source}{zeros}."]
    if dropped := sample.rows_given - sample.rows:
        sentences.append(f"We left out {counted(dropped, 'row')} with gaps in {listed(list(sample.missing), _ALL)}.")
    if spec.arguments.weights:
        sentences.append(f"Subjects were weighted by {spec.arguments.weights}.")
    return sentences


def _terms(spec: Specification, name: str) -> str:
    design = spec.designs[name]
    terms = [term for term, column in zip(design.terms, design.columns, strict=True) if column != INTERCEPT]
    return listed([*dict.fromkeys(terms), *(f"the offset {label(text)}" for text in design.offsets)], _ALL)


def _parts(spec: Specification) -> list[str]:
    sentences = [f"Amounts followed a {phrases.family_title(spec)} distribution."] * (not spec.family.binary)
    for part in PARTS:
        if part in spec.designs and spec.designs[part].columns + spec.designs[part].offsets:
            terms = _terms(spec, part)
            predictors = f"depended on {terms}" if terms else "had no covariates"
            sentences.append(f"The {part} part ({phrases.design_meaning(spec, part)}) {predictors}.")
    return sentences


def _effects(estimate: Estimate) -> list[str]:
    spec, layout = estimate.spec, estimate.layout
    if not spec.effects:
        return []
    levels: dict[str, list[str]] = {}
    for effect in spec.effects:
        levels.setdefault(effect.inner or str(spec.subject), []).append(effect_name(replace(effect, inner="")))
    count, pairs = len(spec.effects), len(layout.correlations)
    by_level = ", and ".join(f"by {level} for {listed(names, _ALL)}" for level, names in levels.items())
    sentences = [f"There {'was a normal random effect' if count == 1 else 'were normal random effects'} {by_level}."]
    if not pairs:
        sentences += ["They were independent."] * (count > 1)
    elif pairs == sum(math.comb(len(names), 2) for names in levels.values()):
        sentences.append(f"They were allowed to correlate{' within each level' * (len(levels) > 1)}.")
    else:
        free = listed([layout.names[position][1] for position in layout.correlations.values()], _ALL)
        sentences.append(f"We estimated the correlations {free}, and held the others at zero.")
    for name in layout.intercepts:
        if terms := _terms(spec, name):
            part = part_name(name)
            sentences.append(f"The log variance of the {part} part's random intercept depended on {terms}.")
    return sentences


def _recording(spec: Specification) -> list[str]:
    sentences = []
    if spec.rounding.steps:
        sentences.append(f"Amounts were treated as intervals, to allow for rounding ({spec.rounding.describe()}).")
    elif not spec.counts:
        sentences.append("Amounts were treated as exact.")
    if (lower := spec.arguments.lower) is not None:
        sentences.append(f"A zero was treated as {'either none or ' * spec.two_part}an amount below {lower:g}.")
    if spec.cap is not None:
        sentences.append(f"Amounts of {spec.cap:g} were treated as right-censored.")
    if spec.arguments.upper is not None:
        sentences.append(f"Predicted and simulated amounts were {phrases.capped_at(spec.arguments.upper)}.")
    return sentences


def _integration(spec: Specification) -> str:
    rule = "adaptive quadrature" + " and quasi-Monte Carlo" * spec.many_effects
    return f", with the random effects integrated out by {rule}" * bool(spec.effects)


def _maximum(estimate: Maximum, level: float) -> list[str]:
    fisher = ", on the log scale for variances" + " and Fisher's z for correlations" * bool(
        estimate.layout.correlations
    )
    pseudo = "pseudo-" * bool(estimate.spec.arguments.weights)
    sentences = [
        f"Parameters were estimated by maximum {pseudo}likelihood{_integration(estimate.spec)}.",
        f"Standard errors were {phrases.error_kind(estimate)}.",
    ]
    if (errors := estimate.errors).members:
        count = len(errors.members)
        sentences.append(f"{count} imputed data sets were pooled by Rubin's rules, with Barnard and Rubin's df.")
    elif errors.clusters:
        sentences += ["They had Kauermann and Carroll's correction for small samples."] * bool(errors.leverages)
        degrees = "Satterthwaite's degrees" if errors.leverages else counted(int(errors.df), "degree")
        sentences.append(f"Tests and intervals used Student's t with {degrees} of freedom.")
    sentences.append(f"We report {exact_percent(level)} Wald intervals{fisher}.")
    return sentences + ["Infinite coefficients have one-sided profile intervals."] * bool(estimate.profiles)


def _sampling(estimate: Chains, level: float) -> list[str]:
    (chains, draws, _), mixing = estimate.draws.shape, measure_mixing(estimate.draws)
    widened = bool(np.isfinite(robust_intervals(estimate, level)["robust_low"]).any())
    sampler = "the No-U-Turn sampler" if estimate.by_nuts else "a Metropolis–Hastings independence sampler"
    divergences = counted(int(estimate.statistics["diverging"].sum()), "divergent transition")
    return [
        f"The posterior was sampled by {sampler}{_integration(estimate.spec)}, in "
        f"{counted(chains, 'chain')} of {draws:,} draws after {estimate.warmup:,} of warm-up (seed {estimate.seed}), "
        "under the priors listed with the estimates.",
        f"The largest R-hat was {np.nanmax(mixing.r_hat):.3f} and the least bulk effective sample size "
        f"{np.nanmin(mixing.ess_bulk):,.0f}{f', with {divergences}' * estimate.by_nuts}.",
        f"We report posterior means and {exact_percent(level)} highest-density intervals.",
        *[f"The draws were stretched by a sandwich, to allow for {estimate.stretched_for}."]
        * bool(estimate.stretched_for),
        *["Robust intervals are given beside them where those were over a quarter wider."] * widened,
    ]
