"""Refuse a model that no amount of climbing could estimate from these rows."""

import numpy as np

from twopart.errors import InputError
from twopart.estimation.bases import Summary, orthonormal_basis
from twopart.estimation.chunks import Chunks, rows_of
from twopart.estimation.diagnosis import separating_terms
from twopart.estimation.problem import Problem
from twopart.spec.rows import CLUSTER
from twopart.spec.specification import INTERCEPT
from twopart.wording import listed

_WHAT = {"occurrence": "row", "amount": "positive amount", "scale": "positive amount"}


def check_identified(chunks: Chunks) -> None:
    spec, rows = chunks.spec, chunks.rows
    has_amount = rows.y > 0 if spec.two_part else np.ones(len(rows.y), dtype=bool)
    if spec.subject is not None and len(rows.labels) < 2:
        raise InputError(
            f"All rows have the same {spec.subject}, so nothing shows how subjects differ. Check that column, or "
            "leave out the random effects and subject=."
        )
    if CLUSTER in rows.frame and rows.frame[CLUSTER].nunique() < 2:
        raise InputError(f"All rows have the same {spec.arguments.cluster}, so errors cannot be clustered by it.")
    for part, inner in dict.fromkeys((effect.part, effect.inner) for effect in spec.effects):
        _check_level(chunks, has_amount, part, inner)
    _check_variation_within(chunks, has_amount)
    if has_amount.sum() <= len(spec.designs["amount"].columns):
        design = np.concatenate([chunk.matrices.fixed["amount"][chunk.has_amount] for chunk in chunks])
        if orthonormal_basis(Summary(design.shape[1]).add(design)).rank >= len(design):
            raise InputError(
                f"The amount formula has as many coefficients as {spec.response} has amounts ({len(design)}), which "
                "leaves nothing to estimate their variance from. Use fewer terms."
            )


def _check_level(chunks: Chunks, has_amount: np.ndarray, part: str, inner: str) -> None:
    """The effects of one part at one level need groups with several rows."""
    spec, rows = chunks.spec, chunks.rows
    level, groups = (inner, rows.unit) if inner else (spec.subject, rows.subject)
    members = [k for k, effect in enumerate(spec.effects) if (effect.part, effect.inner) == (part, inner)]
    totals, amounts = np.bincount(groups), np.bincount(groups, has_amount)
    what, informative = _WHAT[part] if spec.two_part else "row", totals if part == "occurrence" else amounts
    # A Poisson count has no variance of its own, so one row can show an effect.
    if informative.max() < 2 and (part != "amount" or spec.designs["scale"].columns or not spec.counts):
        raise InputError(
            f"No {level} has more than one {what}, so a random {part} effect cannot be told from the "
            f"variation within a subject. Leave the (… | {level}) term out of the {part} formula."
        )
    if part == "occurrence" and not ((amounts > 0) & (amounts < totals)).any():
        raise InputError(
            f"Every {level} has either only zeros or no zeros, so the variance of the random occurrence "
            'effect is infinite. Give an occurrence formula without random effects, such as occurrence="~ 1", '
            "or model the subjects with amounts by occurrence=False."
        )
    if inner and {spec.effects[k].term for k in members} & {
        e.term for e in spec.effects if (e.part, e.inner) == (part, "")
    }:
        wave_subjects = rows.subject[np.cumsum(totals) - 1]
        if np.bincount(wave_subjects, informative > 0).max() < 2:
            raise InputError(
                f"No {spec.subject} has a {what} in more than one {spec.wave}, so the two levels of the random {part} "
                f"effect cannot be told apart. Use (… | {spec.subject}) alone."
            )
    if any(spec.effects[k].term != INTERCEPT for k in members):
        _check_slopes(chunks, part, members)


def check_left_to_chance(problem: Problem) -> None:
    """Random occurrence effects need rows that separation does not decide."""
    if problem.separation is None or not any(effect.part == "occurrence" for effect in problem.spec.effects):
        return
    if not any(rows_of("occurrence", chunk, problem.separating).any() for chunk in problem.chunks):
        raise InputError(
            f"Complete separation: whether {problem.spec.response} is zero follows for certain from "
            f"{separating_terms(problem)} in every row, which leaves nothing for the random occurrence effect. "
            "Leave such terms out of the occurrence formula, or model the amounts alone with occurrence=False."
        )


def _check_variation_within(chunks: Chunks, has_amount: np.ndarray) -> None:
    spec, subject, y = chunks.spec, chunks.rows.subject[has_amount], chunks.rows.y[has_amount]
    varies = np.diff(y)[np.diff(subject) == 0].any() or spec.designs["amount"].offsets
    if "between_amount" in spec.designs and not varies and not spec.counts:
        raise InputError(
            f"The amounts of {spec.response} never vary within any one {spec.subject}, so their variance within "
            f"subjects is zero. Check that column, or leave the (… | {spec.subject}) term out of the amount formula."
        )


def _check_slopes(chunks: Chunks, part: str, members: list[int]) -> None:
    """The covariances between a subject's rows must tell the effects' variances and covariances apart."""
    spec = chunks.spec
    effects = [spec.effects[k] for k in members]
    summary = Summary(len(members))
    for chunk in chunks:
        summary.add(chunk.matrices.random[rows_of(part, chunk, None)][:, members])
    basis = orthonormal_basis(summary)
    if basis.aliases:
        raise InputError(
            f"The random slope of {listed([effects[j].term for j in basis.aliases])} in the {part} part is constant, "
            "or repeats the part's other random effects. Leave it out."
        )

    size = len(members)
    gram = np.zeros((size * size, size * size))
    for chunk in chunks:
        used, groups = rows_of(part, chunk, None), chunk.unit if effects[0].inner else chunk.subject
        z = chunk.matrices.random[used][:, members] @ basis.transform
        own = (z[:, :, None] * z[:, None, :]).reshape(len(z), size * size)
        sums = np.add.reduceat(own, np.flatnonzero(np.diff(groups[used], prepend=-1))) if len(z) else own
        pairs = (sums.T @ sums).reshape((size,) * 4).transpose(0, 2, 1, 3).reshape(gram.shape)
        gram += pairs - own.T @ own
        if part == "amount":
            # A row's own variance counts too, as far as the scale model cannot mimic it.
            scale = chunk.matrices.fixed["scale"][used]
            scale = scale @ orthonormal_basis(Summary(scale.shape[1]).add(scale)).transform
            rest = own - scale @ (scale.T @ own) / max(len(own), 1)
            gram += rest.T @ rest
    inverse = np.linalg.inv(basis.transform)
    products = [
        np.outer(inverse[:, i], inverse[:, j]) + np.outer(inverse[:, j], inverse[:, i])
        for i in range(size)
        for j in range(i + 1)
        if effects[i].block == effects[j].block
    ]
    free = np.linalg.qr(np.array(products).reshape(len(products), -1).T)[0]
    spectrum = np.linalg.eigvalsh(free.T @ gram @ free)
    if spectrum[0] < 1e-10 * spectrum[-1]:
        slopes = listed([effect.term for effect in effects if effect.term != INTERCEPT])
        raise InputError(
            f"The random slope of {slopes} in the {part} part cannot be estimated: it takes too few values within "
            f"each {effects[0].inner or spec.subject}. Leave it out. To let the variance between subjects depend on "
            f'it, use between={{"{part}": "~ ..."}}.'
        )
