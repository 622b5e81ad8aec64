"""`harvester explore` in Chromium: held to the commands, and used as people use it."""

from datetime import UTC, datetime, timedelta
from functools import cache
from types import SimpleNamespace

import pytest

from harvester import Lake
from harvester.lake.reader import open_reader
from harvester.outputs.graph.address import address
from harvester.questions.edges import CurrentEdges
from harvester.questions.gaps import gaps_downstream, gaps_in_recent_reads, gaps_upstream
from harvester.questions.impact import impact
from harvester.questions.names import find, known_columns, known_tables
from harvester.questions.records import Place
from harvester.questions.upstream import origins_of, upstream
from harvester.questions.walk import walk_downstream, walk_upstream
from tests.support.browser import LAPTOP, PHONE, chromium, opened
from tests.support.demo import copy_of_demo
from tests.support.lakes import Warehouse

NASTY = '</script><img src=x onerror=alert(1)>"] --> \\N{ #&=%20+'
LONG = "CUSTOMER_LIFETIME_VALUE_BY_REGION_AND_SEGMENT_"
TABLES = {
    "DB.PUBLIC.RAW": {"EMAIL": "TEXT", "AMOUNT": "INT", "STATUS": "TEXT", "OLD": "INT", "DOC": "VARIANT"},
    "DB.PUBLIC.LOADED": ["CONTACT"],
    "DB.PUBLIC.SEEDED": ["CODE"],
    "DB.PUBLIC.HUB": ["ID"],
}
# Each is worked out once, and not for each column.
OFTEN_ASKED = (
    "internal.doubts",
    "internal.run_readings",
    "internal.gaps",
    "store.readings",
    "store.source_gaps",
    "store.expiries",
    "store.systems",
)

OPEN = 'history.replaceState(null, "", address); dispatchEvent(new Event("hashchange"));'
# The walks and the panel of each address.
READ_VIEWS = """addresses => addresses.map(address => {
  OPEN
  if (!view.place) throw new Error(`The page lacks ${address}`);
  for (const more of panel.querySelectorAll(".all:not([hidden])")) more.click();
  const key = place => [place.table.system, place.table.name, place.name, place.field];
  const hops = path => [...path.hops].map(([place, marks]) =>
    [...key(place), Boolean(marks & INDIRECT), Boolean(marks & POSSIBLY)]);
  const listed = (...headings) =>
    headings.flatMap(heading => [...panel.querySelectorAll(`[data-section="${heading}"] li`)]);
  const names = items => [...new Set(items.map(item => item.dataset.name))].sort();
  return {
    up: hops(view.paths[0]), down: hops(view.paths[1]),
    origins: view.paths[0].origins.map(place => [...key(place), stateOf(place)]),
    upstream: names(listed("Upstream tables")), downstream: names(listed("Downstream tables", "Dashboards")),
    drawn: names([...document.querySelectorAll(".card")]), gaps: names(listed("Gaps")),
    personal: [...panel.querySelectorAll("p > .personal")].map(pill => pill.textContent),
  };
})""".replace("OPEN", OPEN)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def served(browser, location, file, name=None):
    lake = Lake(location)
    lake.explore(name, out=file)
    with open_reader(location) as reader, opened(browser, file) as page:
        reader.db.execute("SET threads = 1")  # on so few rows, more only spin
        for number, view in enumerate(OFTEN_ASKED):
            reader.db.execute(f"CREATE TABLE kept{number} AS FROM {view}")
            reader.db.execute(f"CREATE OR REPLACE VIEW {view} AS FROM kept{number}")
        yield SimpleNamespace(lake=lake, reader=reader, page=page, file=file)


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    folder, _ = copy_of_demo(tmp_path_factory)
    yield from served(browser, folder / "lake", folder / "page.html")


