"""The CPU time that Chromium takes to open two installations' pages, and to answer clicks in them."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.processes import measure
from tests.support.browser import LAPTOP, chromium

_TURNS = 9
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_CARDS = "[...document.querySelectorAll('.card')].map(card => card.dataset.name)"
_STEPS = ("opening", "a click on a table", "a click on a column")


def compare(folder: Path, ours: Path, theirs: Path) -> Iterator[tuple[str, str]]:
    files = [folder / "ours.html", folder / "theirs.html"]
    written = [
        measure(command, "explore", "--lake", folder / "lake", "--out", file).cpu
        for command, file in zip((ours, theirs), files, strict=True)
    ]
    sizes = [file.stat().st_size / 1e6 for file in files]
    yield "writing", "{:.1f} and {:.1f} CPU-s; {:.1f} and {:.1f} MB".format(*written, *sizes)
    with chromium() as browser:
        page, cards = browser.new_page(), []
        for file in files:
            page.goto(file.resolve().as_uri())
            cards.append(set(page.evaluate(_CARDS)))
        page.close()
        tables = sorted(cards[0] & cards[1])
        chosen = tables[:: max(1, len(tables) // _TURNS)][:_TURNS]
        turns = [[_visit(browser, file, table) for file in files] for table in chosen]
    for step, name in enumerate(_STEPS):
        own, other = (median(turn[side][step] for turn in turns) for side in (0, 1))
        yield name, f"{own / other:.2f} times the CPU ({own * 1000:.0f} and {other * 1000:.0f} ms)"


def _visit(browser: Any, file: Path, table: str) -> list[float]:
    """The seconds of the page's own thread for each step, up to its paint."""
    page = browser.new_page(viewport=LAPTOP)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def spent() -> float:
        page.evaluate(_PAINTED)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return float(next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration"))

    page.goto(file.resolve().as_uri())
    times = [spent()]
    for part in (".title", ".row"):
        page.evaluate(
            "chosen => document.querySelector(chosen).click()", f'.card[data-name="{table}"] {part}'
        )
        times.append(spent() - sum(times))
    page.close()
    return times
