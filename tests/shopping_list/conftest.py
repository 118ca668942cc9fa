import pytest

from endcap.shopping_list.ranker import Ranker
from tests.shopping_list import arrays, case


@pytest.fixture(scope="package")
def rows():
    return arrays.purchases(case.transactions(case.catalogue().product_id, shoppers=150))


@pytest.fixture(scope="package")
def panel(rows):
    return arrays.panel(rows, case.catalogue())


@pytest.fixture(scope="package")
def ranker(panel):
    return Ranker.fit(panel.examples(arrays.TODAY - 14, 12))