@pytest.fixture(scope="module")
def odd(browser, tmp_path_factory):
    """What the demo lacks."""
    house = Warehouse(tmp_path_factory.mktemp("odd"))
    quoted = NASTY.replace('"', '""')
    house.run("copy into 's3://drop/off/' from (select code from sent)", "select * from lost join sent")
    house.harvest("--system", "ended", "--database", "app")
    house.tables = TABLES
    house.run("create table ancient as select amount from raw", "select * from forgotten join fetched")
    house.run("create table ancient_copy as select amount from ancient")
    house.wait(days=30)
    for _ in range(10):
        house.run("insert into seeded values ('a')", after=timedelta(days=1))
    house.run(
        "create table orders as select email, amount * 1.1 as gross, old from raw where status = 'paid'",
        "create table scored as select case when gross > 9 then 1 else 0 end as score, "
        "gross + old as a, gross + old as b from orders",
        "create table counted as select count(*) as n, sum(a + b) as total from scored",
        "create table guessed as select * from unknown",
        "create table after_guess as select x from guessed",
        "copy into @out from (select email from orders)",
        "copy into loaded from @out",
        "create table admitted as select amount from raw where email in (select email from allowed)",
        "copy into fetched (code) from 's3://drop/off/'",
        "create table packed as select object_construct('who', doc:user, 'n', amount) as box from raw",
        "create table passed as select box from packed",
        "create table opened as select box:who.phone as phone, box:n as n from passed",
        f'create table "{quoted}" as select email as "{quoted}" from orders',
        f"create table {LONG}A as select n from counted",
        f"create table {LONG}B as select n from counted",
        "create table other.counted as select n from counted",
        "create procedure reload() returns int language sql "
        "as $$ begin insert into totals (t) select total from counted; end $$",
        "call reload()",
        "select * from unknown join raw using (email)",
        *(f"create table s{n % 30}.spoke{n} as select id from hub" for n in range(125)),
    )
    house.run("alter table raw drop column old", after=timedelta(days=3))
    house.run(f"create or replace table {LONG}A as select n * 100 as n from counted", user="ada")
    house.run("drop table ancient_copy")
    house.run("insert into passed select box from packed", status="failed")
    config = house.folder / "harvester.yaml"
    config.write_text("tags: {pii: [raw.email, raw.doc.user.phone]}\nowners: {orders: finance}")
    described = house.folder / "described.sql"
    described.write_text(
        "create table db.public.notes (body text comment '<b>Free</b> text') comment = 'Of calls'"
    )
    house.harvest("--system", "dw", "--config", config, "--catalog", described)
    yield from served(browser, house.lake, house.folder / "page.html", "orders.email")


class AllEdges(CurrentEdges):
    """The lake's edges, read once and not for each level of each walk."""

    def __init__(self, reader):
        super().__init__(reader)
        self.keys, self.edges = super().into(known_tables(reader)), super().in_full()

    def into(self, places):
        return self.keys

    out_of = into

    def in_full(self):
        return self.edges


def expected(up, down, origins, gaps):
    def tables(hops):
        return sorted({hop.table_name for hop in hops})

    return {
        "up": {(*hop.place, hop.indirect, hop.any_column) for hop in up},
        "down": {(*hop.place, hop.indirect, hop.any_column) for hop in down},
        "origins": {(o.system, o.table_name, o.column_name, o.field, o.state) for o in origins},
        "upstream": tables(up),
        "downstream": tables(down),
        "gaps": sorted({gap_name(gap.table_name, gap.column_name, gap.reason) for gap in gaps}),
    }


def gap_name(table, column, reason):
    return f"{'.'.join(filter(None, (table, column)))}: {reason}"


def by_commands(reader, places):
    for place in places:
        up, down = upstream(reader, place), impact(reader, place)
        yield expected(up.columns, down.columns, up.origins, up.gaps + down.gaps)


def by_their_parts(reader, places, upward=False, downward=True):
    """The same at a tenth of the cost, with no owners, readers or runs."""

    @cache
    def gaps_below(tables):
        return gaps_downstream(reader, tables) + gaps_in_recent_reads(reader, tables)

    edges = AllEdges(reader)
    ups = [walk_upstream(reader, [place], indirect=upward, edges=edges) for place in places]
    ends = list({end for up in ups for end in up.ends})
    origins = dict(zip(ends, origins_of(reader, ends), strict=True))
    for place, up in zip(places, ups, strict=True):
        down = walk_downstream(reader, [place], indirect=downward, edges=edges)
        gaps = gaps_upstream(reader, up.places) + gaps_below(frozenset(Place(*p.table) for p in down.places))
        yield expected(up.hops, down.hops, map(origins.get, up.ends), gaps)


