"""What does each advertising channel return, and where should the money go?"""

from endcap.lake.inputs import LIFT_TESTS, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.marketing_mix.tables import OUTPUTS
from endcap.running.job import Job

JOB = Job(
    name="marketing_mix",
    question="What does each advertising channel return, and where should the money go?",
    settings=MarketingMixSettings,
    needs=(MEDIA_SPEND, MARKET_SALES),
    uses=(MARKET_FACTORS, LIFT_TESTS),
    facts=(MARKET_SALES,),
    outputs=OUTPUTS,
)
