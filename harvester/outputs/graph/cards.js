// Draws the view: a card for each table, routine or system, and lines between their rows.
const USUAL_ROWS = 12;

// A card is as large as its names need, so it is measured before it is placed.
function draw() {
  const [boxes, links] = view.level === "systems" ? systemBoxes() : tableBoxes();
  for (const box of boxes) {
    box.head = element("div", { class: "head" }, box.head);
    box.card = element("section", { class: `card ${box.classes ?? ""}`, "data-name": box.name }, box.head, [...box.rows.values()], box.extras);
  }
  byId("cards").replaceChildren(...boxes.map(box => box.card));
  measureStage();
  const centre = part => part.offsetTop + part.offsetHeight / 2;
  for (const box of boxes) {
    [box.width, box.height, box.headY] = [box.card.offsetWidth, box.card.offsetHeight, centre(box.head)];
    box.rowY = new Map([...box.rows].map(([key, row]) => [key, centre(row)]));
    box.selectedY = box.rowY.get(view.place);
  }
  layOut(boxes, links);
  for (const box of boxes) box.card.style.transform = `translate(${box.x}px, ${Math.round(box.y)}px)`;
  const y = (box, row) => box.y + (box.rowY.get(row) ?? box.headY);
  const wires = links.flatMap(link => [...link.wires.values()].map(wire => ({ ...wire, d: route(link, y(link.from, wire.fromRow), y(link.to, wire.toRow)) })));
  // One path for each style, with the lit ones on top.
  byId("lines").replaceChildren(...[...grouped(wires, wire => wire.style)].sort((a, b) => b[1][0].rank - a[1][0].rank).map(([style, alike]) => {
    const path = document.createElementNS(byId("lines").namespaceURI, "path");
    path.setAttribute("d", alike.map(wire => wire.d).join(""));
    path.setAttribute("class", style);
    return path;
  }));
  drawMap(boxes);
  return boxes;
}

const title = (name, above, key, onclick) =>
  element("button", { class: "title", "data-key": key, onclick }, element("small", {}, above), element("strong", {}, name));
const markClasses = marks => classes({ indirect: marks & INDIRECT, possibly: marks & POSSIBLY });

// Edges between the same two rows are one wire: lit if any is, and as certain as the best.
function connect(links, from, to, fromRow, toRow, marks, way) {
  if (!from || !to) return;
  [fromRow, toRow] = [from.rows.has(fromRow) ? fromRow : null, to.rows.has(toRow) ? toRow : null];
  if (from === to && fromRow === toRow) return;
  const pair = `${from.id}>${to.id}`, rows = `${from.rows.get(fromRow)?.dataset.key}>${to.rows.get(toRow)?.dataset.key}`;
  if (!links.has(pair)) links.set(pair, { from, to, wires: new Map() });
  const wires = links.get(pair).wires, rank = (marks & ~ROWS_ONLY) + (way ? 0 : ROWS_ONLY);
  if (!(wires.get(rows)?.rank <= rank)) wires.set(rows, { fromRow, toRow, rank, style: `${way?.name ?? ""} ${markClasses(marks)}` });
}

function tableBoxes() {
  const boxes = new Map([...view.shown].map(table => [table, tableBox(table)])), links = new Map();
  for (const path of view.paths) {
    const places = [...view.shown].flatMap(table => path.reached.get(table)?.places ?? []);
    for (const near of [path.start, ...places]) {
      stepFrom(near, path.hops.get(near) ?? 0, path, (far, marks, edge) => {
        if (!boxes.has(far.table)) return;
        const [from, to] = path.way === DOWN ? [near, far] : [far, near];
        const [fromRow, toRow] = view.place.column ? [from, to] : [edge.from, edge.to];
        connect(links, boxes.get(from.table), boxes.get(to.table), fromRow, toRow, marks, path.way);
      });
    }
  }
  const lit = new Set(links.keys());
  for (const [table, to] of boxes) {
    for (const { from, to: target, logic } of edgesInto(table)) {
      const source = boxes.get(from.table);
      if (!source || (logic.indirect && view.asked.indirect === "none") || lit.has(`${source.id}>${to.id}`)) continue;
      // Among open cards, a line from every filter column would hide the values.
      const rows = logic.indirect || view.place ? [] : [fieldOf(from, logic.fromField), fieldOf(target, logic.toField)];
      connect(links, source, to, rows[0], rows[1], logic.indirect ? INDIRECT : 0);
    }
  }
  if (view.routine) {
    const { name, kind, reads, writes } = view.routine;
    const own = { id: "routine", name, classes: "selected routine", rows: new Map(), head: title(name, words(kind), name, () => panel.focus()) };
    links.clear();
    for (const place of placesAt(reads)) connect(links, boxes.get(place.table), own, place, null, 0, UP);
    for (const place of placesAt(writes)) connect(links, own, boxes.get(place.table), null, null, 0, DOWN);
    boxes.set(view.routine, own);
  }
  return [[...boxes.values()], [...links.values()]];
}

// Behind a filter every column is reached, so those are not shown one by one.
function litPlaces(table) {
  if (!view.place) return view.listed.get(table) ?? [];
  if (!view.place.column) return [];
  const isTold = (path, place) => !(path.hops.get(place) & INDIRECT) || path.reached.get(table).depth === 1;
  const reached = view.paths.flatMap(path => path.reached.get(table)?.places.filter(place => isTold(path, place)) ?? []);
  return table === view.place.table ? [view.place, ...reached] : reached;
}

