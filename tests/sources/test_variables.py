"""Formulas, patterns and counts."""

import numpy as np
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_allclose
from pydantic import ValidationError

from kpiloop.domain.monitor import Monitor
from kpiloop.sources.variables import Samples, Variables

FIELDS = {"a": [1.0, 3.0, 0.0], "b": [4.0, 4.0, 0.0], "in": [1.0, 1.0, 1.0], "L.Rate [%]": [2.0, 4.0, 6.0]}


def variables(**keys):
    return Variables(Monitor(name="m", step="1h", **keys), dict.fromkeys(FIELDS))


def placed(**settings):
    """The first two points share a period."""
    samples = Samples(np.zeros(3, int), np.array([0, 0, 1]), np.arange(3), pl.DataFrame(FIELDS))
    values, volumes = variables(variables={"x": settings}).place([samples], (1, 2))
    return values[0, :, 0], None if volumes is None else volumes[0, :, 0]


@pytest.mark.parametrize(
    ("formula", "values", "counts"),
    [
        ("100 * a / b", [50, nan], [8, 0]),
        ("100 * (1 - (a + in) / b)", [25, nan], [8, 0]),
        ("a / b * (a / in)", [1, nan], [2, 0]),
        ("a / (b + 1)", [4 / 9, 0], [9, 1]),
        ("-a + b * 2e1 / 4", [18, 0], None),
        ("in + a / b", [1.5, nan], None),
        ('"L.Rate [%]" / 100', [0.03, 0.06], None),
    ],
)
def test_a_formula_gives_its_values_and_a_ratio_its_counts(formula, values, counts):
    found, volumes = placed(formula=formula)
    assert_allclose(found, values, rtol=1e-6)
    assert counts == (None if volumes is None else volumes.tolist())


def test_a_volume_that_is_no_variable_is_its_fields_sum():
    assert placed(formula="a", volume="b")[1].tolist() == [8, 0]


@pytest.mark.parametrize(
    "formula",
    ["__import__('os').system('x')", "a ** b", "a b", "a +", "f(a)", "()", "", "1 + 2", "(" * 999 + "a"],
)
def test_anything_but_arithmetic_is_refused(formula):
    with pytest.raises(ValidationError, match="formula"):
        variables(variables={"x": {"formula": formula}})


def test_patterns_choose_variables_and_give_settings_and_exclude_removes_them():
    chosen = variables(
        variables={"?": {"bad": "up"}, "*[%]": {}, "b": {"bad": "down"}, "z*": {}}, exclude="a"
    )
    assert chosen.names == ("b", "L.Rate [%]")
    assert [chosen.monitor.variable(name).bad for name in ("a", "b", "in")] == ["up", "down", "both"]
    assert chosen.problems[0].startswith("no numeric field matches 'z*'")
    assert variables(variables={"*": {}, "r": {"formula": "a / b"}}, exclude=["a", "b", "L*"]).names == (
        "in",
        "r",
    )


def test_a_period_must_end_after_it_starts_whatever_its_zones():
    def monitor(start, end):
        return Monitor(name="m", step="1h", timezone="Asia/Tokyo", works=[{"start": start, "end": end}])

    monitor("2027-01-01T10:00+05:00", "2027-01-01T09:00Z")
    for start in ("2027-01-01T10:00-05:00", "2027-01-01T10:00Z"):
        with pytest.raises(ValidationError, match=r"works\[0\]: the end must be after the start"):
            monitor(start, "2027-01-01T11:00")
