// A view is what its address says, so it can be reloaded, gone back to and sent. address.py writes the same.
const KEYS = ["system", "schema", "table", "column", "field", "routine", "list", "since", "until", "level", "indirect"];
const NO_SUBJECT = { system: null, schema: null, table: null, column: null, field: null, routine: null, list: null };

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(KEYS.map(key => [key, given.get(key) || null]));
}

const addressOf = asked =>
  `#${KEYS.filter(key => asked[key]).map(key => `${key}=${encodeURIComponent(asked[key]).replaceAll("%3A", ":")}`).join("&")}`;

// What to change in the address, to show a place or a routine.
function subject(thing) {
  const system = systems.length > 1 ? (thing.table ?? thing).system : null, level = view.asked.level === "columns" ? "columns" : null;
  const named = thing.table ? { table: thing.table.name, column: thing.name, field: thing.field } : { routine: thing.name };
  return { ...NO_SUBJECT, system, level, ...named };
}

// Times are in UTC unless they say otherwise.
const timeOf = text => Date.parse(/T[\d:.]+$/.test(text) ? `${text}Z` : text);