function tableBox(table) {
  const columns = columnsOf(table), { kind, run } = table.about;
  const lit = unique(litPlaces(table)).filter(place => place.column);
  const opened = view.opened.get(table) ?? (table.whole === view.place || (view.level === "columns" && !lit.length) ? USUAL_ROWS : 0);
  const visible = unique([...lit.slice(0, Math.max(opened, USUAL_ROWS)), ...columns.slice(0, columns.length === opened + 1 && opened ? undefined : opened)]);
  visible.sort((a, b) => columns.indexOf(a.column) - columns.indexOf(b.column) || ownName(a).localeCompare(ownName(b)));
  const rows = new Map(visible.map(place => [place, columnRow(place)]));
  const unseen = lit.filter(place => !rows.has(place)).length, left = columns.length - unique(visible.map(place => place.column)).length;
  if (unseen || (opened && left)) {
    const more = unseen ? `${digits(unseen)} more of these` : counted(left, "more column");
    rows.set("more", element("button", { class: "row more", onclick: () => openTable(table, Infinity) }, more));
  }
  const marks = Math.min(...view.paths.map(path => path.reached.get(table)?.marks ?? Infinity));
  const isReached = marks < Infinity && table !== view.place.table;
  const toggle = { class: "toggle", "data-key": `${table.id} toggle`, "aria-label": `Columns of ${table.short}`, "aria-expanded": opened > 0 };
  const above = dotted(byName.get(table.name).length > 1 && table.system, table.schema, kind !== "table" && words(kind));
  const pills = [
    isReached && markPills(marks),
    isTroubled(table) && pill(run.state, run.state),
    isDropped(table.whole) && pill("dropped", "failed"),
    view.changed.get(table)?.some(change => !rows.has(change.place)) && pill("changed", "changed"),
    personalPill((personalIn.get(table) ?? []).filter(place => !rows.has(place))),
    gapsIn.has(table) && pill("gap", "gap"),
  ].flat().filter(Boolean);
  return {
    id: table.id, name: table.name, table, rows,
    classes: classes({ faint: view.wanted && !isReached && !view.listed.has(table) && table !== view.place?.table, selected: table.whole === view.place, dashboard: isDashboard(table) }),
    head: [
      title(table.short, above, table.id, () => go(subject(table.whole))),
      columns.length && element("button", { ...toggle, onclick: () => openTable(table, opened ? 0 : USUAL_ROWS) }, opened ? "▴" : "▾"),
      pills.length && element("div", { class: "pills" }, pills),
    ],
    extras: [[UP, "before"], [DOWN, "after"]].map(([way, side]) => {
      const hidden = table[way.name].filter(other => !view.shown.has(other));
      const about = { class: `beyond ${side}`, title: `Show more ${way.name}stream`, onclick: () => reveal(table, hidden) };
      return hidden.length && element("button", about, `+${hidden.length}`);
    }),
  };
}

function columnRow(place) {
  const path = view.paths.find(path => path.hops.has(place)), marks = path?.hops.get(place) ?? 0;
  const way = place === view.place ? "selected" : path?.way.name;
  const style = `row ${way ? `lit ${way}` : ""} ${markClasses(marks)} ${classes({ dropped: isDropped(place) })}`;
  return element(
    "button", { class: style, "data-name": fullName(place), "data-key": fullName(place), title: place.about.description, onclick: () => go(subject(place)) },
    element("span", {}, ownName(place)),
    personalPill(personalAt(place)),
    view.changed.get(place.table)?.some(change => change.place.column === place.column) && pill("changed", "changed"),
    isDropped(place) && pill("dropped", "failed"),
    gapsIn.get(place.table)?.some(gap => gap.column_name === place.name) && pill("gap", "gap"),
  );
}

// A card for each schema. Where several systems have many between them, a card for each system, with its schemas as rows.
const schemaOf = table => table.schema || words(table.about.kind);
function systemBoxes() {
  const inSchema = table => JSON.stringify([table.system, schemaOf(table)]);
  const bySchema = systems.length === 1 || grouped(present, inSchema).size <= MOST_DRAWN, cardOf = bySchema ? inSchema : table => table.system;
  const enter = (system, schema) => go({ ...NO_SUBJECT, level: null, system, schema });
  const boxes = new Map([...grouped(present, cardOf)].map(([key, own], id) => {
    const { system } = own[0], name = bySchema ? schemaOf(own[0]) : system;
    const rows = new Map(bySchema ? [] : [...grouped(own, schemaOf)].map(([schema, inside]) => [schema, element(
      "button", { class: "row", "data-key": schema, onclick: () => enter(system, schema) },
      element("span", {}, schema), element("small", {}, digits(inside.length)),
    )]));
    const head = title(name, dotted(bySchema && system, counted(own.length, "table")), key, () => enter(system, bySchema && name));
    return [key, { id, name, head, rows }];
  }));
  const links = new Map();
  for (const table of present) {
    for (const source of table.up) {
      const from = boxes.get(cardOf(source)), to = boxes.get(cardOf(table));
      if (from !== to) connect(links, from, to, schemaOf(source), schemaOf(table), 0);
    }
  }
  return [[...boxes.values()], [...links.values()]];
}
