"""What happens in the shop's warehouse in November 2026. The statements are in shop/*.sql."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from random import Random

from harvester.sql_files import load_sql

DAYS = tuple(date(2026, 11, day) for day in range(1, 31))
TAX_COUNTED_AS_REVENUE = date(2026, 11, 25)  # the bad change
CAMPAIGN_DROPPED = date(2026, 11, 27)  # from the next night, fct_sessions fails
SHORT_LOAD = date(2026, 11, 30)  # a tenth of the payments arrive

_MONDAY, _TUESDAY, _THURSDAY, _SATURDAY = 0, 1, 3, 5
_TRADE_BY_WEEKDAY = (1.0, 0.95, 0.95, 1.0, 1.15, 1.45, 1.35)
_DAILY_LOADS = {
    "customers": 310,
    "orders": 4_200,
    "order_items": 11_300,
    "payments": 4_050,
    "products": 1_850,
    "web_events": 265_000,
}
# In dbt's order, with the rows that a run writes. A view writes none.
_MODELS = {
    "stg_customers": 0,
    "stg_orders": 0,
    "stg_payments": 0,
    "dim_customers": 182_000,
    "fct_orders": 4_200,
    "fct_order_items": 2_400_000,
    "fct_sessions": 910_000,
    "daily_revenue": 2_900,
    "customer_ltv": 141_000,
    "product_performance": 1_850,
    "exec_kpis": 0,
    "support_load": 640,
    "cash_receipts": 2_100,
    "budget_vs_actual": 0,
    "campaign_results": 220,
}


@dataclass(frozen=True, slots=True)
class Query:
    started_at: datetime
    user: str
    text: str
    rows: int = 0
    error: str | None = None


def queries(day: date) -> list[Query]:
    chance = Random(day.toordinal())
    happened = [*_loads(day, chance), *_dbt_run(day), *_other_jobs(day), *_reads(day, chance)]
    return sorted(happened, key=lambda query: query.started_at)


def _loads(day: date, chance: Random) -> Iterator[Query]:
    if day == DAYS[0]:
        yield Query(_at(day, 0, 30), "PLATFORM_ADMIN", _sql("create_web_events"))
    for minute, (table, usual) in enumerate(_DAILY_LOADS.items()):
        rows = usual * _TRADE_BY_WEEKDAY[day.weekday()] * chance.uniform(0.96, 1.04)
        if (table, day) == ("payments", SHORT_LOAD):
            rows /= 10
        yield Query(_at(day, 1, 2 * minute), "LOADER", _sql("copy", table=table, day=day), int(rows))
    yield Query(_at(day, 1, 20), "LOADER", _sql("fx_rates", day=day), 3)
    yield Query(_at(day, 1, 30), "FIVETRAN", _sql("support_tickets"), chance.randint(85, 110))
    if day == CAMPAIGN_DROPPED:
        yield Query(_at(day, 15, 12), "PLATFORM_ADMIN", _sql("drop_campaign"))


def _dbt_run(day: date) -> Iterator[Query]:
    growth = 1 + day.day / 500
    for minute, (model, rows) in enumerate(_MODELS.items()):
        run = Query(_at(day, 3, minute), "DBT", _from_dbt(model, _sql(model)), int(rows * growth))
        if model == "fct_orders":
            yield from _incremental_orders(day, run)
        elif day <= CAMPAIGN_DROPPED or model not in ("fct_sessions", "campaign_results"):
            yield run
        elif model == "fct_sessions":  # dbt then skips campaign_results
            yield replace(run, rows=0, error="SQL compilation error: invalid identifier 'UTM_CAMPAIGN'")


def _incremental_orders(day: date, merge: Query) -> Iterator[Query]:
    net = "o.amount - o.discount + o.tax" if day >= TAX_COUNTED_AS_REVENUE else "o.amount - o.discount"
    increment = _sql("fct_orders_increment", day=day, net_amount=f"({net}) * fx.rate_to_usd")
    rows = int(merge.rows * _TRADE_BY_WEEKDAY[day.weekday()])
    pause = timedelta(seconds=15)
    yield Query(merge.started_at - pause, "DBT", _from_dbt("fct_orders", increment), rows)
    yield replace(merge, rows=rows)
    yield Query(merge.started_at + pause, "DBT", _from_dbt("fct_orders", _sql("fct_orders_cleanup")))


def _other_jobs(day: date) -> Iterator[Query]:
    if day.weekday() == _THURSDAY and day.day > 7:
        yield Query(_at(day, 9, 0), "CRM_SYNC", _sql("newsletter_audience"), 61_000 + 40 * day.day)
        yield Query(_at(day, 9, 2), "CRM_SYNC", _sql("newsletter_unload"))
    if day.weekday() == _MONDAY:
        # Its source is in a database that the catalog does not cover.
        yield Query(_at(day, 5, 0), "ML_PIPELINE", _sql("churn_scores"), 141_000)
    if day.day in (16, 30):
        # The pasted list outgrows what Snowflake logs of a statement.
        exempt = ", ".join(map(str, range(7_000_000, 7_000_000 + 450 * day.day)))
        yield Query(_at(day, 16, 40), "FINANCE_ANALYST", _sql("tax_return", exempt_orders=exempt), 31)


def _reads(day: date, chance: Random) -> Iterator[Query]:
    def read(user: str, name: str) -> Query:
        return Query(_at(day, chance.randint(7, 18), chance.randrange(60)), user, _sql(name, day=day))

    workday = day.weekday() < _SATURDAY
    for dashboard in ("kpi_dashboard", "revenue_dashboard", "product_dashboard", "campaign_dashboard"):
        for _ in range(chance.randint(3, 6) if workday else 1):
            yield read("BI_DASHBOARDS", dashboard)
    if workday:
        yield read("FINANCE_ANALYST", "cash_check")
        yield read("SUPPORT_AGENT", "customer_lookup")
    if day.weekday() == _TUESDAY:
        yield read("FINANCE_ANALYST", "budget_review")
        yield read("GROWTH_ANALYST", "churn_review")


def _at(day: date, hour: int, minute: int) -> datetime:
    return datetime.combine(day, time(hour, minute), UTC)


def _from_dbt(model: str, sql: str) -> str:
    comment = {"app": "dbt", "profile_name": "shop", "target_name": "prod", "node_id": f"model.shop.{model}"}
    return f"{sql}\n/* {json.dumps(comment)} */"


def _sql(name: str, **values: object) -> str:
    return _statements()[name].format(**values)


@cache
def _statements() -> dict[str, str]:
    text = "".join(load_sql(__file__, f"shop/{name}.sql") for name in ("loads", "models", "people"))
    named = re.findall(r"^-- name: (\w+)\n(.*?)(?=^--|\Z)", text, re.MULTILINE | re.DOTALL)
    return {name: sql.strip() for name, sql in named}
