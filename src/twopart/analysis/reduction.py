"""A specification with fewer fixed terms, for the same rows and with all that was learned from them."""

from dataclasses import replace

import numpy as np

from twopart.spec.columns import read_column
from twopart.spec.designs import make_designs
from twopart.spec.evaluation import Evaluator
from twopart.spec.expressions import quote
from twopart.spec.factors import Evidence, learn_factor
from twopart.spec.formulas import Bar, Formula, Term
from twopart.spec.plan import make_plan
from twopart.spec.response import has_amount
from twopart.spec.rows import Rows, Selection
from twopart.spec.shards import Local
from twopart.spec.specification import PARTS, Specification
from twopart.spec.table import Table


class Reducer:
    """Makes the specifications that are nested in the one that it was given."""

    def __init__(self, spec: Specification, rows: Rows) -> None:
        table = Table(rows.frame)
        columns = {name: read_column(table, name, kind) for name, kind in spec.kinds.items() if name in table}
        values = Evaluator(columns, len(table), spec.learned, spec.context)
        selection = Selection(table, values, spec.subject, rows.subject, rows.labels, np.arange(len(table)), {})
        evidence = Evidence(Local([selection]), Local([has_amount(rows.y, spec.two_part)]), values)
        self._factors = {text: learn_factor(text, evidence) for text in make_plan(spec.arguments).predictors}

    def without(self, spec: Specification, part: str, term: Term) -> Specification:
        formulas = make_plan(spec.arguments).formulas
        terms = tuple(each for each in formulas[part].terms if each != term)
        if self._spans_constant(term) and not any(map(self._spans_constant, terms)):
            # In `0 + group`, the question is whether the groups differ, not whether all are zero.
            terms = ((), *terms)
        formulas[part] = replace(formulas[part], terms=terms)
        arguments = replace(
            spec.arguments,
            formula=_text(formulas["amount"]),
            occurrence=_text(formulas["occurrence"]) if spec.two_part else False,
            scale=_text(formulas["scale"]),
            between={
                name: _text(formula)
                for name in PARTS
                if (formula := formulas.get(f"between_{name}")) and formula != Formula(None, ((),))
            },
        )
        # From the text, so that typing these arguments again is sure to give this model.
        design = make_designs(make_plan(arguments).formulas, self._factors)[part]
        return replace(spec, arguments=arguments, designs=spec.designs | {part: design})

    def _spans_constant(self, term: Term) -> bool:
        return all(self._factors[text].reduced is not None for text in term)


def _sum(terms: tuple[Term, ...], offsets: tuple[str, ...] = ()) -> str:
    return Formula(None, terms, offsets).fixed_text.removeprefix("~ ")


def _group(bar: Bar) -> str:
    return f"{bar.tie} | " * bool(bar.tie) + ":".join(map(quote, filter(None, (bar.group, bar.wave))))


def _text(formula: Formula) -> str:
    bars = [f"({_sum(bar.terms)} {'|' if bar.correlated else '||'} {_group(bar)})" for bar in formula.bars]
    fixed = _sum(formula.terms, formula.offsets)
    right = " + ".join([fixed.removeprefix("1 + "), *bars])
    return (
        f"~ {right}" if formula.response is None else f"{_sum(((formula.response,),)).removeprefix('0 + ')} ~ {right}"
    )
