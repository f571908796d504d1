-- The part of the page's script that holds its data and its state. The state is in the address, so that Back, Forward
-- and reload keep it. No part of the script ever sets markup, only text.

return [==[
const byId = id => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const nodes = report.nodes ?? [];

// `focus` fills the map. With `scope`, the table lists only the objects in that node that retain under `below` bytes.
const view = { focus: nodes[0], search: "", order: "retained", scope: undefined, below: Infinity };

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
  nodes.forEach((node, index) => Object.assign(node, { index, shown: [], tensors: [], parent: nodes[node.parent] }));
  for (const node of nodes) {
    node.parent?.shown.push(node);
    nodes[node.storage]?.tensors.push(node);
    node.words = `${node.path} ${node.kind} ${node.description}`.toLowerCase();
  }
}

function readAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  const node = name => /^\d+$/.test(state.get(name)) ? nodes[state.get(name)] : undefined;
  view.focus = node("zoom") ?? nodes[0];
  view.search = state.get("search") ?? "";
  view.order = ["self", "viewed"].includes(state.get("order")) ? state.get("order") : "retained";
  view.scope = node("in");
  view.below = Number(state.get("below") ?? Infinity);
}

// All that is typed into the search at a stretch is one step of the history.
function writeAddress(isTyping) {
  const state = new URLSearchParams();
  if (view.focus.index) state.set("zoom", view.focus.index);
  if (view.search) state.set("search", view.search);
  if (view.order !== "retained") state.set("order", view.order);
  if (view.scope) state.set("in", view.scope.index);
  if (view.scope && view.below < Infinity) state.set("below", view.below);
  if (String(state) === location.hash.slice(1)) return;
  try {
    history[isTyping && history.state?.isTyping ? "replaceState" : "pushState"]({ isTyping }, "", `#${state}`);
  } catch {
    // A sandboxed frame has no history of its own.
  }
}

function change(changes, isTyping = false) {
  Object.assign(view, changes);
  writeAddress(isTyping);
  if ("focus" in changes) drawMap(); else drawTable();
}

function restore() {
  readAddress();
  byId("search").value = view.search;
  drawMap();
  drawTable();
}

function start() {
  if (nodes.length === 0) return;
  document.querySelector("main").hidden = false;
  link();
  startMap();
  startTable();
  restore();
  window.onpopstate = restore;
}

]==]
