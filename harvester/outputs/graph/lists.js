// The ways in from the header. Each list has things, the place to draw for each, and an item for each.
const DAY = 86400000, LISTED_ALONE = 50;
// Files first, and then the copies that have no tag.
const exposure = place => Number(!place.column) + Number(place.about.personal.form !== "tagged");
const LISTS = {
  runs: {
    name: "Late or failed", tone: "failed", withNeighbours: true, placeOf: table => table.whole,
    things: tables.filter(table => isTroubled(table) && !isDropped(table.whole)).sort((a, b) => a.about.run.state.localeCompare(b.about.run.state)),
    itemOf: table => tableItem(table, pill(table.about.run.state, table.about.run.state), element("p", {}, runText(table.about.run))),
  },
  personal: {
    name: "Personal data", tone: "personal", placeOf: place => place, things: [...personal].sort((a, b) => exposure(b) - exposure(a)),
    itemOf: place => item(fullName(place), linkTo(place), small(personalText(place.about.personal))),
  },
  gaps: {
    name: "Gaps", tone: "gap", things: distinctGaps(data.gaps), itemOf: gapItem,
    placeOf: gap => placeAt(gap.system, gap.table_name, gap.column_name),
  },
  dashboards: { name: "Dashboards", withNeighbours: true, things: tables.filter(isDashboard), placeOf: table => table.whole, itemOf: table => tableItem(table) },
  routines: { name: "Routines", things: routines, placeOf: routine => placesAt(routine.writes)[0], itemOf: routineItem },
};
const daysBeforeEnd = days => new Date(Date.parse(data.logEnd) - days * DAY).toISOString().slice(0, 10);

// The list that an address with no place or routine asks for.
function listFor({ list, system, schema, table, routine }) {
  if (table || routine) return null;
  if (Object.hasOwn(LISTS, list)) return LISTS[list];
  if (system || schema) {
    const things = present.filter(table => (!system || table.system === system) && (!schema || schemaOf(table) === schema));
    return { name: schema ?? system, things, placeOf: table => table.whole, itemOf: table => tableItem(table) };
  }
  return view.changes && { name: "Changes", withNeighbours: true, things: view.changes, placeOf: change => change.place, itemOf: changeItem };
}

// Each with whether it is pressed.
const listButtons = new Map(Object.entries(LISTS).filter(([, list]) => list.things.length).map(([key, list]) => {
  const onclick = () => go({ ...NO_SUBJECT, level: null, list: view.list === list ? null : key });
  return [element("button", { onclick }, list.name, pill(digits(list.things.length), list.tone)), () => view.list === list];
}));
const togglePeriod = () =>
  go(view.changes ? { since: null, until: null } : { since: daysBeforeEnd(7), ...(!view.place && { ...NO_SUBJECT, level: null }) });
if (tables.length) listButtons.set(element("button", { onclick: togglePeriod }, "Changes"), () => Boolean(view.changes));
byId("lists").append(...listButtons.keys());

function periodPicker() {
  const day = (key, label, time) => element("label", {}, label, element("input", {
    type: "date", "data-key": key, value: isFinite(view[key]) ? new Date(view[key]).toISOString().slice(0, 10) : null,
    // A year that is half typed is no choice yet.
    onchange: ({ target }) => (target.value >= "1970" || (key === "until" && !target.value)) && go({ [key]: target.value && target.value + time }),
  }));
  const isCut = view.since < Date.parse(data.changesFrom);
  return [
    element("div", { class: "period" }, day("since", "From", ""), day("until", "to", "T23:59:59Z")),
    isCut && element("p", { class: "warning" }, `This page holds the changes since ${minute(data.changesFrom)}. For earlier ones, run harvester diff.`),
  ];
}
