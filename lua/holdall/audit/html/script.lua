-- The part of the page's script that draws the map and the table. It sets text, and never markup.

return [==[
const HEADING = 22, MARGIN = 4, DEEPEST = 5, SMALLEST_AREA = 40, LONGEST_TRAIL = 8, ROWS_AT_ONCE = 50;

const byId = id => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const nodes = report.nodes ?? [];
const view = { focus: nodes[0], order: "retained", rows: ROWS_AT_ONCE };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function size(bytes) {
  const units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  if (bytes < 1024) return `${bytes} B`;
  let unit = 0, amount = bytes / 1024;
  for (; amount >= 1023.95 && unit < units.length - 1; unit++) amount /= 1024;
  return `${amount.toFixed(1)} ${units[unit]}`;
}

const count = (number, noun) => `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`;
const share = bytes => `${(100 * bytes / report.bytes).toFixed(1)}%`;
const sum = list => list.reduce((total, node) => total + node.retained, 0);

function link() {
  for (const node of nodes) {
    node.parent = nodes[node.parent];
    node.parent?.shown.push(node);
    node.shown = [];
    node.words = `${node.path} ${node.kind} ${node.description}`.toLowerCase();
  }
}

// The boxes inside a node: its children that can be seen at this scale, one for the rest, and one for itself.
function contents(node, pixelsPerByte) {
  const boxes = node.shown.filter(child => child.retained * pixelsPerByte >= SMALLEST_AREA);
  const inside = { parent: node, path: node.path, shown: [], isPart: true };
  const rest = node.retained - node.self - sum(boxes);
  if (rest > 0) {
    const label = count(node.children - boxes.length, boxes.length ? "smaller object" : "small object");
    boxes.push({ ...inside, kind: "folded", label, description: `${label} in it`, retained: rest });
  }
  boxes.push({ ...inside, kind: node.kind, label: "itself", description: "its own bytes", retained: node.self });
  return boxes.filter(box => box.retained * pixelsPerByte >= 1).sort((a, b) => b.retained - a.retained);
}

function describe(node) {
  const own = node.isPart ? "" : `, ${size(node.self)} itself`;
  byId("caption-path").textContent = node.path;
  byId("caption-facts").textContent = `${node.description}: ${size(node.retained)} (${share(node.retained)})${own}`;
}

function drawBox(boxes, node, { x, y, width, height }, depth) {
  const box = element("div", { className: "box" });
  if (width > 36 && height > 18) box.append(node.label, element("span", {}, size(node.retained)));
  box.dataset.kind = node.kind;
  box.style.cssText = `left:${x}px; top:${y}px; width:${width}px; height:${height}px; --depth:${depth}`;
  box.onmouseenter = () => describe(node);
  box.onclick = () => enter(node);
  boxes.append(box);

  const inner = { x: x + MARGIN, y: y + HEADING, width: width - 2 * MARGIN, height: height - HEADING - MARGIN };
  if (inner.width < 40 || inner.height < 24) return;
  if (!node.children || depth === DEEPEST || (node.kind === "tensor" && depth > 0)) {
    if (!node.isPart) box.append(element("p", {}, node.description));
    return;
  }
  if (width > 240) box.append(element("span", {}, node.description));
  const pixelsPerByte = inner.width * inner.height / node.retained, children = contents(node, pixelsPerByte);
  squarify(children.map(child => child.retained * pixelsPerByte), inner)
    .forEach((rectangle, index) => drawBox(boxes, children[index], rectangle, depth + 1));
}

function drawMap() {
  const map = byId("map"), boxes = new DocumentFragment();
  drawBox(boxes, view.focus, { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight }, 0);
  map.replaceChildren(boxes);
  describe(view.focus);
}

function drawTrail() {
  const trail = [];
  for (let node = view.focus; node; node = node.parent) trail.push(node);
  const steps = [...new Set([...trail.slice(0, LONGEST_TRAIL), nodes[0]])].reverse()
    .map(node => element("button", { onclick: () => zoom(node) }, node.label));
  if (steps.length < trail.length) steps.splice(1, 0, element("span", {}, "\u2026"));
  byId("trail").replaceChildren(...steps);
}

function drawLegend() {
  const kinds = [...new Set(nodes.map(node => node.kind))].sort();
  for (const kind of kinds) byId("legend").appendChild(element("li", {}, kind)).dataset.kind = kind;
}

function zoom(node) {
  view.focus = node;
  drawTrail();
  drawMap();
}

// No zoom would make folded objects large enough to see, so the table lists them.
function enter(node) {
  if (node.kind !== "folded" || node.parent !== view.focus) return zoom(node.isPart ? node.parent : node);
  byId("search").value = node.path;
  changeTable({ rows: ROWS_AT_ONCE });
  byId("search").scrollIntoView({ block: "center" });
}

function tableRow(node) {
  const show = () => {
    zoom(node);
    byId("trail").scrollIntoView({ block: "nearest" });
  };
  const bar = element("td", { className: "figure share" }, share(node.retained));
  bar.style.setProperty("--share", share(node.retained));
  return element("tr", {},
    element("td", { className: "figure" }, size(node.retained)),
    bar,
    element("td", { className: "figure" }, size(node.self)),
    element("td", {}, element("button", { onclick: show }, element("code", {}, node.path))),
    element("td", {}, node.description));
}

function drawTable() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const matches = nodes.filter(node => words.every(word => node.words.includes(word)))
    .sort((a, b) => b[view.order] - a[view.order]);
  const folded = report.count - nodes.length;
  byId("objects").tBodies[0].replaceChildren(...matches.slice(0, view.rows).map(tableRow));
  byId("more").hidden = matches.length <= view.rows;
  byId("matches").textContent = `${matches.length.toLocaleString("en-US")} of ${count(nodes.length, "object")}` +
    (folded ? `; ${count(folded, "smaller one")} folded, and not searched` : "");
  for (const button of document.querySelectorAll("[data-order]")) {
    button.parentNode.ariaSort = button.dataset.order === view.order ? "descending" : null;
  }
}

function changeTable(changes) {
  Object.assign(view, changes);
  drawTable();
}

function listen() {
  byId("search").oninput = () => changeTable({ rows: ROWS_AT_ONCE });
  byId("more").onclick = () => changeTable({ rows: view.rows * 4 });
  for (const button of document.querySelectorAll("[data-order]")) {
    button.onclick = () => changeTable({ order: button.dataset.order });
  }
  byId("map").onmouseleave = () => describe(view.focus);
  document.onkeydown = event => {
    if (event.key === "Escape" && event.target !== byId("search") && view.focus.parent) zoom(view.focus.parent);
  };
  window.onresize = drawMap;
}

if (nodes.length > 0) {
  document.querySelector("main").hidden = false;
  link();
  drawLegend();
  drawTable();
  zoom(nodes[0]);
  listen();
}
]==]
