// From the address to the view. A large graph shows one neighbourhood at a time.
const SHOWN_WHOLE = 50, NEIGHBOURHOOD = 32, MOST_DRAWN = 40, REVEALED_AT_ONCE = 20;
const isPresent = table => !isDropped(table.whole) || table.up.length || table.down.length, present = tables.filter(isPresent);
const view = { opened: new Map() };
let browsed = null, boxes = [];
const boxOf = table => boxes.find(box => box.table === table);

function go(change) {
  location.hash = addressOf({ ...view.asked, ...change });
  show();
}

function clear() {
  go({ ...NO_SUBJECT, ...(!view.place && !view.routine && view.list?.things === view.changes && { since: null, until: null }) });
}

function show() {
  const asked = readAddress(), last = view.place?.table;
  if (view.asked && addressOf(asked) === addressOf(view.asked)) return;
  const place = asked.table && placeAt(asked.system, asked.table, asked.column, asked.field);
  const since = timeOf(asked.since), until = timeOf(asked.until) || Infinity;
  const changes = isNaN(since) ? null : changesWhere(({ at }) => Date.parse(at) > since && Date.parse(at) <= until);
  Object.assign(view, {
    asked, place, since, until, changes,
    level: ["systems", "columns"].includes(asked.level) ? asked.level : "tables",
    routine: routines.find(routine => routine.name === asked.routine && (!asked.system || routine.system === asked.system)),
    paths: place ? [walk(place, UP, asked.indirect === "both"), walk(place, DOWN, asked.indirect !== "none")] : [],
    changed: grouped(changes?.filter(change => change.place) ?? [], change => change.place.table),
  });
  view.list = listFor(asked);
  view.opened.clear();
  panel.scrollTop = 0;
  const { routine, list } = view;
  const listed = routine ? placesAt([...routine.writes, ...routine.reads]) : list?.things.map(list.placeOf).filter(Boolean);
  view.listed = grouped(listed ?? [], place => place.table);
  view.wanted = place ? onPaths() : routine || view.listed.size ? [...view.listed.keys()] : null;
  view.shown = view.wanted ? new Set(view.wanted.slice(0, MOST_DRAWN)) : browse(last);
  for (const table of list?.withNeighbours && view.wanted ? [...view.shown] : []) {
    for (const near of [...table.down, ...table.up]) if (view.shown.size < NEIGHBOURHOOD) view.shown.add(near);
  }

  document.title = dotted(place ? labelOf(place) : (routine ?? list)?.name, "Lineage");
  for (const button of byId("levels").children) button.setAttribute("aria-pressed", button.dataset.level === view.level);
  byId("indirect").value = ["both", "none"].includes(asked.indirect) ? asked.indirect : "";
  // From a card the focus goes on to the panel, and not back to that card.
  if (byId("cards").contains(document.activeElement)) document.activeElement.removeAttribute("data-key");
  keepingFocus(() => {
    for (const [button, isOn] of listButtons) button.setAttribute("aria-pressed", isOn());
    panel.hidden = !(place || routine || list);
    redraw();
    const anchor = boxOf(place?.table ?? view.wanted?.[0] ?? last) ?? (view.shown.size && boxOf(busiest([...view.shown])));
    frame((routine ? boxes.at(-1) : anchor) || boxes[0]);
    // Last, or measuring the cards would lay it out too.
    if (!panel.hidden) describe();
  }, () => (panel.hidden ? boxOf(last)?.card.querySelector("button") ?? stage : panel));
}

// What had the focus may be drawn anew, or be gone.
function keepingFocus(change, otherwise) {
  const focused = document.activeElement;
  change();
  if (focused === document.body || (focused.isConnected && !focused.closest("[hidden]"))) return;
  const again = focused.dataset.key && document.querySelector(`[data-key="${CSS.escape(focused.dataset.key)}"]`);
  (again || otherwise()).focus({ preventScroll: true });
}

// Nearest first, and at one distance those that values reach.
function onPaths() {
  const reached = view.paths.flatMap(path => [...path.reached]).sort(([, a], [, b]) => a.depth - b.depth || a.marks - b.marks);
  return unique([view.place.table, ...reached.map(([table]) => table)]);
}

// Clearing a selection goes back to the tables around it.
function browse(last) {
  if (present.length <= SHOWN_WHOLE) return new Set(present);
  if (!browsed || (last && !browsed.has(last))) browsed = neighbourhood(last ?? busiest(present), NEIGHBOURHOOD);
  return browsed;
}

function notice() {
  const { asked, wanted, shown } = view, hidden = wanted?.filter(table => !shown.has(table)).length;
  if (!tables.length) return "This lake has no lineage yet. Give harvester harvest a query log or some SQL files, and write this page again.";
  const missing = asked.table ? !view.place && [asked.table, asked.column].filter(Boolean).join(".") : !view.routine && asked.routine;
  return [
    missing && `This page has no ${missing}. It may have been renamed, so try the search.`,
    asked.since && !view.changes && `${asked.since} is not a time. Write it as 2026-11-20.`,
    hidden && `${digits(wanted.length - hidden)} of these ${digits(wanted.length)} tables are drawn. The panel lists them all.`,
    !wanted && view.level !== "systems" && shown.size < present.length && "This is one neighbourhood. Search, or open Systems, for the rest.",
    data.onlyAround && `This page holds only the tables around ${data.onlyAround}. Other paths may be cut short.`,
  ].filter(Boolean).join(" ");
}

function redraw() {
  const total = counted(present.length, "table"), drawn = [...view.shown].filter(isPresent).length, text = notice();
  byId("status").textContent = view.level === "systems" || drawn === present.length ? total : `${drawn} of ${total}`;
  [byId("notice").textContent, byId("notice").hidden] = [text, !text];
  stage.classList.toggle("tracing", Boolean(view.place));
  stage.classList.toggle("empty", !tables.length);
  boxes = draw();
}

// The table must not move on the screen.
function redrawAround(table) {
  keepingFocus(() => {
    const before = boxOf(table);
    redraw();
    const after = boxOf(table);
    moveCamera({ x: camera.x + (before.x - after.x) * camera.scale, y: camera.y + (before.y - after.y) * camera.scale });
  }, () => boxOf(table).card.querySelector("button"));
}

function openTable(table, rows) {
  view.opened.set(table, rows);
  redrawAround(table);
}

function reveal(table, hidden) {
  for (const other of hidden.slice(0, REVEALED_AT_ONCE)) view.shown.add(other);
  redrawAround(table);
}

for (const button of byId("levels").children) {
  const { level } = button.dataset;
  button.onclick = () => go({ level: level === "tables" ? null : level, ...(level === "systems" && NO_SUBJECT) });
}
byId("indirect").onchange = event => go({ indirect: event.target.value });
byId("fit").onclick = () => frame();
addEventListener("keydown", event => {
  if (event.key === "Escape" && !panel.hidden) clear();
  if (event.key === "/" && !event.target.matches("input")) event.preventDefault(), searchBox.focus();
});
addEventListener("hashchange", show);
addEventListener("resize", () => (measureStage(), moveCamera({})));

if (data.focus && !location.href.includes("#")) location.replace(data.focus);
show();
