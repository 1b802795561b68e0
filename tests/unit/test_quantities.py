import random

import pytest

from verticalsizer.kube.quantity import Resource, format_quantity, parse_quantity
from verticalsizer.kube.times import format_duration, parse_duration

EXACT = {
    "1e9": 10**12,
    "1E3": 10**6,
    "1E": 10**21,
    "0.5Gi": 2**29 * 1000,
    "0.1Gi": 107374182400,
    "731815514666m": 731815514666,
    "100u": 1,
    ".5": 500,
    "+2": 2000,
    4: 4000,
    0.25: 250,
}


@pytest.mark.parametrize(("written", "thousandths"), EXACT.items())
def test_quantities_parse_exactly(written, thousandths):
    assert parse_quantity(written) == thousandths


@pytest.mark.parametrize("written", ["1K", "1mi", "1GB", "", "1 Gi", "Mi"])
def test_a_wrong_quantity_is_repeated_in_the_error(written):
    with pytest.raises(ValueError, match=f"'{written}' is not a quantity"):
        parse_quantity(written)


ABSURD = {"1e999999999": 10**43, "9" * 4400: 10**43, "1e" + "9" * 4400: 10**43, "0." + "0" * 4400 + "1Mi": 1}


@pytest.mark.parametrize(("written", "thousandths"), ABSURD.items(), ids=range(len(ABSURD)))
def test_an_absurd_quantity_stays_a_small_number(written, thousandths):
    assert parse_quantity(written) == thousandths


@pytest.mark.parametrize("resource", Resource)
def test_any_amount_survives_formatting(resource):
    rng = random.Random(1)
    for _ in range(2000):
        amount = rng.randrange(10**4) * rng.choice([1, 1000, 2**20 * 1000, 10**9])
        assert parse_quantity(format_quantity(resource, amount)) == amount


@pytest.mark.parametrize(
    ("written", "seconds"), {"5s": 5, "1h30m": 5400, "24h": 86400, "36h": 129600, "8d": 691200}.items()
)
def test_durations_read_and_write_alike(written, seconds):
    assert (parse_duration(written), format_duration(seconds)) == (seconds, written)


@pytest.mark.parametrize("written", ["", "5", "1.5h", "30m1h", "8D"])
def test_a_wrong_duration_is_refused(written):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(written)
