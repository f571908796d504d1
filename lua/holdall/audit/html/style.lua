-- The page's style sheet.

return [==[
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --panel: #fff; --ink: #1b2230; --faint: #5b6577; --line: #dfe3ea;
  --accent: #2458c5; --bad: #bb2d2d; --doubtful: #96600a;
  --saturation: 62%; --lightness: 91%; --step: -4.5%;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12151b; --panel: #1b2029; --ink: #e6eaf1; --faint: #9ca7b9; --line: #303847;
    --accent: #8ab1ff; --bad: #ff8f8f; --doubtful: #efbd67;
    --saturation: 38%; --lightness: 20%; --step: 3%;
  }
}

* { box-sizing: border-box; }
body {
  max-width: 1280px; margin: 0 auto; padding: 24px;
  background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif;
}
code { font: 12.5px/1.5 var(--mono); overflow-wrap: anywhere; }
button { padding: 0; border: 0; background: none; color: inherit; font: inherit; text-align: inherit; cursor: pointer; }
h1 { margin: 0 0 14px; font-size: 22px; }
h1 span, small { color: var(--faint); font-weight: 400; }
h2 { margin: 0 0 10px; font-size: 15px; }
small { margin-left: 8px; font-size: 13px; }

section, dl > div { padding: 14px 16px; border: 1px solid var(--line); border-radius: 8px; background: var(--panel); }
section { margin-top: 12px; }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px; margin: 0; }
dt { color: var(--faint); }
dd { margin: 0; font-size: 24px; font-weight: 600; }
.bad dd, #blockers h2 { color: var(--bad); }
.doubtful dd, #warnings h2 { color: var(--doubtful); }
#advice h2 { color: var(--accent); }
#advice ul { margin: 0; padding-left: 18px; }

table { width: 100%; border-collapse: collapse; }
td, th { padding: 5px 16px 5px 0; text-align: left; vertical-align: top; }
td { border-top: 1px solid var(--line); overflow-wrap: anywhere; }
th { color: var(--faint); font-weight: 500; }
.list > div { max-height: 260px; overflow-y: auto; }
.list td:first-child { width: 38%; }
.figure { width: 1%; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.share { background: linear-gradient(to left, var(--line) var(--share), transparent 0) content-box; }
[aria-sort] { color: var(--ink); }
[aria-sort] button::after { content: " \2193"; }
#objects td:last-child { color: var(--faint); }
#objects td button:hover, #trail button, #more { color: var(--accent); }
#more { margin-top: 8px; }
#search {
  width: 100%; margin-bottom: 6px; padding: 8px 10px; border: 1px solid var(--line); border-radius: 6px;
  background: var(--page); color: inherit; font: inherit;
}

#trail { margin-bottom: 8px; font: 12.5px/1.6 var(--mono); overflow-wrap: anywhere; }
#trail > * + *::before { content: "\203a"; margin: 0 8px; color: var(--faint); }
#trail > :last-child { color: var(--ink); font-weight: 600; }
#map { position: relative; height: clamp(320px, 52vh, 640px); }
.box {
  position: absolute; overflow: hidden; border-radius: 3px; cursor: pointer;
  background: hsl(var(--hue) var(--saturation) calc(var(--lightness) + var(--depth) * var(--step)));
  box-shadow: inset 0 0 0 1px var(--panel);
  font: 12px/22px var(--mono); text-indent: 6px; text-overflow: ellipsis; white-space: nowrap;
}
.box:hover { box-shadow: inset 0 0 0 2px var(--accent); }
.box span { margin-left: 8px; opacity: .72; }
.box p { margin: -4px 0 0; overflow: hidden; opacity: .72; text-overflow: ellipsis; }
#caption { display: flex; gap: 24px; justify-content: space-between; min-height: 52px; padding-top: 10px; }
#caption p { margin: 0; }
#caption-facts, #legend { color: var(--faint); }
#legend { display: flex; flex-wrap: wrap; gap: 0 14px; align-content: start; margin: 0; padding: 0; list-style: none; }
#legend li::before {
  content: ""; display: inline-block; width: 11px; height: 11px; margin-right: 5px; border-radius: 3px;
  background: hsl(var(--hue) var(--saturation) calc(var(--lightness) + 3 * var(--step)));
}
[data-kind] { --hue: 300; }
[data-kind="table"] { --hue: 215; }
[data-kind="function"] { --hue: 262; }
[data-kind="tensor"] { --hue: 38; }
[data-kind="storage"] { --hue: 22; }
[data-kind="string"] { --hue: 145; }
[data-kind="cdata"] { --hue: 182; }
[data-kind="blocker"] { --hue: 355; }
[data-kind="folded"] { --hue: 0; --saturation: 0%; }

@media (max-width: 700px) {
  body { padding: 12px; }
  #caption { flex-direction: column; gap: 4px; }
  #objects :is(td, th):is(:nth-child(2), :nth-child(3)) { display: none; }
}
]==]
