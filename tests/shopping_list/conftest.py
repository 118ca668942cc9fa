import pytest

from endcap.shopping_list.model.training import train
from endcap.shopping_list.model.trial import Trial
from tests.shopping_list import arrays, case


@pytest.fixture(scope="package")
def lines():
    made = case.transactions(case.catalogue().product_id, shoppers=150)
    return made.assign(day=made.sold_at.to_numpy("M8[D]").astype(int))


@pytest.fixture(scope="package")
def panel(lines):
    return arrays.panel(lines, case.catalogue())


@pytest.fixture(scope="package")
def trial(panel):
    return Trial.of(panel, 14)


@pytest.fixture(scope="package")
def ranker(panel):
    return train(panel, arrays.TODAY - 14, 12)