def hold(house, places, answers, suffix=""):
    views = house.page.evaluate(READ_VIEWS, [address(*place) + suffix for place in places])
    for place, view, answer in zip(places, views, answers, strict=True):
        shown = view | {key: set(map(tuple, view[key])) for key in ("up", "down", "origins")}
        assert {key: shown[key] for key in answer} == answer, place
        reached = {place.table_name, *answer["upstream"], *answer["downstream"]}
        assert set(view["drawn"]) == reached or len(view["drawn"]) == 40 < len(reached), place
    return dict(zip(places, views, strict=True))


def hold_to_audit(house, views):
    found = house.lake.audit(tag="pii")
    held = {Place(c.system, c.table_name, c.column_name, c.field): c.any_column for c in found.copies}
    held |= {Place(one.system, one.table_name, one.column_name, one.field): False for one in found.audited}
    assert len(held) > len(found.audited)
    for place, view in views.items():
        marks = [
            m for other, m in held.items() if place.holds(other) or (other.column_name and other.holds(place))
        ]
        assert view["personal"] == (["possibly personal" if all(marks) else "personal"] if marks else []), (
            place
        )


def test_every_column_and_table_of_the_demo_is_as_the_commands_say(demo):
    places = [*known_columns(demo.reader), *known_tables(demo.reader)]
    assert len(places) > 190
    hold_to_audit(demo, hold(demo, places, by_their_parts(demo.reader, places)))
    names = ("fx_rates.rate_date", "raw.orders.status", "raw.customers.email", "web_events.utm_campaign")
    some = [find(demo.reader, name) for name in (*names, "daily_revenue.revenue", "churn_scores")]
    hold(demo, some, by_commands(demo.reader, some))


def test_so_are_fields_stages_counts_and_unknown_columns(odd):
    every = [*known_columns(odd.reader), *known_tables(odd.reader)]
    fields = ("raw.doc.user", "raw.doc.user.phone", "raw.doc.other", "passed.box.who.phone", "packed.box.n")
    places = [place for place in every if "SPOKE" not in place.name]
    places += [find(odd.reader, name) for name in fields]
    hold_to_audit(odd, hold(odd, places, by_their_parts(odd.reader, places)))
    some = places[::3]
    hold(odd, some, by_their_parts(odd.reader, some, upward=True), "&indirect=both")
    hold(odd, some, by_their_parts(odd.reader, some, downward=False), "&indirect=none")


def test_gaps_in_reads_are_of_the_last_30_days_of_their_own_system(odd):
    answer = odd.lake.impact("sent.code")
    assert "DB.PUBLIC.FETCHED" in {table.table_name for table in answer.tables}
    assert {gap.system for gap in answer.gaps if gap.affects == "reads"} == {"ended"}
    listed = names(visit(odd, "sent.code"), '[data-section="Gaps"] li')
    assert {name.partition(":")[0] for name in listed} >= {"APP.PUBLIC.LOST"}
    assert not any("FORGOTTEN" in name for name in listed)


def visit(house, name=None, **more):
    place = find(house.reader, name) if name else ()
    house.page.evaluate(f"address => {{ {OPEN} }}", address(*place, **more))
    return house.page


def names(page, selector):
    found = page.eval_on_selector_all(selector, "found => found.map(element => element.dataset.name)")
    return {name.removeprefix("DB.PUBLIC.") for name in found}


def test_the_list_of_gaps_is_the_view(demo, odd):
    for house in (demo, odd):
        visit(house).click('#lists :text("Gaps")')
        rows = house.lake.sql("SELECT table_name, column_name, reason FROM gaps")
        assert (
            names(house.page, "#panel li")
            == {gap_name(*row).removeprefix("DB.PUBLIC.") for row in rows}
            != set()
        )


def test_the_list_of_personal_data_counts_the_gaps_that_audit_warns_of(demo):
    visit(demo).click('#lists :text("Personal data")')
    assert len(demo.lake.audit(tag="pii").gaps) == 1
    assert demo.page.inner_text('#panel a[href="#list=gaps"]') == "1 gap"


def test_the_address_follows_a_click_through_reload_and_back(demo):
    page = visit(demo, "daily_revenue.revenue")
    page.click('.row[data-name$="FCT_ORDERS.NET_AMOUNT"]')
    assert page.url.endswith(address(*find(demo.reader, "fct_orders.net_amount")))
    page.reload()
    assert names(page, ".row.selected") == {"SHOP.CORE.FCT_ORDERS.NET_AMOUNT"}
    page.go_back()
    page.wait_for_selector('.row.selected[data-name$="DAILY_REVENUE.REVENUE"]')
    assert "owned by analytics" in page.inner_text("#panel")
    assert "Weekly trading" in page.text_content('[data-section="Dashboards"]')
    (reads,) = demo.lake.sql(
        "SELECT reads FROM column_usage WHERE table_name LIKE '%DAILY_REVENUE' AND column_name = 'REVENUE'"
    )
    assert f"{reads[0]} reads" in page.inner_text("#panel dl")
    page.goto(demo.file.as_uri() + "#table=gone")
    page.wait_for_selector('#notice:has-text("This page has no gone")')


