-- The part of the page's script that draws the map, and moves through it by mouse and keyboard.

return [==[
const HEADING = 22, MARGIN = 4, DEEPEST = 5, SMALLEST_AREA = 40, LONGEST_TRAIL = 8;
const LETTER = 7.3, PADDING = 9, SHORTEST_LABEL = 6; // a letter's width in pixels, the room beside a text, and letters

// What a storage's tensors view stands in for its own bytes.
function viewsOf(storage) {
  const above = storage.parent?.path ?? "";
  return storage.tensors.map(tensor => ({
    parent: storage, isPart: true, kind: "tensor", path: tensor.path, retained: tensor.viewed,
    label: tensor.path.startsWith(above) ? tensor.path.slice(above.length).replace(/^(\.| -> )/, "") : tensor.path,
    description: `viewed by ${tensor.description}`,
  }));
}

// The boxes inside a node: its children that can be seen at this scale, one for the rest, and one for itself.
function contents(node, pixelsPerByte) {
  const below = Math.ceil(SMALLEST_AREA / pixelsPerByte), own = node.views ? 0 : node.self;
  const boxes = (node.views ? viewsOf(node) : node.shown).filter(child => child.retained >= below);
  const inside = { parent: node, path: node.path, isPart: true };
  const rest = node.retained - own - sum(boxes), others = (node.views ?? node.children) - boxes.length;
  if (rest > 0 && others > 0) {
    const label = count(others, `${boxes.length ? "smaller" : "small"} ${node.views ? "view" : "object"}`);
    boxes.push({ ...inside, kind: "folded", label, description: `${label} in it`, retained: rest, below });
  }
  boxes.push({ ...inside, kind: node.kind, label: "itself", description: "its own bytes", retained: own });
  return boxes.filter(box => box.retained * pixelsPerByte >= 1).sort((a, b) => b.retained - a.retained);
}

function factsOf(node) {
  const own = node.isPart ? "" : `, ${size(node.self)} itself`;
  const viewed = node.storage === undefined ? "" : `; it views ${size(node.viewed)} of a shared storage`;
  return `${node.description}: ${size(node.retained)} (${share(node.retained)})${own}${viewed}`;
}

function describe(node) {
  byId("caption-path").textContent = node.path;
  byId("caption-facts").textContent = factsOf(node);
}

// The size may be short, but is never cut. Where it leaves the label too little room, it goes below it, or alone.
function writeHeading(box, node, width, height) {
  const letters = (width - PADDING) / LETTER, whole = size(node.retained);
  const amount = letters >= whole.length ? whole : whole.replace(/(\d\d)\.\d/, "$1").replace(/ (.).*/, "$1");
  if (height < HEADING - 4 || letters < amount.length) return 0;
  const isBeside = letters >= amount.length + 1 + Math.min(node.label.length, SHORTEST_LABEL);
  const isBelow = !isBeside && height >= 2 * HEADING - 4;
  if (isBeside || isBelow) box.append(element("b", {}, node.label));
  box.append(element("span", { className: "size" }, amount));
  box.classList.toggle("stacked", isBelow);
  return isBelow ? 2 : 1;
}

function drawBox(boxes, node, { x, y, width, height }, above) {
  const depth = above ? above.depth + 1 : 0;
  const box = element("div", { className: "box", tabIndex: above ? -1 : 0, role: "treeitem", ariaLevel: depth + 1 });
  Object.assign(box, { node, above, depth, inside: [], ariaLabel: `${node.label}, ${factsOf(node)}` });
  box.dataset.kind = node.kind;
  box.style.cssText = `left:${x}px; top:${y}px; width:${width}px; height:${height}px; --depth:${depth}`;
  box.onmouseenter = box.onfocus = () => describe(node);
  box.onclick = () => enter(node);
  above?.inside.push(box);
  boxes.append(box);

  const lines = writeHeading(box, node, width, height), heading = Math.max(lines, 1) * HEADING;
  const inner = { x: x + MARGIN, y: y + heading, width: width - 2 * MARGIN, height: height - heading - MARGIN };
  if (inner.width < 40 || inner.height < 24) return;
  if (!(node.children || node.views) || depth === DEEPEST || (node.kind === "tensor" && depth > 0)) {
    const isObject = !node.isPart || node.kind === "tensor";
    if (isObject && lines) box.append(element("p", { style: `top:${heading - 4}px` }, node.description));
    return;
  }
  if (width > (node.label.length + 24) * LETTER) box.append(element("span", { className: "note" }, node.description));
  const pixelsPerByte = inner.width * inner.height / node.retained, children = contents(node, pixelsPerByte);
  squarify(children.map(child => child.retained * pixelsPerByte), inner)
    .forEach((rectangle, index) => drawBox(boxes, children[index], rectangle, box));
}

function drawTrail() {
  const trail = [];
  for (let node = view.focus; node; node = node.parent) trail.push(node);
  const steps = [...new Set([...trail.slice(0, LONGEST_TRAIL), nodes[0]])].reverse()
    .map(node => element("button", { onclick: () => zoom(node) }, node.label));
  if (steps.length < trail.length) steps.splice(1, 0, element("span", {}, "\u2026"));
  byId("trail").replaceChildren(...steps);
}

// The keyboard stays in the map: on the box that it was on, if that is still inside.
function drawMap() {
  const map = byId("map"), boxes = new DocumentFragment(), active = document.activeElement;
  const hadKeyboard = map.contains(active) || byId("trail").contains(active);
  drawBox(boxes, view.focus, { x: 0, y: 0, width: map.clientWidth, height: map.clientHeight });
  map.replaceChildren(boxes);
  drawTrail();
  describe(view.focus);
  if (hadKeyboard) moveTo([...map.children].find(box => box.node === active.node) ?? map.firstChild);
}

function moveTo(box) {
  if (!box) return;
  byId("map").querySelector("[tabindex='0']").tabIndex = -1;
  box.tabIndex = 0;
  box.focus({ preventScroll: true });
}

const zoom = focus => change({ focus });

function enter(node) {
  if (node.kind !== "folded") return zoom(node.isPart ? node.parent : node);
  byId("search").value = "";
  change({ search: "", scope: node.parent, below: node.below });
  byId("scope").focus({ preventScroll: true });
  byId("search").scrollIntoView({ block: "center" });
}

function pressKey(event) {
  const box = event.target, siblings = box.above?.inside ?? [box], place = siblings.indexOf(box);
  const action = {
    ArrowRight: () => moveTo(box.above ? siblings[place + 1] : box.inside[0]),
    ArrowLeft: () => moveTo(siblings[place - 1] ?? box.above),
    ArrowDown: () => moveTo(box.inside[0]),
    ArrowUp: () => moveTo(box.above),
    Home: () => moveTo(siblings[0]),
    End: () => moveTo(siblings.at(-1)),
    Enter: () => enter(box.node),
    " ": () => enter(box.node),
  }[event.key];
  if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
}

function startMap() {
  const kinds = [...new Set(nodes.map(node => node.kind))].sort();
  for (const kind of kinds) byId("legend").appendChild(element("li", {}, kind)).dataset.kind = kind;
  byId("map").onmouseleave = () => describe(view.focus);
  byId("map").onkeydown = pressKey;
  document.onkeydown = event => {
    if (event.key === "Escape" && event.target !== byId("search") && view.focus.parent) zoom(view.focus.parent);
  };
  window.onresize = drawMap;
}

]==]
