// The graph, and walking it. A place is {table, column}, and WHOLE as its column is the table itself.
const WHOLE = -1;
const data = JSON.parse(document.getElementById("data").textContent);
const personalTags = new Set(data.personalTags);
const asGap = ([column, reason, detail, remedy]) => ({ column, reason, detail, remedy });
const otherGaps = data.otherGaps.map(asGap);

const tables = data.tables.map(([system, name, schema, kind, owner, columns, gaps], id) => ({
  id, system, name, schema, kind, owner, short: schema ? name.slice(schema.length + 1) : name,
  columns: columns.map(([name, type, tags]) => ({ name, type, tags })), gaps: gaps.map(asGap), into: [], out: [],
}));
const systems = [...new Set(tables.map(table => table.system))];

for (let at = 0; at < data.edges.length; at += 5) {
  const [indirect, transform, expression, evidence, stale] = data.logics[data.edges[at + 4]];
  const from = { table: tables[data.edges[at]], column: data.edges[at + 1] };
  const to = { table: tables[data.edges[at + 2]], column: data.edges[at + 3] };
  const edge = { from, to, indirect, transform, expression, evidence, stale };
  from.table.out.push(edge);
  to.table.into.push(edge);
}

const UP = { name: "up", edges: "into", near: "to", far: "from" };
const DOWN = { name: "down", edges: "out", near: "from", far: "to" };
const keyOf = place => `${place.table.id}:${place.column}`;
const columnOf = place => place.table.columns[place.column];
const nameOf = (place, table = place.table.name) => (place.column === WHOLE ? table : `${table}.${columnOf(place).name}`);
const personalOf = column => column.tags.filter(tag => personalTags.has(tag));

function neighbours(table, way) {
  return (table[way.name] ??= [...new Set(table[way.edges].map(edge => edge[way.far].table))].filter(t => t !== table));
}

// An edge that names no column may concern any, but count(*) takes no column's value.
function edgesAt(place, way) {
  return place.table[way.edges].filter(edge => {
    const column = edge[way.near].column;
    const isCount = way === DOWN && edge.transform === "aggregation";
    return place.column === WHOLE || column === place.column || (column === WHOLE && !isCount);
  });
}

// Columns are followed to their ends. A filter or join shapes a whole table: it is lit, and not followed.
function trace(start, withIndirect) {
  const path = { edges: new Map(), places: new Map(), tables: new Set([start.table]) };
  const queue = [UP, DOWN].map(way => [start, way]);
  const seen = new Set();
  for (const [place, way] of queue) {
    for (const edge of edgesAt(place, way)) {
      const far = edge[way.far];
      const decidesRows = edge.indirect && edge.to.column === WHOLE;
      if ((edge.indirect && !withIndirect) || (decidesRows && way === UP && start.column !== WHOLE)) continue;
      if (!path.edges.has(edge)) path.edges.set(edge, way.name);
      if (!path.places.has(keyOf(far))) path.places.set(keyOf(far), way.name);
      path.tables.add(far.table);
      const ends = decidesRows || (way === UP && far.column === WHOLE && edge.transform === "aggregation");
      if (!ends && !seen.has(way.name + keyOf(far))) {
        seen.add(way.name + keyOf(far));
        queue.push([far, way]);
      }
    }
  }
  return path;
}

// The tables upstream and downstream of one, nearest first.
function neighbourhood(table, most) {
  const found = new Set([table]);
  const queue = [UP, DOWN].map(way => [table, way]);
  for (const [near, way] of queue) {
    for (const far of neighbours(near, way).filter(other => !found.has(other)).slice(0, most / 4)) {
      if (found.size >= most) return found;
      found.add(far);
      queue.push([far, way]);
    }
  }
  return found;
}

function busiest(candidates) {
  const weight = table => Math.min(neighbours(table, UP).length, 4) * Math.min(neighbours(table, DOWN).length, 4);
  return candidates.reduce((best, table) => (weight(table) > weight(best) ? table : best));
}
