// The graph. A place is a whole table, a column or a field, and is always the same object.
// A table's columns and edges are unpacked when first needed, so a large page opens quickly.
const packed = byId("data").textContent.split("\n");
const data = JSON.parse(packed[0]);

const newPlace = (table, name, about, field = null) => ({ table, name, field, about, column: null, fields: null, into: [], out: [] });
const tables = data.tables.map(([system, name, schema, about], id) => {
  const short = about.title ?? (schema ? name.slice(schema.length + 1) : name);
  const table = { id, system, name, schema, short, about, up: [], down: [], into: null, out: [], columns: null, isFollowed: false };
  table.whole = newPlace(table, null, about);
  return table;
});
data.sources.forEach((sources, id) => {
  for (const source of sources) if (source !== id) tables[id].up.push(tables[source]), tables[source].down.push(tables[id]);
});
const systems = unique(tables.map(table => table.system));
const byName = grouped(tables, table => table.name), byShort = grouped(tables, table => table.short);
const UP = { name: "up", edges: "into" }, DOWN = { name: "down", edges: "out" };

function columnsOf(table) {
  if (table.columns) return table.columns;
  const [parts, ...edges] = JSON.parse(packed[table.id + 2]);
  [table.columns, table.packed] = [[], edges];
  for (const [name, about, field] of parts) {
    if (field) fieldOf(table.columns.find(column => column.name === name), field).about = about;
    else {
      const column = newPlace(table, name, about);
      table.columns.push((column.column = column));
    }
  }
  return table.columns;
}

// A field that only a walk or an address names has no `about` of its own.
const NOTHING_KNOWN = Object.freeze({});
function fieldOf(column, field) {
  if (!field || !column.name) return column;
  column.fields ??= new Map();
  if (!column.fields.has(field)) column.fields.set(field, { ...newPlace(column.table, column.name, NOTHING_KNOWN, field), column });
  return column.fields.get(field);
}
const fieldsOf = column => [...(column.fields?.values() ?? [])].filter(field => field.about !== NOTHING_KNOWN);

function edgesInto(table) {
  if (table.into) return table.into;
  const columns = columnsOf(table), [numbers, rows] = table.packed;
  const logics = rows.map(([transform, expression, evidence, indirect, countsRows, chooses, stale, keepsFields, fromField, toField, except]) =>
    ({ transform, expression, evidence, indirect, countsRows, chooses, stale, keepsFields, fromField, toField, except }));
  table.into = [];
  for (let at = 0; at < numbers.length; at += 4) {
    const source = tables[numbers[at]], logic = logics[numbers[at + 3]];
    const from = numbers[at + 1] < 0 ? source.whole : columnsOf(source)[numbers[at + 1]];
    const to = numbers[at + 2] < 0 ? table.whole : columns[numbers[at + 2]];
    const edge = { from, to, logic };
    for (const list of [from.out, to.into, source.out, table.into]) list.push(edge);
  }
  return table.into;
}

// An edge that names no column may concern any.
function edgesAt(place, way) {
  const { table } = place;
  edgesInto(table);
  if (way === DOWN && !table.isFollowed) table.down.forEach(edgesInto), (table.isFollowed = true);
  if (!place.column) return table[way.edges];
  const shared = table.whole[way.edges], own = place.column[way.edges];
  return shared.length ? own.concat(shared) : own;
}

function placeAt(system, name, column, field) {
  const table = byName.get(name)?.find(table => !system || system === "(declared)" || table.system === system);
  const found = column && table ? columnsOf(table).find(place => place.name === column) : table?.whole;
  return found && fieldOf(found, field);
}
const placesAt = keys => keys.map(key => placeAt(...key)).filter(Boolean);

const ownName = place => [place.column?.about.title ?? place.name, place.field].filter(Boolean).join(".");
const fullName = place => [place.table.name, place.name, place.field].filter(Boolean).join(".");

// As short as tells it from every other table.
function labelOf(place) {
  const { short, name, system } = place.table;
  const table = byShort.get(short).length === 1 ? short : byName.get(name).length === 1 ? name : `${system}:${name}`;
  return place.column ? `${table}.${ownName(place)}` : table;
}

const isDashboard = table => table.about.kind === "dashboard" || (table.about.title && columnsOf(table).some(column => column.about.kind === "chart"));
const isDropped = place => [place, place.column, place.table].some(part => part?.about.state === "dropped");
const isTroubled = table => ["late", "failed"].includes(table.about.run?.state);
const stateOf = place => (place.about === NOTHING_KNOWN ? place.column : place).about.state ?? "unknown";
const personal = placesAt(data.personal), personalIn = grouped(personal, place => place.table);
const gapsIn = grouped(data.gaps, gap => placeAt(gap.system, gap.table_name)?.table);
const routines = data.routines;

let packedChanges;
function changesWhere(isWanted) {
  packedChanges ??= JSON.parse(packed[1]);
  return packedChanges.filter(isWanted).map(change => ({ ...change, key: change.place, place: placeAt(...change.place) }));
}
const changesTo = ({ system, name }) => changesWhere(({ place }) => place[1] === name && place[0] === system);

// The tables upstream and downstream of one, nearest first.
function neighbourhood(table, most) {
  const found = new Set([table]);
  const queue = [UP, DOWN].map(way => [table, way]);
  for (const [near, way] of queue) {
    for (const far of near[way.name].filter(other => !found.has(other)).slice(0, most / 4)) {
      if (found.size >= most) return found;
      found.add(far);
      queue.push([far, way]);
    }
  }
  return found;
}

function busiest(candidates) {
  const weight = table => Math.min(table.up.length, 4) * Math.min(table.down.length, 4);
  return candidates.reduce((best, table) => (weight(table) > weight(best) ? table : best));
}
