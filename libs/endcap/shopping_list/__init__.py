"""What will this shopper buy on the next visit?"""

from endcap.lake.inputs import ASSORTMENT, INVENTORY, PRODUCTS, PROMOTIONS, TRANSACTIONS
from endcap.running.job import Job
from endcap.shopping_list.settings import ShoppingListSettings
from endcap.shopping_list.tables import OUTPUTS

JOB = Job(
    name="shopping_list",
    question="What will this shopper buy on the next visit?",
    settings=ShoppingListSettings,
    needs=(TRANSACTIONS,),
    uses=(PRODUCTS, PROMOTIONS, ASSORTMENT, INVENTORY),
    facts=(TRANSACTIONS,),
    outputs=OUTPUTS,
    warm_workers=False,
    reads={"shelf_state": ("shelf_states",)},
)
