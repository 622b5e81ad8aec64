"""Removing users and words from every file of a lake, and masking its statements again.

One commit holds the rewritten lake. All that comes after it only deletes, and is done again by the next run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import Tokenizer
from sqlglot.expressions import FUNCTION_BY_NAME

from harvester.config import Config
from harvester.errors import HarvesterError
from harvester.harvest import bookkeeping
from harvester.harvest.forgotten import Forgotten
from harvester.harvest.request import Progress
from harvester.harvest.rewriting import Rewriting
from harvester.lake.compaction import compact
from harvester.lake.key import Key, find_key, storing
from harvester.lake.manifest import local_files, promised_ids, require_manifest
from harvester.lake.parquet import small_files
from harvester.lake.racing import until_committed
from harvester.lake.store import DRAFTS, Folder, Store
from harvester.lake.transaction import Transaction
from harvester.names import is_location
from harvester.scripts.lexer import DATE_PARTS, KEYWORDS, MODIFIERS
from harvester.scripts.verbs import VERBS

_SHORTEST, _SHORTEST_NUMBER, _LONGEST = 2, 5, 255
# Those of the lake's own values, records, cursors and state that are not words of SQL as well.
_OWN_WORDS = """forgotten log untimed script declared catalog config events writes replaces edges reads
    partial files carried stamp inode size sample place line defaults paths cursor error newest known due salt
    title"""


@dataclass(frozen=True, slots=True)
class Forgetting:
    """What it does. It holds none of the words."""

    snapshot_id: int | None  # the only one that is left; None until it is committed
    pseudonyms: tuple[str, ...]  # one for each user, in their order
    stand_ins: tuple[str, ...]  # likewise for each text
    statements: int
    statements_changed: int
    errors_changed: int
    values_changed: int  # the others that held one of the words, such as ids and owners
    keeps_literals: bool
    snapshots_removed: int


def forget(
    store: Store,
    config: Config,
    users: Sequence[str] = (),
    texts: Sequence[str] = (),
    approve: Callable[[Forgetting], None] = lambda _: None,
    progress: Progress = lambda _: None,
) -> Forgetting:
    """`approve` gets the plan before anything is written, and raises to stop it."""
    require_manifest(store)
    words = [(word.strip(), is_user) for given, is_user in ((users, True), (texts, False)) for word in given]
    for word, _ in words:
        _require_distinctive(word)
    approved: list[Forgetting] = []

    def attempt(txn: Transaction) -> tuple[Forgetting, Forgotten]:
        assert txn.base
        key, forgotten, stand_ins, new = find_key(store) or Key(), Forgotten(txn), {}, {}
        for word, is_user in sorted(words, key=lambda pair: -len(pair[0])):
            stand_ins[word, is_user], is_new = forgotten.add(txn, word, is_user)
            if is_new:
                _require_no_part_of_the_lake(txn, forgotten, word)
                new[stand_ins[word, is_user]] = word
        keeps_literals = config.keep_literals and bool(words)
        rewriting = Rewriting(txn, key, forgotten, keeps_literals)
        progress("masking the stored statements again")
        done = rewriting.facts()
        rewriting.replay(config, progress)
        for stand_in, word in new.items():
            _require_no_name(rewriting, stand_in, word)
        shown = tuple(stand_ins[word] for word in words)
        plan = Forgetting(
            None,
            shown[: len(users)],
            shown[len(users) :],
            done.statements,
            done.statements_changed,
            done.errors_changed,
            forgotten.replaced,
            keeps_literals,
            len(promised_ids(store)),
        )
        if not approved:
            approve(plan)
            approved.append(plan)
        txn.delete("commits", "true")  # which lets any compaction remove the snapshots
        for group in list(small_files(txn.files)):
            txn.merge(group)
        sources = {name: forgotten.json(state) for name, state in txn.base.sources.items()}
        with storing(key, txn):
            snapshot = txn.commit(bookkeeping.totals(txn), sources)
        return replace(plan, snapshot_id=snapshot.snapshot_id), forgotten

    done, forgotten = until_committed(store, config.memory_limit, attempt)
    _clean_state(store, forgotten)
    compact(store, memory_limit=config.memory_limit)
    store.delete(f"{DRAFTS}/{name}" for name in store.names(DRAFTS))
    _clean_cache(store)
    return done


def _require_distinctive(word: str) -> None:
    if not (_SHORTEST_NUMBER if word.isdigit() else _SHORTEST) <= len(word) <= _LONGEST:
        raise HarvesterError(
            f"A name or a text to forget has {_SHORTEST} to {_LONGEST} characters, and a number at least "
            f"{_SHORTEST_NUMBER} digits.",
            "Give more of it, or only its telling part. Nothing was changed.",
        )
    if not any(map(str.isalnum, word)):
        raise HarvesterError(
            "A text to forget has a letter or a digit.", "Give more of it. Nothing was changed."
        )


def _require_no_part_of_the_lake(txn: Transaction, forgotten: Forgotten, word: str) -> None:
    assert txn.base
    systems = [name for (name,) in txn.db.execute(f"SELECT system FROM {txn.scan('systems')}").fetchall()]
    sql = [*Tokenizer.KEYWORDS, *FUNCTION_BY_NAME, *KEYWORDS, *MODIFIERS, *DATE_PARTS, *VERBS]
    for what, names in (
        ("the name of a system or a source", [*systems, *txn.base.sources]),
        ("a word of SQL, or of the lake's format", [*sql, _OWN_WORDS]),
    ):
        if any(word.lower() in name.lower() and forgotten.text(name) != name for name in names):
            raise _refusal(word, what)


def _require_no_name(rewriting: Rewriting, stand_in: str, word: str) -> None:
    """Judged after the replay, since what the old masking took for a name may be none."""
    for table, column in rewriting.names_with(stand_in):
        if stand_in in (column or "").lower():
            raise _refusal(word, f"the name of a column of {table}".replace(stand_in, word))
        if not is_location(table or ""):
            name = (table or "").replace(stand_in, word).replace(stand_in.upper(), word)
            raise _refusal(word, f"the name of the table {name}")


def _refusal(word: str, what: str) -> HarvesterError:
    return HarvesterError(
        f"`{word}` cannot be forgotten: it is, or is part of, {what}.",
        "Lineage is made of such names. If you mean a longer text, give all of it. Nothing was changed.",
    )


def _clean_state(store: Store, forgotten: Forgotten) -> None:
    for name in (file.removesuffix(".json") for file in store.names("state") if file.endswith(".json")):
        try:
            state = store.read_state(name)
        except HarvesterError:
            store.delete([f"state/{name}.json"])  # it is damaged, and is made again
            continue
        store.write_state(name, forgotten.json(_without_unsent_alerts(state)))


def _without_unsent_alerts(state: Any) -> Any:
    """They quote errors as those were masked. An incident that is still open gets a new alert."""
    for mailbox in state.get("mailboxes", {}).values() if isinstance(state, dict) else ():
        unsent = {due["key"] for due in mailbox.pop("due", ())}
        mailbox["known"] = [key for key in mailbox.get("known", ()) if key not in unsent]
    return state


def _clean_cache(store: Store) -> None:
    """This machine's copies of a bucket's files."""
    if not isinstance(store, Folder):
        needed = set(local_files(store, require_manifest(store).files).values())
        for path in set(next(iter(needed)).parent.iterdir()) - needed:
            path.unlink(missing_ok=True)
