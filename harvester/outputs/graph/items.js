// The parts of the side panel: sections, and an item for each kind of thing that they list.
const FIRST_LISTED = 8, LISTED_AT_ONCE = 2000;
const STATES = {
  origin: "Enters from outside.", constant: "A constant: it is written from no other column.",
  dropped: "Dropped or renamed.", unknown: "No writer is known, so it may have sources that are not shown.",
};
const FORMS = { tagged: "Tagged as personal data", identity: "A copy of personal data", transformation: "Made from personal data", aggregation: "An aggregate of personal data" };

const muted = (...text) => element("p", { class: "muted" }, text);
const small = (...parts) => dotted(...parts) && element("small", {}, dotted(...parts));
const item = (name, ...children) => element("li", { "data-name": name }, children);
const linkTo = (thing, text = thing.table ? labelOf(thing) : thing.name) =>
  element("a", { href: addressOf({ ...view.asked, ...subject(thing) }), title: thing.table && fullName(thing) }, text);

// Only the first few things are made into items until the rest are asked for.
function section(heading, things, itemOf, ifEmpty, first = FIRST_LISTED) {
  if (!things.length && !ifEmpty) return null;
  const list = element("ul", {}), more = element("button", { class: "all", onclick: () => extend(LISTED_AT_ONCE).querySelector("a")?.focus() });
  function extend(most) {
    const items = things.slice(list.children.length, list.children.length + most).map(thing => itemOf(thing));
    list.append(...items);
    const left = things.length - list.children.length;
    [more.hidden, more.textContent] = [!left, left > LISTED_AT_ONCE ? `Show ${digits(LISTED_AT_ONCE)} more` : `Show all ${digits(things.length)}`];
    return items[0];
  }
  extend(first);
  const count = things.length && element("small", {}, digits(things.length));
  return element("section", { "data-section": heading }, element("h3", {}, heading, count), things.length ? [list, more] : muted(ifEmpty));
}

const markPills = marks => [marks & INDIRECT && pill("indirect", "", "No value flows: a filter, a join or a condition lies on the way"),
  marks & POSSIBLY && pill("possibly linked", "possibly", "The path passes where columns are not known")];
const personalAt = place => (personalIn.get(place.table) ?? []).filter(other => holds(place, other) || (other.column && holds(other, place)));
const personalPill = places =>
  places.length && (places.every(place => place.about.personal.possibly) ? pill("possibly personal", "personal") : pill("personal", "personal"));

function personalText({ form, possibly, source }) {
  return `${possibly ? "Possibly holds personal data" : FORMS[form]}${source ? `, from ${source}` : ""}.`;
}

function runText({ state, at, due_at, error }) {
  if (state === "late") return `Last written ${minute(at)}. The next run was due ${minute(due_at)}.`;
  return state !== "failed" ? `Last written ${minute(at)}.` : `Its run of ${minute(at)} failed${error ? `: ${error}` : "."}`;
}

const placeItem = place => item(fullName(place), linkTo(place), personalPill(personalAt(place)), small(place.about.description));
const tableItem = (table, ...more) => item(table.name, linkTo(table.whole), more, small(table.schema, table.about.owner));
const routineItem = routine => item(routine.name, linkTo(routine), small(words(routine.kind), routineRun(routine)));
const routineRun = routine => (routine.last_run ? `last run ${minute(routine.last_run)}` : routine.idle && "no call is logged");

function reachedItem(path, table) {
  const { marks, places } = path.reached.get(table), { run } = table.about;
  const told = places.filter(place => place.column && (isDashboard(table) || !(path.hops.get(place) & INDIRECT)));
  const made = tableItem(table, markPills(marks), isTroubled(table) && pill(run.state, run.state), personalPill(places.filter(place => place.about.personal)));
  if (view.place.column && told.length) made.append(element("small", {}, told.map((place, at) => [at && ", ", linkTo(place, ownName(place))])));
  return made;
}

function stepItem({ far, marks, edge: { logic } }) {
  return item(
    fullName(far), linkTo(far), markPills(marks & POSSIBLY), isDropped(far) && pill("dropped", "failed"),
    small(logic.transform === "identity" ? "copied" : words(logic.transform), logic.evidence, logic.stale && "stale"),
    logic.expression && element("code", {}, logic.expression),
  );
}

function gapItem(gap) {
  const place = placeAt(gap.system, gap.table_name, gap.column_name), name = [gap.table_name, gap.column_name].filter(Boolean).join(".");
  return item(
    `${name}: ${gap.reason}`, place ? linkTo(place) : element("span", {}, name || `Anywhere${gap.system ? ` in ${gap.system}` : ""}`),
    pill(words(gap.reason), "gap"), gap.detail && element("p", {}, gap.detail), gap.remedy && muted(gap.remedy),
  );
}

// Each side, with the words marked that lie between what both begin and end with.
function beforeAndAfter(before, after) {
  const [old, now] = [before, after].map(text => text?.match(/\w+|\W/gu) ?? []), shorter = Math.min(old.length, now.length);
  let same = 0, sameEnd = 0;
  while (same < shorter && old[same] === now[same]) same++;
  while (same + sameEnd < shorter && old.at(-1 - sameEnd) === now.at(-1 - sameEnd)) sameEnd++;
  return [[old, "Before", "del"], [now, "After", "ins"]].map(([parts, label, tag]) => {
    const part = (from, to) => parts.slice(from, to).join(""), end = parts.length - sameEnd;
    return parts.length && element("code", { "data-label": label }, part(0, same), element(tag, {}, part(same, end)), part(end));
  });
}

const routineOf = change =>
  change.change === "routine_redefined" && routines.find(routine => routine.system === change.key[0] && routine.name === change.key[1]);

function changeItem(change) {
  const thing = routineOf(change) || change.place, name = change.key.slice(1).filter(Boolean).join(".");
  const isEdit = change.change === "changed";
  return item(
    name, thing ? linkTo(thing) : element("span", {}, name), pill(words([change.role, change.change].filter(Boolean).join(" ")), "changed"),
    small(minute(change.at), change.user_name, change.query_id && `query ${change.query_id}`),
    beforeAndAfter(change.before, change.after),
    isEdit && change.gained.length && muted(`Now reads ${change.gained.join(", ")}`),
    isEdit && change.lost.length && muted(`No longer reads ${change.lost.join(", ")}`),
  );
}