def test_search_counts_and_finds_tags_titles_and_quoted_names(demo):
    page, found = visit(demo), demo.lake.audit(tag="pii")
    page.fill("#search", "pii")
    held = {(one.table_name, one.column_name) for one in (*found.audited, *found.copies)}
    assert page.inner_text("#count") == f"{len(held)} results"
    assert "s3://shop-mailing/audience/" in page.inner_text("#results")
    for typed, heading in {'"RAW"."ORDERS"."TAX"': "TAX", "weekly trad": "Weekly trading"}.items():
        page.fill("#search", typed)
        page.keyboard.press("Enter")
        assert page.inner_text("#panel h2") == heading


def test_the_keyboard_reaches_the_panel_moves_the_view_and_clears(demo):
    page = visit(demo)
    page.focus("#fit")
    page.keyboard.press("/")
    page.keyboard.type("raw.orders.amount")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    assert page.locator("#panel :focus").count() == 1
    page.keyboard.press("Escape")
    assert page.is_hidden("#panel")
    assert names(page, ".card:focus-within") == {"SHOP.RAW.ORDERS"}
    page.locator(".card .title").last.focus()
    box = page.locator(":focus").bounding_box()
    assert 0 < box["x"] < LAPTOP["width"] - box["width"]
    page.keyboard.press("ArrowRight")
    assert page.locator(":focus").bounding_box()["x"] == pytest.approx(box["x"] - 80, abs=1)
    page.keyboard.press("Enter")
    assert page.locator("#panel:focus").count() == 1


def test_text_is_legible_and_the_selection_in_sight_at_any_width(demo):
    smallest = """new DOMMatrix(byId("world").style.transform).a
        * Math.min(...[...document.querySelectorAll(".card *")].map(
            part => parseFloat(getComputedStyle(part).fontSize)))"""
    for viewport in (PHONE, LAPTOP):
        demo.page.set_viewport_size(viewport)
        assert visit(demo).evaluate(smallest) >= 10
        page = visit(demo, "raw.orders.amount")
        assert page.evaluate(smallest) >= 10
        row, stage = page.locator(".row.selected").bounding_box(), page.locator("#stage").bounding_box()
        assert 0 <= row["x"] <= stage["width"] - row["width"]
        assert stage["y"] <= row["y"] <= stage["y"] + stage["height"] - row["height"]
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_dragging_zooming_and_opening_a_card(demo):
    page = visit(demo)
    card = page.locator('.card[data-name$=".FCT_ORDERS"]')
    before = card.bounding_box()
    page.mouse.move(5, 100)
    page.mouse.down()
    page.mouse.move(65, 100)
    page.mouse.up()
    assert card.bounding_box()["x"] == pytest.approx(before["x"] + 60, abs=1)
    page.click('[data-zoom="0.8"]')
    assert card.bounding_box()["width"] == pytest.approx(before["width"] * 0.8, abs=1)
    card.locator(".toggle").click()
    assert "SHOP.CORE.FCT_ORDERS.NET_AMOUNT" in names(page, ".row")


def test_a_period_shows_before_and_after_as_diff_does(demo):
    since, until = datetime(2026, 11, 24, tzinfo=UTC), datetime(2026, 11, 26, tzinfo=UTC)
    page, diff = visit(demo, since=since, until=until), demo.lake.diff(since, until)
    assert names(page, "#panel li") == {
        edge.target.name for edge in (*diff.added, *diff.removed, *diff.changed)
    }
    one = diff.changed[0]
    assert page.locator("#panel code").all_text_contents() == [one.expression_before, one.expression_after]
    assert page.text_content("#panel ins") == " + TAX"
    page.fill('[data-key="until"]', "2026-11-30")
    assert "SHOP.RAW.WEB_EVENTS.UTM_CAMPAIGN" in names(page, "#panel li")
    page = visit(demo, "exec_kpis.revenue", since=since)
    assert names(page, '[data-section^="Changes"] li') == {"SHOP.CORE.FCT_ORDERS.NET_AMOUNT"}
    assert names(page, ".row:has(.changed)") == {"SHOP.CORE.FCT_ORDERS.NET_AMOUNT"}


