-- The page's style sheet.

return [==[
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --panel: #fff; --ink: #1b2230; --faint: #535c6d; --on-box: #353d4c; --line: #dfe3ea;
  --accent: #2458c5; --bad: #bb2d2d; --doubtful: #96600a;
  --saturation: 62%; --lightness: 91%; --step: -3.8%;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12151b; --panel: #1b2029; --ink: #e6eaf1; --faint: #9ca7b9; --on-box: #e6eaf1; --line: #303847;
    --accent: #8ab1ff; --bad: #ff8f8f; --doubtful: #efbd67;
    --saturation: 38%; --lightness: 18%; --step: 2.4%;
  }
}

* { box-sizing: border-box; }
body {
  max-width: 1280px; margin: 0 auto; padding: 24px;
  background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif;
}
code { font: 12.5px/1.5 var(--mono); overflow-wrap: anywhere; }
button { padding: 0; border: 0; background: none; color: inherit; font: inherit; text-align: inherit; cursor: pointer; }
h1 { margin: 0 0 14px; font-size: 22px; overflow-wrap: anywhere; }
h1 span, small { color: var(--faint); font-weight: 400; }
h2 { margin: 0 0 10px; font-size: 15px; }
small { margin-left: 8px; font-size: 13px; }

section, dl > div { padding: 14px 16px; border: 1px solid var(--line); border-radius: 8px; background: var(--panel); }
section { margin-top: 12px; }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(175px, 1fr)); gap: 12px; margin: 0; }
dt { color: var(--faint); }
dd { margin: 0; font-size: 24px; font-weight: 600; }
dd small { display: block; margin: 0; }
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
#objects, #objects thead, #objects tbody { display: block; }
#objects tbody { content-visibility: auto; contain-intrinsic-size: auto 1600px; }
#objects tr { display: flex; }
#objects .figure { flex: 0 0 92px; }
#objects .share { flex-basis: 70px; }
#objects .path { flex: 3 1 0; min-width: 0; }
#objects .object { flex: 2 1 0; min-width: 0; color: var(--faint); }
#objects:not(.has-views) .viewed { display: none; }
.figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
td.share { background: linear-gradient(to left, var(--line) var(--share), transparent 0) content-box; }
[aria-sort] { color: var(--ink); }
[aria-sort] button::after { content: " \2193"; }
#objects td button:hover, #trail button, #more, #scope { color: var(--accent); }
#more, #scope { margin: 4px 0; overflow-wrap: anywhere; }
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
  display: flex; gap: 0 7px; align-items: start; font: 12px/22px var(--mono); white-space: nowrap;
}
.box.stacked { flex-direction: column; align-items: stretch; line-height: 20px; }
.box > * { overflow: hidden; text-overflow: ellipsis; }
.box > :first-child, .box.stacked > * { margin-left: 5px; }
.box > :last-child, .box .size { margin-right: 3px; }
.box b { font-weight: 600; }
.box.stacked b, .box .size { flex: none; }
.box .note { flex: 1 1 0; }
.box span, .box p { color: var(--on-box); }
.box p { position: absolute; left: 0; right: 0; margin: 0 3px 0 5px; }
.box:focus-visible { outline: none; box-shadow: inset 0 0 0 3px var(--ink); }
.box:hover { box-shadow: inset 0 0 0 2px var(--accent); }
#caption { display: flex; gap: 24px; justify-content: space-between; min-height: 52px; padding-top: 10px; }
#caption p { flex: 1 1 auto; margin: 0; }
#legend { flex: 0 10 auto; }
#caption-facts, #legend { color: var(--faint); }
#legend { display: flex; flex-wrap: wrap; gap: 0 14px; align-content: start; margin: 0; padding: 0; list-style: none; }
#legend li::before {
  content: ""; display: inline-block; width: 11px; height: 11px; margin-right: 5px; border-radius: 3px;
  background: hsl(var(--hue) var(--saturation) calc(var(--lightness) + 3 * var(--step)));
}
[data-kind] { --hue: 300; }
[data-kind="table"] { --hue: 215; }
[data-kind="function"] { --hue: 262; }
[data-kind="coroutine"], [data-kind="frame"] { --hue: 280; }
[data-kind="tensor"] { --hue: 38; }
[data-kind="storage"] { --hue: 22; }
[data-kind="string"] { --hue: 145; }
[data-kind="cdata"] { --hue: 182; }
[data-kind="buffer"] { --hue: 110; }
[data-kind="coroutine"] { --hue: 330; }
[data-kind="prototype"], [data-kind="trace"], [data-kind="vm"] { --hue: 70; }
[data-kind="roots"] { --hue: 215; --saturation: 20%; }
[data-kind="blocker"] { --hue: 355; }
[data-kind="folded"] { --hue: 0; --saturation: 0%; }

@media (max-width: 700px) {
  body { padding: 12px; }
  #caption { flex-direction: column; gap: 4px; }
  dl { grid-template-columns: 1fr 1fr; }
  dd { font-size: 20px; }
  #objects :is(.share, .self) { display: none; }
  #objects tr { flex-wrap: wrap; }
  #objects .figure { flex-basis: 88px; padding-right: 8px; }
  #objects .path { padding-right: 0; }
  #objects .object { flex: 1 0 100%; padding: 0 0 5px; border: 0; text-align: right; }
  #objects th.object { display: none; }
}
]==]
