import math
import random

import pytest

from proxy.logbook.quantiles import EXACT_UP_TO, Quantiles


@pytest.mark.parametrize("count", [1, 2, EXACT_UP_TO, EXACT_UP_TO + 1, 20_000])
@pytest.mark.parametrize("percent", [50, 95])
def test_percentiles_are_exact_for_few_values_and_close_for_many(count: int, percent: int) -> None:
    chance, quantiles = random.Random(count), Quantiles()
    values = [chance.lognormvariate(6, 3) for _ in range(count)]
    for value in values:
        quantiles.add(value)
    truth = sorted(values)[math.ceil(count * percent / 100) - 1]
    assert quantiles.percentile(percent) == (truth if count <= EXACT_UP_TO else pytest.approx(truth, rel=0.01))


@pytest.mark.parametrize("value", [0, 21, 1e15])
def test_a_constant_stays_exact(value: float) -> None:
    quantiles = Quantiles()
    for _ in range(1000):
        quantiles.add(value)
    assert quantiles.percentile(50) == value
