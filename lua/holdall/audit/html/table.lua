-- The part of the page's script that searches and lists the objects.

return [==[
const FIRST_ROWS = 50, ROWS_IN_A_BLOCK = 50, MOST_ROWS_AT_ONCE = 4000;

const listing = { matches: [], shown: 0 };
let fields;

// The fields that are no nodes of the page become rows when they are first searched.
function otherFields() {
  const rowsOf = ({ path, parent, rows }) => Array.from({ length: rows.length / 4 }, (_, i) => {
    const [step, place, self, retained] = rows.slice(4 * i, 4 * i + 4), description = report.descriptions[place];
    const words = `${path}${step} ${description}`.toLowerCase();
    return { path: path + step, description, self, retained, words, nearest: nodes[parent] };
  });
  return fields ??= (report.fields ?? []).flatMap(rowsOf);
}

function candidates() {
  const { scope, below } = view;
  if (scope?.views) return scope.tensors.filter(tensor => tensor.viewed < below);
  if (scope) return scope.shown.filter(node => node.retained < below);
  return view.search.trim() ? nodes.concat(otherFields()) : nodes;
}

function tableRow(node) {
  const show = () => {
    zoom(node.nearest ?? node);
    byId("trail").scrollIntoView({ block: "nearest" });
  };
  const bar = element("td", { className: "figure share" }, share(node.retained));
  bar.style.setProperty("--share", share(node.retained));
  return element("tr", {},
    element("td", { className: "figure" }, size(node.retained)),
    bar,
    element("td", { className: "figure self" }, size(node.self)),
    element("td", { className: "figure viewed" }, node.viewed === undefined ? "" : size(node.viewed)),
    element("td", { className: "path" }, element("button", { onclick: show }, element("code", {}, node.path))),
    element("td", { className: "object" }, node.description));
}

// The browser lays out only the blocks that are in sight.
function addRows(wanted) {
  const end = Math.min(listing.shown + wanted, listing.matches.length);
  for (let first = listing.shown; first < end; first += ROWS_IN_A_BLOCK) {
    const rows = listing.matches.slice(first, Math.min(first + ROWS_IN_A_BLOCK, end)).map(tableRow);
    byId("objects").append(element("tbody", {}, ...rows));
  }
  listing.shown = end;
  byId("more").hidden = end === listing.matches.length;
}

function wordMatches(listed) {
  const { scope } = view, found = listing.matches.length.toLocaleString("en-US");
  if (scope) {
    const all = listed.length + (scope.views ?? scope.children) - (scope.views ? scope.tensors : scope.shown).length;
    return `${found} of ${count(all, "object")}${all > listed.length ? "; the page holds only the largest" : ""}`;
  }
  const folded = report.count - nodes.length;
  const note = folded ? `; of ${count(folded, "smaller one")} folded, one field of each name is searched` : "";
  return `${view.search.trim() ? `${found} found in ` : ""}${count(nodes.length, "object")}${note}`;
}

function drawTable() {
  const words = view.search.toLowerCase().split(/\s+/), listed = candidates();
  listing.matches = listed.filter(node => words.every(word => node.words.includes(word)))
    .sort((a, b) => (b[view.order] ?? -1) - (a[view.order] ?? -1));
  listing.shown = 0;
  byId("objects").replaceChildren(byId("objects").tHead);
  addRows(FIRST_ROWS);
  byId("matches").textContent = wordMatches(listed);
  byId("scope").hidden = !view.scope;
  byId("scope").textContent = view.scope ? `In the grey box of ${view.scope.path}. List all objects` : "";
  for (const button of document.querySelectorAll("[data-order]")) {
    button.parentNode.ariaSort = button.dataset.order === view.order ? "descending" : null;
  }
}

function startTable() {
  byId("objects").classList.toggle("has-views", nodes.some(node => node.viewed !== undefined));
  byId("search").oninput = () => change({ search: byId("search").value, scope: undefined }, true);
  byId("scope").onclick = () => change({ scope: undefined });
  byId("more").onclick = () => addRows(Math.min(3 * listing.shown, MOST_ROWS_AT_ONCE));
  for (const button of document.querySelectorAll("[data-order]")) {
    button.onclick = () => change({ order: button.dataset.order });
  }
}

]==]
