// Finds places and routines by any words of their names, tags, owners and descriptions. Names come first.
const MOST_RESULTS = 50;
const searchBox = byId("search"), resultList = byId("results");
const plain = text => text.toLowerCase().replace(/["`[\]]/g, "");
let searchIndex, results = [], chosen = 0;

function searchEntry(place) {
  const { title, tags = [], owner, description, personal } = place.about;
  const name = plain(fullName(place));
  return { thing: place, name, own: plain(place.column ? ownName(place) : place.table.short), all: plain(dotted(name, title, ...tags, owner, description, personal && "pii personal")) };
}

// The best few, and how many there are.
function search(text) {
  searchIndex ??= [
    ...tables.flatMap(table => [table.whole, ...columnsOf(table).flatMap(column => [column, ...fieldsOf(column)])]).map(searchEntry),
    ...routines.map(thing => ({ thing, name: plain(thing.name), own: plain(thing.name), all: plain(thing.name) })),
  ];
  const wanted = text.split(/\s+/), last = wanted.at(-1).split(".").at(-1), ranks = [[], [], [], [], []];
  for (const { thing, name, own, all } of searchIndex) {
    if (!wanted.every(word => all.includes(word))) continue;
    const isWhole = own === text || name === text || name.endsWith(`.${text}`) || (wanted.length > 1 && own === last);
    ranks[isWhole ? 0 : own.includes(last) ? (thing.column ? 2 : 1) : name.includes(last) ? 3 : 4].push(thing);
  }
  const found = ranks.flat();
  return [found.slice(0, MOST_RESULTS), found.length];
}

function showResults(isOpen = true) {
  const items = results.map((thing, index) => element(
    "li", { id: `result-${index}`, role: "option", "aria-selected": index === chosen, onclick: () => choose(thing) },
    thing.table ? [labelOf(thing), thing.about.personal && personalPill([thing]), isDropped(thing) && pill("dropped", "failed")] : thing.name,
    thing.table ? small(systems.length > 1 && thing.table.system, thing.table.schema, words(thing.about.kind)) : small(words(thing.kind)),
  ));
  resultList.replaceChildren(...(isOpen ? items : []));
  byId("found").hidden = !isOpen;
  searchBox.setAttribute("aria-expanded", isOpen);
  searchBox.setAttribute("aria-activedescendant", isOpen ? `result-${chosen}` : "");
  if (isOpen) items[chosen]?.scrollIntoView({ block: "nearest" });
}

function endSearch() {
  [searchBox.value, results] = ["", []];
  showResults(false);
}

function choose(thing) {
  endSearch();
  go(subject(thing));
  panel.focus();
}

searchBox.oninput = () => {
  const text = plain(searchBox.value).trim();
  if (!text) return (results = []), showResults(false);
  let total;
  [[results, total], chosen] = [search(text), 0];
  const cut = total > results.length ? `. These are the first ${results.length}: type more to narrow them.` : "";
  byId("count").textContent = total ? counted(total, "result") + cut : "No name, tag, owner or description has those words.";
  showResults();
};
searchBox.onkeydown = event => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape" && searchBox.value) event.stopPropagation(), endSearch();
  if (event.key === "Tab") showResults(false);
  if (!results.length) return;
  if (event.key === "Enter") choose(results[chosen]);
  if (step) {
    event.preventDefault();
    chosen = (chosen + step + results.length) % results.length;
    showResults();
  }
};
addEventListener("click", event => event.target === searchBox || byId("found").hidden || showResults(false));
