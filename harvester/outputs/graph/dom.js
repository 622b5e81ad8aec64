// Names and SQL only ever become text nodes and attribute values, so they cannot be markup.
const byId = id => document.getElementById(id);
const digits = number => String(number).replace(/\B(?=(\d{3})+$)/g, ",");
const counted = (number, noun) => `${digits(number)} ${noun}${number === 1 ? "" : "s"}`;
const words = name => name?.replaceAll("_", " ");
const minute = time => time.slice(0, 16).replace("T", " ");
const dotted = (...parts) => parts.filter(Boolean).join(" · ");
const unique = items => [...new Set(items)];

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made[name] = value;
    else if (value != null) made.setAttribute(name, value);
  }
  for (const child of children.flat(3)) if (child) made.append(child);
  return made;
}

const classes = flags => Object.keys(flags).filter(name => flags[name]).join(" ");
const pill = (text, kind = "", title) => element("b", { class: `pill ${kind}`, title }, text);

function grouped(members, keyOf) {
  const groups = new Map();
  for (const member of members) groups.get(keyOf(member))?.push(member) ?? groups.set(keyOf(member), [member]);
  return groups;
}