def test_last_runs_are_fine_late_or_failed(demo, odd):
    assert "job stopped at SHOP.CORE.FCT_SESSIONS" in visit(demo, "campaign_results").inner_text("#panel dl")
    for name, state in {"orders": "fine", "seeded": "late", "passed": "failed", "ancient": "quiet"}.items():
        assert visit(odd, name).inner_text("#panel dd .pill") == state
    visit(odd).click('#lists :text("Late or failed")')
    assert names(odd.page, "#panel li") == {"SEEDED", "PASSED"}


def test_an_origin_an_unwritten_and_a_dropped_column_differ(odd):
    said = {"seeded.code": "Enters from outside", "raw.amount": "No writer is known", "raw.old": "Dropped"}
    for name, text in said.items():
        assert text in visit(odd, name).text_content('[data-section="Comes from"]')
    assert names(odd.page, ".row.dropped") == {"RAW.OLD"}
    assert visit(odd, "ancient_copy").inner_text("#status").startswith("0 of ")


def test_a_table_that_only_filters_is_not_called_unused_when_filters_are_hidden(odd):
    odd.page.evaluate(f"address => {{ {OPEN} }}", address(*find(odd.reader, "allowed")) + "&indirect=none")
    assert odd.page.text_content('[data-section="Feeds"] p') == "No value flows from it."


def test_a_path_through_a_stage_is_only_possible(odd):
    page = visit(odd, "loaded.contact")
    assert names(page, ".row.possibly") == {"ORDERS.EMAIL", "RAW.EMAIL"}
    assert page.locator("#lines .up.possibly").count() == 1


def test_descriptions_are_shown_and_searched(odd):
    assert visit(odd, "notes").inner_text("#panel .description") == "Of calls"
    odd.page.fill("#search", "free text")
    odd.page.keyboard.press("Enter")
    assert odd.page.inner_text("#panel .description") == "<b>Free</b> text"


def test_each_neighbour_has_its_expression(odd):
    assert (
        visit(odd, "orders.gross").locator('[data-section="Feeds"] code').all_text_contents()
        == ["GROSS + OLD"] * 2
    )


def test_a_routine_is_drawn_between_what_it_reads_and_writes(odd):
    visit(odd, "public.counted.total").click('[data-section="Routines that use it"] a')
    odd.page.wait_for_selector(".card.routine")
    assert odd.page.url.endswith("routine=DB.PUBLIC.RELOAD")
    assert names(odd.page, ".card") == {"COUNTED", "RELOAD", "TOTALS"}


def test_all_of_a_wide_reach_and_all_schemas_can_be_listed(odd):
    page = visit(odd, "hub.id")
    assert page.inner_text("#notice") == "40 of these 126 tables are drawn. The panel lists them all."
    page.click('.totals :text("downstream")')
    assert len(names(page, '[data-section="Downstream tables"] li')) == 125
    page.click('[data-level="systems"]')
    schemas = page.locator("#cards strong, #cards .row span").all_text_contents()
    assert {f"DB.S{n}" for n in range(30)} <= set(schemas)


def test_names_are_told_apart_and_stay_text(odd, browser):
    page = visit(odd, "public.counted.n")
    links = page.locator('[data-section="Feeds"] a').all_text_contents()
    assert sorted(links) == [f"{LONG}A.N", f"{LONG}B.N", "DB.OTHER.COUNTED.N"]
    assert page.evaluate(
        "[...document.querySelectorAll('.card strong')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    with opened(browser, odd.file, PHONE) as alone:
        alone.click('[data-section="Feeds"] a:has-text("onerror")')
        alone.reload()
        assert alone.inner_text("#panel h2") == NASTY
        alone.fill("#search", "onerror")
        assert alone.inner_text("#count") == "2 results"
        assert alone.locator("img").count() == 0


def test_an_empty_lake_says_what_to_do(browser, tmp_path):
    house = Warehouse(tmp_path)
    house.run("select 1")
    house.harvest()
    house.cli("explore", "--out", tmp_path / "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        assert "no lineage yet" in page.inner_text("#notice")
