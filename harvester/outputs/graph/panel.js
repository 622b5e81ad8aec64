// The side panel: what is known of the selected place or routine, or a list.
const panel = byId("panel");

function describe() {
  const { place, routine, list } = view;
  const name = place ? (place.column ? ownName(place) : place.table.short) : (routine ?? list).name;
  panel.replaceChildren(element(
    "div", {},
    element(
      "div", { class: "top" }, element("h2", {}, name),
      element("button", { id: "share", onclick: copyLink }, "Copy link"),
      element("button", { id: "close", "aria-label": "Close", onclick: clear }, "×"),
    ),
    place ? aboutPlace(place) : routine ? aboutRoutine(routine) : aboutList(list),
  ));
}

async function copyLink({ target }) {
  const isCopied = await navigator.clipboard?.writeText(location.href).then(() => true, () => false);
  target.textContent = isCopied ? "Copied" : "Copy the address bar";
}

function aboutList(list) {
  const isChanges = list.things === view.changes;
  const mayHide = isChanges ? data.gaps : list === LISTS.personal && personal.length ? gapsOn({ start: personal[0], way: DOWN, reached: personalIn }) : [];
  const gaps = distinctGaps(mayHide).filter(gap => gap.affects !== "reads").length;
  const toGaps = element("a", { href: addressOf({ list: "gaps" }) }, counted(gaps, "gap"));
  return [
    isChanges && periodPicker(),
    gaps && muted(toGaps, " in the lineage may hide more."),
    section(isChanges ? "Newest first" : "All", list.things, list.itemOf, isChanges ? "No change is known in this period." : "None.", LISTED_ALONE),
  ];
}

function aboutRoutine(routine) {
  return [
    muted(dotted(words(routine.kind), routine.system, routineRun(routine))),
    !routine.is_readable && element("p", { class: "warning" }, "Its body could not be read, so it may read and write more."),
    section("Writes", placesAt(routine.writes), placeItem, "No write is known."),
    section("Reads", placesAt(routine.reads), placeItem, "No read is known."),
    section("Changes", changesTo(routine).filter(routineOf), changeItem),
  ];
}

function facts(place) {
  const { table, about } = place, { run, url } = table.about;
  const [reads, readers, writes, cost, credits, rowCount] = (place.column ?? place).about.usage ?? [];
  const isLogged = table.system in data.readsFrom && !["location", "stage"].includes(table.about.kind);
  const owner = about.owner ?? place.column?.about.owner ?? table.about.owner, held = personalAt(place);
  const used = dotted(
    reads ? `${counted(reads, "read")} by ${counted(readers, "user")}` : "no direct read in the log",
    writes && counted(writes, "write"),
    cost ? `cost ${cost.toFixed(2)} ${data.currency ?? ""}` : credits && `${credits.toFixed(2)} credits`,
  );
  const fact = (name, ...text) => [element("dt", {}, name), element("dd", {}, text)];
  return [
    muted(place.column ? linkTo(table.whole, table.name) : table.name),
    muted(dotted(about.data_type ?? words(about.kind), rowCount && counted(rowCount, "row"), owner && `owned by ${owner}`, table.system)),
    about.description && element("p", { class: "description" }, about.description),
    element("p", {}, isDropped(place) && pill("dropped", "failed"), (about.tags ?? []).map(tag => pill(tag)), personalPill(held)),
    /^https?:\/\//i.test(url) && element("p", {}, element("a", { href: url, target: "_blank", rel: "noreferrer" }, url)),
    element(
      "dl", {},
      held.length && fact("Privacy", about.personal ? personalText(about.personal) : held.map(other => linkTo(other, ownName(other))).flatMap((link, at) => [at && ", ", link])),
      run && fact("Last run", pill(run.state, run.state), " ", runText(run)),
      isLogged && fact(place.field ? "Column, 30 days" : "30 days", used),
    ),
  ];
}

