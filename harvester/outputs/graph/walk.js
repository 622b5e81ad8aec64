// The walk of questions/walk.py, and the gaps of questions/gaps.sql. Browser tests hold it to both.
const POSSIBLY = 1, INDIRECT = 2, ROWS_ONLY = 4, DEEPEST_FIELD = 15, MOST_FIELDS = 5000;

// The rest of the way from a field down to another: empty to itself, null if that is not within it.
function below(field, other) {
  if (!field) return other ?? "";
  return other && `${other}.`.toLowerCase().startsWith(`${field}.`.toLowerCase()) ? other.slice(field.length + 1) : null;
}

function meets(field, end, except) {
  const rest = below(end, field);
  if (!rest) return rest !== null || below(field, end) !== null;
  return !except?.some(other => other === "*" || below(other, rest) !== null);
}

const holds = (outer, place) =>
  outer.table === place.table && (!outer.column || (outer.column === place.column && below(outer.field, place.field) !== null));

// Calls `visit` with the far place, the marks of the path there, and the edge.
function stepFrom(near, marks, { start, way, withIndirect }, visit) {
  const isDown = way === DOWN;
  for (const edge of edgesAt(near, way)) {
    const { logic } = edge;
    if (logic.indirect && !withIndirect && (isDown || !logic.chooses)) continue;
    if (isDown && logic.countsRows && near.column) continue;
    let field = isDown ? logic.toField : logic.fromField;
    if (near.field) {
      const entered = isDown ? logic.fromField : logic.toField;
      if (!meets(near.field, entered, isDown || logic.keepsFields ? logic.except : null)) continue;
      const carried = [field, below(entered, near.field)].filter(Boolean).join(".");
      if (logic.keepsFields && carried.split(".").length <= DEEPEST_FIELD) field = carried;
    }
    const isUnknown = !near.column ? near !== start && !(marks & (INDIRECT | ROWS_ONLY))
      : isDown ? !edge.from.column : !edge.to.column && !logic.indirect;
    const next = marks | (isUnknown ? POSSIBLY : 0) | (logic.indirect ? INDIRECT : 0);
    if (!isDown && (logic.countsRows || next & ROWS_ONLY)) visit(edge.from.table.whole, next | ROWS_ONLY, edge);
    else visit(fieldOf(isDown ? edge.to : edge.from, field), next, edge);
  }
}

// Breadth first. A place is entered again only with lower marks, so cycles end.
function walk(start, way, withIndirect) {
  const hops = new Map(), reached = new Map(), passed = new Set(), fieldCounts = new Map();
  const path = { start, way, withIndirect, hops, reached };
  for (let level = new Map([[start, 0]]), depth = 1; level.size; depth++) {
    const following = new Map();
    level.forEach((nearMarks, near) => stepFrom(near, nearMarks, path, (far, marks) => {
      if (far.field && !hops.has(far)) {
        fieldCounts.set(far.column, (fieldCounts.get(far.column) ?? 0) + 1);
        if (fieldCounts.get(far.column) > MOST_FIELDS) far = far.column;
      }
      if (way === UP && far !== near) passed.add(near);
      const earlier = hops.get(far);
      if (earlier === undefined ? holds(start, far) : marks >= earlier) return;
      hops.set(far, marks);
      following.set(far, marks);
      let inTable = reached.get(far.table);
      if (!inTable) reached.set(far.table, (inTable = { depth, marks, places: [] }));
      if (earlier === undefined) inTable.places.push(far);
      inTable.marks = Math.min(inTable.marks, marks & ~ROWS_ONLY);
    }));
    level = following;
  }
  if (way === UP) path.origins = [start, ...hops.keys()].filter(place => !passed.has(place));
  return path;
}

function gapsOn({ start, way, reached }) {
  const passed = unique([start.table, ...reached.keys()]);
  const names = new Set(passed.map(table => table.name)), own = new Set(passed.map(table => table.system));
  const isRecent = gap => Date.parse(gap.read_at) >= (Date.parse(data.readsFrom[gap.system]) || -Infinity);
  const placesIn = name => [start, ...byName.get(name).flatMap(table => reached.get(table)?.places ?? [])].filter(place => place.table.name === name);
  return data.gaps.filter(gap => {
    if (gap.system && !own.has(gap.system) && gap.system !== "(declared)") return false;
    if (way === DOWN) {
      return (gap.affects !== "reads" || isRecent(gap)) && (gap.sources?.some(name => names.has(name)) ?? true);
    }
    if (gap.affects === "reads") return false;
    if (!gap.table_name) return gap.system !== "(declared)";
    // That of a source may name a whole schema.
    if (gap.affects === "source") return passed.some(table => `${table.name}.`.startsWith(`${gap.table_name}.`));
    return names.has(gap.table_name) && (!gap.column_name || placesIn(gap.table_name).some(place => !place.column || place.name === gap.column_name));
  });
}

const distinctGaps = gaps =>
  [...new Map(gaps.map(gap => [JSON.stringify([gap.system, gap.table_name, gap.column_name, gap.reason, gap.detail]), gap])).values()];
