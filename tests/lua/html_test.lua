local cjson = require "cjson"
local harness = require "harness"
local holdall = require "holdall"
local test, equal, same, contains, quote = harness.test, harness.equal, harness.same, harness.contains, harness.quote

local PRELUDE = [[
  const all = selector => [...document.querySelectorAll(selector)];
  const texts = selector => all(selector).map(found => found.textContent);
  const box = label => all(".box").find(found => found.firstChild?.textContent === label);
  const area = found => found.offsetWidth * found.offsetHeight;
  const paths = () => texts("#objects tbody code");
  const search = words => { all("#search")[0].value = words; all("#search")[0].dispatchEvent(new Event("input")); };
  const press = key => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const travel = steps => new Promise(arrive => {
    addEventListener("popstate", arrive, { once: true });
    history.go(steps);
  });
]]

-- Opens the page in Chromium, and returns what the body of a JavaScript function returns there.
local function in_browser(page, body, fragment)
  local chromium, missing = harness.shell "command -v chromium || command -v chromium-browser"
  if missing ~= 0 then harness.skip "no chromium is on PATH" end
  local probe = ([[<script>{ %s (async () => { %s })().catch(String).then(result => {
    document.documentElement.textContent = "RESULT " + encodeURIComponent(JSON.stringify(result)); }); }</script>]])
  local path = harness.temporary_file(page .. probe:format(PRELUDE, body), ".html")
  local output = harness.shell(table.concat({
    "LD_PRELOAD= timeout 100", quote(chromium:match "[^\n]+"), harness.shell "id -u" == "0\n" and "--no-sandbox" or "",
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync",
    "--disable-component-update --window-size=1200,900", "--user-data-dir=" .. quote(harness.temporary_path()),
    "--virtual-time-budget=5000 --dump-dom", quote("file://" .. path .. (fragment or "")),
  }, " "))
  local result = assert(output:match "RESULT ([^<]*)</html>", output:sub(-2000))
  result = cjson.decode((result:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)))
  return assert(type(result) == "table" and result, result)
end

local function embedded_data(page) return cjson.decode(page:match '<script id="data"[^>]*>(.-)</script>') end

local function bytes(count) return holdall.tensor("uint8", { count }) end

test("the_map_is_to_scale_and_zooms_and_the_table_searches_and_sorts", function()
  local model = { encoder = { weight = bytes(200000), bias = bytes(100000) }, decoder = { weight = bytes(100000) } }
  model.notes = ("n"):rep(300)
  local seen = in_browser(holdall.audit(model):html(), [[
    const seen = { ratio: area(box("encoder")) / area(box("decoder")), first: paths()[0] };
    box("encoder").click();
    seen.zoomed = { trail: texts("#trail button"), decoder: !!box("decoder"), caption: texts("#caption-path")[0] };
    seen.filled = area(box("encoder")) / area(all("#map")[0]);
    press("Escape");
    seen.out = texts("#trail button");
    search("DECODER tensor");
    seen.found = paths();
    all("#objects tbody button")[0].click();
    seen.chosen = texts("#trail button");
    all("#trail button")[0].click();
    seen.back = !!box("encoder");
    search("no such thing");
    seen.none = paths().length;
    search("");
    all("[data-order=self]")[0].click();
    seen.heaviest = paths()[0];
    return seen;]])
  harness.at_most(math.abs(seen.ratio - 3), 0.05, "the error of the areas' ratio")
  same(seen.zoomed, { trail = { "value", "encoder" }, decoder = false, caption = "value.encoder" })
  same({ seen.first, seen.filled, seen.out, seen.back, seen.none }, { "value", 1, { "value" }, true, 0 })
  equal(seen.found[1], "value.decoder.weight")
  same(seen.chosen, { "value", "decoder", "weight" })
  contains(seen.heaviest, "value.encoder.weight")
end)

