"""From a specification and its rows to a likelihood in well-conditioned coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from twopart.engine.families import get_family
from twopart.estimation.bases import Basis, Summary, orthonormal_basis
from twopart.estimation.chunks import Chunk, Chunks, rows_of
from twopart.estimation.likelihood import Likelihood
from twopart.estimation.separation import Separation, find_separation
from twopart.spec.layout import Layout
from twopart.spec.specification import Specification


@dataclass(frozen=True)
class Problem:
    layout: Layout
    chunks: Chunks
    summaries: dict[str, Summary]  # of each design, on the rows that inform it
    bases: dict[str, Basis]
    amount_unit: float  # the SD of the amounts on their predictor's scale
    # The user's random effects are this (effects, effects) matrix times ones of about unit size.
    effect_transform: np.ndarray
    separation: Separation | None
    likelihood: Likelihood

    @property
    def spec(self) -> Specification:
        return self.layout.spec

    @property
    def separating(self) -> np.ndarray | None:
        return self.separation.direction if self.separation else None

    @property
    def aliased(self) -> np.ndarray:
        """Which reported parameters belong to a column that others determine."""
        mask = np.zeros(len(self.layout), dtype=bool)
        for name, basis in self.bases.items():
            mask[self.layout.slices[name]][list(basis.aliases)] = True
        return mask

    def aliases(self) -> dict[str, np.ndarray]:
        return {name: np.array(list(basis.aliases.values())) for name, basis in self.bases.items() if basis.aliases}


def make_problem(chunks: Chunks, *, separate: bool = True, held: int | None = None) -> Problem:
    """`separate` sets perfectly predicted rows aside. Occurrence column `held` becomes its last coordinate."""
    spec = chunks.spec
    separation = separation_of(chunks, held) if separate and spec.two_part else None
    direction = separation.direction if separation else None
    summaries = {name: Summary(len(design.columns)) for name, design in spec.designs.items()}
    effects, outcome = Summary(len(spec.effects)), Summary(1)
    family = get_family(spec.arguments.family)
    for chunk in chunks:
        for name, summary in summaries.items():
            summary.add(chunk.matrices.fixed[name][rows_of(name, chunk, direction)])
        effects.add(chunk.matrices.random)
        outcome.add((family.transform(chunk.y) - chunk.offset("amount"))[chunk.has_amount, None])

    bases = {
        name: orthonormal_basis(
            summary, without_constant=name.startswith("between"), skip=held if name == "occurrence" else None
        )
        for name, summary in summaries.items()
    }
    unit = float(np.linalg.norm(outcome.columns[1:])) or 1.0
    bases["amount"] = replace(bases["amount"], transform=bases["amount"].transform * unit)
    if held is not None:
        basis = bases["occurrence"]
        column = np.eye(len(basis.transform))[held]
        bases["occurrence"] = replace(basis, transform=np.column_stack([basis.transform, column]))
    layout = Layout(spec)
    likelihood = Likelihood(chunks, bases, direction)
    return Problem(
        layout, chunks, summaries, bases, unit, _effect_transform(spec, effects, unit), separation, likelihood
    )


def separation_of(chunks: Chunks, held: int | None = None) -> Separation | None:
    def design(chunk: Chunk) -> np.ndarray:
        matrix = chunk.matrices.fixed["occurrence"]
        return matrix if held is None else matrix * (np.arange(matrix.shape[1]) != held)

    first = design(chunks.first)
    found = find_separation(first, chunks.first.has_amount)
    if len(chunks) == 1:
        return found
    # Directions that the first chunk pins down are pinned for all. Only rows that vary in others can matter.
    unpinned = orthonormal_basis(Summary(first.shape[1]).add(first[found.side(first) == 0] if found else first))
    if not unpinned.aliases:
        return None
    free, informative = np.array(list(unpinned.aliases.values())).T, []
    for number, chunk in enumerate(chunks):
        rows = np.column_stack([design(chunk), chunk.has_amount])
        if number:
            rows = rows[(np.abs(rows[:, :-1] @ free) > 1e-9 * (np.abs(rows[:, :-1]) @ np.abs(free))).any(axis=1)]
        informative.append(rows[np.unique(rows @ np.sqrt(np.arange(rows.shape[1]) + np.pi), return_index=True)[1]])
    rows = np.concatenate(informative)
    return find_separation(rows[:, :-1], rows[:, -1] > 0)


def _effect_transform(spec: Specification, effects: Summary, amount_unit: float) -> np.ndarray:
    transform = np.zeros((len(spec.effects), len(spec.effects)))
    for part, block in dict.fromkeys((effect.part, effect.block) for effect in spec.effects):
        members = [k for k, effect in enumerate(spec.effects) if (effect.part, effect.block) == (part, block)]
        triangle = np.asarray(np.linalg.qr(effects.columns[:, members], mode="r"))
        triangle *= np.where(np.diag(triangle) < 0, -1.0, 1.0)[:, None]
        transform[np.ix_(members, members)] = np.linalg.inv(triangle) * (amount_unit if part == "amount" else 1.0)
    return transform
