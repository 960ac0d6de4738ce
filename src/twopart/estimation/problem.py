"""From a specification and its rows to a likelihood in well-conditioned coordinates."""

from dataclasses import dataclass, replace

import numpy as np

from twopart.engine.families import get_family
from twopart.estimation.bases import Basis, Triangle, orthonormal_basis
from twopart.estimation.chunks import Chunk, Chunks, rows_of
from twopart.estimation.likelihood import Likelihood
from twopart.estimation.separation import Separation, find_separation
from twopart.spec.layout import Layout
from twopart.spec.specification import Specification


@dataclass(frozen=True)
class Problem:
    layout: Layout
    chunks: Chunks
    triangles: dict[str, Triangle]  # of each design, on the rows that inform it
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

    @property
    def rows_left_to_chance(self) -> int:
        """Those whose occurrence separation does not decide."""
        return self.triangles["occurrence"].rows

    def aliases(self) -> dict[str, np.ndarray]:
        return {name: np.array(list(basis.aliases.values())) for name, basis in self.bases.items() if basis.aliases}


def make_problem(chunks: Chunks, *, separate: bool = True, held: int | None = None) -> Problem:
    """`separate` sets perfectly predicted rows aside. Occurrence column `held` becomes its last coordinate."""
    spec = chunks.spec
    separation = separation_of(chunks, held) if separate and spec.two_part else None
    direction = separation.direction if separation else None
    *designs, effects, outcome = map(Triangle.merged, zip(*chunks.map(_triangles, spec, direction), strict=True))
    triangles = dict(zip(spec.designs, designs, strict=True))
    bases = {
        name: orthonormal_basis(
            triangle, without_constant=name.startswith("between"), skip=held if name == "occurrence" else None
        )
        for name, triangle in triangles.items()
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
        layout, chunks, triangles, bases, unit, _effect_transform(spec, effects, unit), separation, likelihood
    )


def _triangles(chunk: Chunk, spec: Specification, separating: np.ndarray | None) -> list[Triangle]:
    """Each design, then the effects' columns, then the amounts."""
    designs = [Triangle.of(chunk.matrices.fixed[name][rows_of(name, chunk, separating)]) for name in spec.designs]
    amounts = get_family(spec.arguments.family).transform(chunk.y) - chunk.offset("amount")
    return [*designs, Triangle.of(chunk.matrices.random), Triangle.of(amounts[chunk.has_amount, None])]


def separation_of(chunks: Chunks, held: int | None = None) -> Separation | None:
    if len(chunks) == 1:
        return chunks.on_first(lambda chunk: find_separation(_occurrence(chunk, held), chunk.has_amount))
    # Directions that the first chunk pins down are pinned for all. Only rows that vary in others can matter.
    if not (free := chunks.on_first(_unpinned, held)).size:
        return None
    directions = chunks.spans.beside([None, *[free] * (len(chunks) - 1)])
    return chunks.derive(_distinct_rows, held, directions).pooled(_separation_in)


def _occurrence(chunk: Chunk, held: int | None) -> np.ndarray:
    matrix = chunk.matrices.fixed["occurrence"]
    return matrix if held is None else matrix * (np.arange(matrix.shape[1]) != held)


def _unpinned(chunk: Chunk, held: int | None) -> np.ndarray:
    design = _occurrence(chunk, held)
    found = find_separation(design, chunk.has_amount)
    basis = orthonormal_basis(Triangle.of(design[found.side(design) == 0] if found else design))
    return np.array(list(basis.aliases.values())).T


def _distinct_rows(chunk: Chunk, held: int | None, free: np.ndarray | None) -> np.ndarray:
    """The design with the outcome as its last column; with `free` directions, only the rows that they move."""
    rows = np.column_stack([_occurrence(chunk, held), chunk.has_amount])
    if free is not None:
        rows = rows[(np.abs(rows[:, :-1] @ free) > 1e-9 * (np.abs(rows[:, :-1]) @ np.abs(free))).any(axis=1)]
    return rows[np.unique(rows @ np.sqrt(np.arange(rows.shape[1]) + np.pi), return_index=True)[1]]


def _separation_in(pieces: list[np.ndarray]) -> Separation | None:
    rows = np.concatenate(pieces)
    return find_separation(rows[:, :-1], rows[:, -1] > 0)


def _effect_transform(spec: Specification, effects: Triangle, amount_unit: float) -> np.ndarray:
    transform = np.zeros((len(spec.effects), len(spec.effects)))
    for part, block in dict.fromkeys((effect.part, effect.block) for effect in spec.effects):
        members = [k for k, effect in enumerate(spec.effects) if (effect.part, effect.block) == (part, block)]
        triangle = np.asarray(np.linalg.qr(effects.columns[:, members], mode="r"))
        triangle *= np.where(np.diag(triangle) < 0, -1.0, 1.0)[:, None]
        transform[np.ix_(members, members)] = np.linalg.inv(triangle) * (amount_unit if part == "amount" else 1.0)
    return transform