test("hostile_keys_and_strings_stay_text", function()
  local keys = {
    "</script><script>window.hit=1</script>", "<!--<script>", "<img src=x onerror=window.hit=1>", "{{data}}%1&lt;",
  }
  local value = { ["\255\0\27\226\128\168"] = {} }
  for _, key in ipairs(keys) do value[key] = { key:rep(20), newproxy() } end
  local page = holdall.audit(value):html()
  equal(page:find "[%z\27\255]", nil)
  local seen = in_browser(page, [[
    return { hit: window.hit ?? false, scripts: all("script").length, images: all("img").length,
             paths: paths().join("\n"), blockers: texts("#blockers code").join("\n"),
             boxes: texts(".box").join("\n") };]])
  same({ seen.hit, seen.scripts, seen.images }, { false, 3, 0 })
  for _, key in ipairs(keys) do
    contains(seen.paths, ('value["%s"]'):format(key))
    contains(seen.blockers, ('value["%s"][2]'):format(key))
    contains(seen.boxes, key)
  end
end)

test("a_million_objects_fold_and_the_small_branch_beside_them_stays", function()
  local rows = {}
  for index = 1, 1000000 do rows[index] = { index, index } end
  rows[765432].needle, rows[876543].flag = {}, true
  local report = holdall.audit { rows = rows, settings = { {} } }
  local page = report:html()
  harness.at_most(#page, 3e6, "the page's size")
  local seen = in_browser(page, [[
    const seen = { boxes: all(".box").length, folded: texts(".box[data-kind=folded]")[0], note: texts("#matches")[0] };
    seen.rows = paths().length;
    all("#more")[0].click();
    seen.more = paths().length;
    box("rows").click();
    all(".box[data-kind=folded]")[0].click();
    seen.listed = paths();
    seen.rare = ["needle", "flag"].flatMap(name => (search(name), paths()));
    search("settings");
    return { ...seen, found: paths() };]])
  harness.at_most(seen.boxes, 100, "the count of boxes")
  contains(seen.folded, "1,000,000 small objects")
  contains(seen.note, "folded")
  same(seen.rare, { "value.rows[765432].needle", "value.rows[876543].flag" })
  for _, path in ipairs(seen.listed) do assert(path:find "^value%.rows%[%d+%]$", path) end
  equal(#seen.listed, 50)
  same({ seen.rows, seen.more, seen.found }, { 50, 200, { "value.settings", "value.settings[1]" } })
end)

test("the_keyboard_works_the_map_and_the_history_keeps_the_zoom_and_the_search", function()
  local page = holdall.audit { encoder = { weight = bytes(200000) }, decoder = { weight = bytes(100000) } }:html()
  local state = 'const state = () => `${texts("#trail button")} ${all("#search")[0].value} ${paths().length}`;'
  local seen = in_browser(page, state .. [[
    all("#map [tabindex='0']")[0].focus();
    ["ArrowDown", "ArrowRight", "Enter"].forEach(press);
    ["d", "de", "dec"].forEach(search);
    const seen = { fragment: location.hash, states: [state()] };
    for (const steps of [-1, -1, 2]) { await travel(steps); seen.states.push(state()); }
    return seen;]])
  same(seen.states, { "value,decoder dec 3", "value,decoder  7", "value  7", "value,decoder dec 3" })
  same(in_browser(page, state .. "return [state()];", seen.fragment), { seen.states[1] })
end)

test("a_shared_storage_is_divided_among_its_views_and_labels_stay_legible_when_narrow", function()
  local flat = bytes(400000)
  local model = { bias = flat:narrow(1, 1, 100000), [("long_name_"):rep(9)] = flat:narrow(1, 100001, 300000) }
  local seen = in_browser(holdall.audit({ { { model, ("s"):rep(90000) } } }):html(), [[
    const luminance = colour => colour.match(/[\d.]+/g).slice(0, 3).map(part => ((part / 255 + 0.055) / 1.055) ** 2.4)
      .reduce((total, part, index) => total + part * [0.2126, 0.7152, 0.0722][index], 0.05);
    const contrast = text =>
      luminance(getComputedStyle(text.parentNode).backgroundColor) / luminance(getComputedStyle(text).color);
    const isCut = text => text.getBoundingClientRect().right > text.parentNode.getBoundingClientRect().right;
    document.body.style.width = "390px";
    onresize();
    all("[data-order=viewed]")[0].click();
    return { ratio: area(box("long_name_".repeat(9))) / area(box("bias")), viewed: texts("td.viewed").slice(0, 2),
             cut: all(".size").filter(isCut).length, sizes: texts(".size"),
             contrast: Math.min(...all(".box > *").map(text => Math.max(contrast(text), 1 / contrast(text)))) };]])
  harness.at_most(math.abs(seen.ratio - 3), 0.1, "the error of the areas' ratio")
  same({ seen.viewed, seen.cut }, { { "293.0 KiB", "97.7 KiB" }, 0 })
  contains(table.concat(seen.sizes, " "), "293.0 KiB")
  harness.at_most(4.5, seen.contrast, "the least contrast")
end)

test("no_two_objects_show_the_same_path", function()
  local value = {}
  for index = 1, 20 do
    local chain = {}
    for _ = 1, 30 do chain = { chain } end
    value[{ {} }], value[("k"):rep(300) .. index] = { {} }, { { { { { { { chain, { chain[1] } } } } } } } }
  end
  for _, report in ipairs { holdall.audit(value), holdall.snapshot(value) } do
    local paths = {}
    for _, node in ipairs(embedded_data(report:html()).nodes) do
      equal(paths[node.path], nil, node.path)
      paths[node.path] = true
    end
    assert(paths["value[<table>]#20[1]"])
  end
end)

test("the_page_names_its_file_and_its_budget", function()
  local file, page = harness.temporary_path "<b>.holdall", harness.temporary_path()
  holdall.save(file, bytes(5000))
  contains(holdall.audit_file(file):html():match "<title>.-</title>", "&lt;b&gt;.holdall")
  contains(holdall.audit(bytes(5000), { max_bytes = 1024 }):html(), "Budget</dt><dd>1.0 KiB <small>3.9 KiB over")
  harness.shell(("%s bin/holdall audit %s --max-bytes 1MiB --html %s"):format(harness.luajit, quote(file), quote(page)))
  contains(harness.read_file(page), "Budget</dt><dd>1.0 MiB <small>", " left; the file takes 5.")
end)

test("a_folded_field_of_a_local_variable_has_its_own_path", function()
  local rows = { { needle = 1 } }
  local found = {}
  for _, fields in ipairs(embedded_data(holdall.snapshot():html()).fields) do
    for i = 1, #fields.rows, 4 do found[fields.rows[i]:match "^%.needle" or i] = fields.path .. fields.rows[i] end
  end
  contains(found[".needle"], "local rows[" .. #rows .. "].needle in ")
end)

test("a_small_report_is_in_the_page_whole", function()
  local rows = {}
  for index = 1, 700 do rows[index] = { { index } } end
  local report = holdall.audit(rows)
  local retained = {}
  for _, node in ipairs(embedded_data(report:html()).nodes) do retained[node.path] = node.retained end
  for _, object in ipairs(report.objects) do equal(retained[object.path], object.retained, object.path) end
end)

test("a_deep_chain_and_a_value_without_objects_make_pages", function()
  local chain = {}
  for _ = 1, 300000 do chain = { chain } end
  equal(#embedded_data(holdall.audit(chain):html()).nodes, 10000)
  equal(embedded_data(holdall.audit(5):html()).nodes, nil)
end)

test("blockers_warnings_globals_and_names_are_listed_without_a_script", function()
  local config = { rate = 0.1, data = bytes(4e6) }
  local proxy = newproxy()
  _G.scale = 2
  local page = holdall.audit(function() return config.rate * scale, proxy, cjson end):html() -- luacheck: ignore 113
  _G.scale = nil
  contains(page:match '<section id="blockers".-</section>', "upvalue proxy", "userdata")
  contains(page:match '<section id="warnings".-</section>', "upvalue config")
  contains(page:match '<section id="globals".-</section>', "<code>scale</code></td><td>read; its value travels")
  contains(page:match '<section id="by_name".-</section>', "cjson")
end)

test("the_page_refers_to_nothing_outside_itself", function()
  local page = contains(holdall.audit({}):html(), "default-src 'none'")
  for _, pattern in ipairs { "https?:", "%ssrc=", "href=", "url%(", "@import", "{{" } do
    equal(page:find(pattern), nil, pattern)
  end
end)
