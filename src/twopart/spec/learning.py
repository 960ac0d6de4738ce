"""Arguments and a frame to a specification and the rows that it was learned from."""

import ast
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from twopart.errors import InputError
from twopart.spec.columns import find_kind, kind_of
from twopart.spec.designs import make_designs, make_effects
from twopart.spec.evaluation import LISTED, Evaluator, computing, look_up, unknown_function
from twopart.spec.expressions import (
    SUBJECT_CALLS,
    calls,
    column_name,
    function_name,
    label,
    lags,
    mean_column,
    names,
    parse,
    walk,
)
from twopart.spec.factors import check_finite, learn_factor, require_row_wise
from twopart.spec.formulas import Formula
from twopart.spec.plan import Plan, make_plan
from twopart.spec.response import read_response, rows_with_amounts
from twopart.spec.rounding import find_rounding
from twopart.spec.rows import Grouping, Rows, Selection, select_rows
from twopart.spec.specification import Arguments, Design, Specification, Traits, plain
from twopart.spec.table import Table
from twopart.spec.transforms import TRANSFORMS


def learn(
    arguments: Arguments, data: Any, *, traits: Traits, context: Mapping[str, Any] | None = None
) -> tuple[Specification, Rows]:
    """Learn the levels, knots, centres and rounding from a pandas or polars frame, which is not changed.

    `context` holds the caller's variables, of which a
    formula sees only the functions that it calls and the values of keyword arguments.
    """
    plan, table = _plan_for(arguments, traits), Table(data)
    grouping = Grouping(plan.subject, plan.wave, arguments.weights, arguments.cluster)
    roots = [parse(text) for text in (plan.response, *plan.predictors)]
    scope = ChainMap[str, Any]({"np": np}, context or {})  # type: ignore[arg-type]
    borrowed, columns = _resolve_names(roots, table, scope)
    variables = tuple(dict.fromkeys([*columns, *filter(None, grouping)]))
    table.require(variables)
    _check_roles(plan, roots)

    kinds = _find_kinds(plan, roots, columns, table)
    selection = select_rows(table, roots, kinds, grouping, Evaluator({}, 0, {}, scope))
    subject_means = _learn_calls(roots, selection)
    require_row_wise(roots[0], selection.values)
    y = read_response(selection, plan.response, arguments, traits.positive, traits.counts)
    has_amount = rows_with_amounts(y, label(plan.response), two_part="occurrence" in plan.formulas)

    factors = {text: learn_factor(text, selection, has_amount) for text in plan.predictors}
    designs = make_designs(plan.formulas, factors)
    if traits.shape:
        designs["shape"] = Design("~ 1", (traits.shape,), (traits.shape,), ((),))
    inner_level = f"{plan.subject}:{plan.wave}" if plan.wave else ""
    effects = make_effects(plan.formulas, factors, arguments.correlated, inner_level)
    for text in plan.predictors:
        check_finite(text, selection)

    rounding = find_rounding(y[has_amount], selection.subject[has_amount], 0 if traits.counts else arguments.rounding)
    steps = plain(arguments.rounding)
    specification = Specification(
        arguments=replace(
            arguments,
            between=dict(arguments.between),
            rounding=tuple(steps) if type(steps) is list else steps,
        ),
        response=label(plan.response),
        subject=plan.subject,
        designs=designs,
        effects=effects,
        rounding=rounding,
        largest=float(y.max()),
        variables=variables,
        positive=traits.positive,
        response_expression=plan.response,
        kinds={name: kind_of(values) for name, values in selection.values.columns.items()} | kinds,
        codings={text: factor.coding for text, factor in factors.items() if factor.coding},
        learned=selection.values.learned,
        subject_means=subject_means,
        counts=traits.counts,
        wave=plan.wave,
        context=borrowed,
    )
    return specification, selection.finish(y)


def _plan_for(arguments: Arguments, traits: Traits) -> Plan:
    plan = make_plan(arguments)
    if traits.counts and not (np.isscalar(arguments.rounding) and arguments.rounding in ("auto", 0, 1)):
        raise InputError(f"family={arguments.family!r} takes counts as exact. Leave rounding out.")
    if traits.scaled:
        return plan
    if plan.formulas["scale"] not in (Formula(None, ((),)), Formula(None, ())):
        raise InputError(
            f"family={arguments.family!r} has no scale to model. Leave the scale formula out, or use family='negbin'."
        )
    return replace(plan, formulas=plan.formulas | {"scale": Formula(None, ())})


def _resolve_names(roots: list[ast.expr], table: Table, scope: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """What the formulas borrow from the caller, and the names that must be columns."""
    borrowed = {}
    for name in (str(function_name(call)) for call in calls(roots).values()):
        if name not in LISTED:
            try:
                borrowed[name] = look_up(name, scope)
            except KeyError:
                raise unknown_function(name) from None

    in_keywords = set(walk(node for node in walk(roots) if isinstance(node, ast.keyword)))
    elsewhere = names(node for node in walk(roots) if isinstance(node, ast.Name) and node not in in_keywords)
    columns = []
    for name in names(roots):
        if name in table or name in elsewhere:
            columns.append(name)
            continue
        try:
            borrowed[name] = look_up(name, scope)
        except KeyError:
            columns.append(name)
    return borrowed, columns


def _check_roles(plan: Plan, roots: list[ast.expr]) -> None:
    if plan.subject is None:
        for text, call in calls(roots).items():
            if function_name(call) in (*SUBJECT_CALLS, "lag"):
                raise InputError(
                    f"{text} needs to know the subjects. Add a random intercept, as in (1 | id), or name "
                    "their column with subject=."
                )
    response = set(names(roots[:1]))
    if response and response <= {*names(roots[1:], skip=lags(roots)), plan.subject}:
        raise InputError(
            f"The response {label(plan.response)} is among its own predictors. Leave it out of the "
            "right-hand sides; its previous value is lag(response, time)."
        )


def _find_kinds(plan: Plan, roots: list[ast.expr], columns: list[str], table: Table) -> dict[str, str]:
    outside_c = names(root for root in roots if function_name(root) != "C")
    # A response is a number, whatever labels its values carry.
    numbers = [name for name in names(roots[:1]) if name in table.value_labels]
    numbers += [column_name(roots[0])] if isinstance(roots[0], ast.Name) else []
    return {
        name: "number"
        if name in numbers
        else find_kind(table, name, may_mix=name == plan.subject or name not in outside_c)
        for name in columns
    }


def _learn_calls(roots: list[ast.expr], selection: Selection) -> dict[str, float]:
    """Learn centres and knots, and add the subject means, innermost first. Returns the means' averages."""
    values, averages = selection.values, {}
    for text, call in calls(roots).items():
        name = str(function_name(call))
        if name in SUBJECT_CALLS and mean_column(call) not in averages:
            means = selection.subject_means(call)
            values.columns[mean_column(call)] = means[selection.subject]
            averages[mean_column(call)] = selection.average(means)
        elif name in TRANSFORMS:
            x = selection.numbers(call.args[0], call)
            with computing(call):
                args, keywords = values.settings(call)
                values.learned[text] = plain(TRANSFORMS[name].learn(x, *args, **keywords))
    return averages