function stepsFrom(path) {
  const steps = [];
  stepFrom(path.start, 0, { ...path, withIndirect: true }, (far, marks, edge) => steps.push({ far, marks, edge }));
  return steps;
}

function aboutPlace(place) {
  const [up, down] = view.paths, gaps = distinctGaps(view.paths.flatMap(gapsOn));
  const reached = [...down.reached.keys()], dashboards = reached.filter(isDashboard), affected = reached.filter(table => !isDashboard(table));
  const [into, out] = place.column ? view.paths.map(stepsFrom) : [[], []];
  const decidesRows = step => step.edge.logic.indirect && !step.edge.to.column, isIndirect = step => step.edge.logic.indirect;
  const isAffected = read => [place, ...(down.reached.get(read.table)?.places ?? [])].some(other => other.table === read.table && (!other.column || other.column === read.column));
  const isUpstream = changed => [place, ...(up.reached.get(changed.table)?.places ?? [])].some(other => holds(other, changed) || holds(changed, other));
  const changes = view.changes?.filter(change => change.place && isUpstream(change.place));
  const nothing = gaps.some(gap => gap.affects !== "reads") || data.onlyAround ? "Nothing is known to be built from it, but a gap may hide something."
    : !reached.length && stepsFrom(down).length ? "No value flows from it." : "Nothing is built from it.";
  const total = (heading, number, noun) => element(
    "button", { class: classes({ warning: noun === "gap" && number }), disabled: number ? null : "", onclick: () => showSection(heading) },
    element("strong", {}, digits(number)), noun === "gap" ? `gap${number === 1 ? "" : "s"}` : noun,
  );
  return [
    facts(place),
    element(
      "div", { class: "totals" }, total("Upstream tables", up.reached.size, "upstream"), total("Downstream tables", affected.length, "downstream"),
      LISTS.dashboards.things.length && total("Dashboards", dashboards.length, dashboards.length === 1 ? "dashboard" : "dashboards"), total("Gaps", gaps.length, "gap"),
    ),
    changes && [section("Changes here and upstream", changes, changeItem, "No change is known in this period."), periodPicker()],
    section("Comes from", into.filter(step => !decidesRows(step)), stepItem, up.origins[0] === place && STATES[stateOf(place)]),
    section("Feeds", out.filter(step => !isIndirect(step)), stepItem, !reached.length && nothing),
    section("Decides", out.filter(isIndirect), stepItem),
    section("Gaps", gaps, gapItem),
    section("Dashboards", dashboards, table => reachedItem(down, table)),
    section("Downstream tables", affected, table => reachedItem(down, table)),
    section("Upstream tables", [...up.reached.keys()], table => reachedItem(up, table)),
    section("Origins", up.origins.filter(origin => origin !== place), origin => item(fullName(origin), linkTo(origin), small(STATES[stateOf(origin)]))),
    section("Its rows are decided by", into.filter(decidesRows), stepItem),
    section(place.column ? "Fields" : "Columns", place.column ? fieldsOf(place.column).filter(field => field !== place) : columnsOf(place.table), part =>
      item(fullName(part), linkTo(part, ownName(part)), personalPill(personalAt(part)), isDropped(part) && pill("dropped", "failed"), small(part.about.data_type, part.about.description))),
    section("Written by", routines.filter(routine => routine.writes.some(([system, name]) => system === place.table.system && name === place.table.name)), routineItem),
    section("Routines that use it", routines.filter(routine => (routine.places ??= placesAt(routine.reads)).some(isAffected)), routineItem),
    !changes && section("History", changesTo(place.table).filter(change => change.place && (holds(place, change.place) || holds(change.place, place))), changeItem),
  ];
}

function showSection(heading) {
  const found = panel.querySelector(`[data-section="${heading}"]`);
  found.querySelector(".all:not([hidden])")?.click();
  found.querySelector("a")?.focus();
  found.scrollIntoView();
}
