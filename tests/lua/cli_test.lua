local cjson = require "cjson"
local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local test, equal, same, contains, quote = harness.test, harness.equal, harness.same, harness.contains, harness.quote

-- A copy outside the checkout takes the library from the search path, which names the build under test.
local COMMAND = harness.luajit .. " " .. quote(harness.temporary_file(harness.read_file "bin/holdall"))

local function command_line(...)
  local words = { COMMAND }
  for _, word in ipairs { ... } do words[#words + 1] = quote(word) end
  return table.concat(words, " ")
end

-- Checks the exit status, and returns stdout and stderr.
local function run(status, ...)
  local complaints = harness.temporary_path()
  local output, code = harness.shell(command_line(...) .. " 2>" .. quote(complaints))
  complaints = harness.read_file(complaints)
  equal(code, status, "the status after\n" .. output .. complaints)
  equal(complaints:find "traceback", nil, complaints)
  equal((output .. complaints):find "[%z\1-\9\11-\31]", nil, "a control character")
  return output, complaints
end

local function complaint(status, ...)
  local output, complaints = run(status, ...)
  equal(output, "", "stdout")
  return complaints
end

local function saved(value, extension, options)
  local path = harness.temporary_path(extension or ".holdall")
  holdall.save(path, value, options)
  return path
end

local function script(source) return harness.temporary_file(source, ".lua") end
local function floats(...) return holdall.totensor({ ... }, "float32") end
local function class(name, fields) return setmetatable(fields, { __typename = name }) end
local function exists(path) return select(2, harness.shell("test -e " .. quote(path))) == 0 end

local function model(buffer)
  return class("nn.Sequential", { train = true, modules = {
    class("nn.Linear", { weight = holdall.totensor { { 1, 2 }, { 3, 4 } }, bias = floats(5, 6) }),
    class("nn.ReLU", { output = holdall.tensor("float32", { buffer }) }),
  } })
end

local function convert(value, extension)
  local output = harness.temporary_path(extension or ".safetensors")
  local said = run(0, "convert", type(value) == "string" and value or saved(value), output)
  return said, holdall.load(output)
end

local function as_tables(tensors)
  for name, tensor in pairs(tensors) do tensors[name] = tensor:totable() end
  return tensors
end

test("help_and_version_succeed", function()
  contains(run(0, "--help"), "audit", "diff", "show", "verify", "convert", "Exit status")
  contains(run(0, "audit", "--help"), "--run <script>", "--max-bytes <size>")
  equal(run(0, "--version"), "holdall " .. holdall.version .. "\n")
end)

test("it_finds_its_library_from_the_checkout_through_a_link", function()
  if not exists "build/holdall/core.so" or harness.sanitized then harness.skip "the default build is not under test" end
  local link = harness.temporary_path()
  local argparse_alone = package.searchpath("argparse", package.path):gsub("argparse%.lua$", "?.lua")
  local line = ('ln -s "$PWD/bin/holdall" %s && cd / && LUA_PATH=%s LUA_CPATH= %s %s --version'):format(
    quote(link), quote(argparse_alone), harness.luajit, quote(link))
  equal(harness.shell(line), "holdall " .. holdall.version .. "\n")
end)

test("the_page_never_replaces_the_audited_file_under_another_spelling", function()
  local path, link = saved { 7 }, harness.temporary_path()
  harness.shell("ln -s " .. quote(path) .. " " .. quote(link))
  contains(complaint(2, "audit", path, "--html", (path:gsub("/([^/]*)$", "/./%1"))), "would overwrite")
  contains(complaint(2, "audit", link, "--html", path), "would overwrite")
  same(holdall.load(path), { 7 })
end)

test("wrong_arguments_give_the_usage_and_status_2", function()
  contains(complaint(2), "Usage: holdall", "a command is required")
  contains(complaint(2, "audti"), "Did you mean 'audit'")
  contains(complaint(2, "audit"), "Usage: holdall audit", "either a file or --run")
  contains(complaint(2, "audit", "a", "--run", "b"), "either a file or --run")
  contains(complaint(2, "audit", "a", "--top", "0"), "'0' is no count")
  contains(complaint(2, "audit", "a", "--max-bytes", "ten\27"), "'ten\\x1b' is no size")
  contains(complaint(2, "audit", "a", "--html", "a"), "would overwrite")
  contains(complaint(2, "convert", "a", "b.PT"), "writes no .pt files")
  contains(complaint(2, "diff", "a"), "missing argument 'after'")
end)

test("sizes_are_read_as_people_write_them_and_never_guessed", function()
  local size = require("holdall.cli.arguments").size
  for text, bytes in pairs {
    ["0"] = 0, ["512"] = 512, ["512B"] = 512, ["512 bytes"] = 512, ["10M"] = 10 * 2 ^ 20, ["10m"] = 10 * 2 ^ 20,
    [" 10 MiB "] = 10 * 2 ^ 20, ["10Mi"] = 10 * 2 ^ 20, ["10MB"] = 1e7, ["4.1MB"] = 41e5, ["1.5g"] = 1.5 * 2 ^ 30,
    [".5k"] = 512, ["2kB"] = 2000, ["1T"] = 2 ^ 40, ["1e6"] = 1e6,
  } do
    equal(size(text), bytes, text)
  end
  for _, text in ipairs { "", "M", "-1", "1,5M", "1.000", "1.2.3", "10X", "10iB", "0x10", "nan", "10 M B", "1e999" } do
    equal(size(text), nil, text)
  end
end)

test("a_file_that_cannot_be_read_gives_one_line_and_status_1", function()
  local missing, empty = harness.temporary_path(), harness.temporary_file ""
  local text = harness.temporary_file "plain words\n"
  for _, command in ipairs { "audit", "show", "verify" } do
    for path, word in pairs { [missing] = "No such file", [empty] = "empty", [text] = "text", ["."] = "holdall: io" } do
      assert(contains(complaint(1, command, path), word):find "^holdall: [^\n]*\n$")
    end
  end
  contains(complaint(1, "convert", saved {}, missing .. "/x"), "holdall: io")
  contains(complaint(1, "audit", saved {}, "--html", missing .. "/x"), "holdall: io")
end)

test("audit_names_the_buffer_that_makes_a_checkpoint_huge", function()
  contains(run(0, "audit", saved(model(1e6), ".t7")), "3.8 MiB", "output", "float32[1000000]")
end)

test("audit_show_and_verify_work_on_every_format", function()
  local value = { weight = floats(1.5, 2, 3) }
  local paths = { saved(value), saved(value, ".t7"), saved(value, ".safetensors"), saved(value.weight, ".npy") }
  for _, path in ipairs { harness.temporary_file(holdall.encode(value)), unpack(paths) } do
    contains(run(0, "audit", path), "tensor float32[3]")
    contains(run(0, "show", path), "tensor float32[3] { 1.5, 2, 3 }")
    contains(run(0, "verify", path), ": ok (")
  end
end)

test("json_is_alone_on_stdout_even_if_the_script_prints", function()
  local page = harness.temporary_path ".html"
  local output, printed = run(0, "audit", "--json", "--html", page, "--run", script "print 'loading' return { 1, 2 }")
  equal(cjson.decode(output).bytes, #holdall.encode { 1, 2 })
  equal(printed, "loading\n")
  contains(harness.read_file(page), "<!DOCTYPE html>")
end)

test("a_faulty_script_is_reported_without_a_traceback", function()
  contains(complaint(1, "audit", "--run", script "\nerror 'no data'"), ".lua:2: no data")
  contains(complaint(1, "audit", "--run", script "return {"), "near '<eof>'")
  contains(complaint(1, "audit", "--run", script "local x = 1"), "returned nothing")
  contains(complaint(1, "audit", "--max-bytes", "1", "--run", script "os.exit(0)"), "called os.exit")
  contains(complaint(1, "audit", script "return { 'a script' }"), "pass --run")
  contains(complaint(1, "audit", "--run", harness.temporary_path()), "cannot open")
end)

test("top_sets_how_many_rows_are_shown", function()
  local path = script "local t = {} for i = 1, 26 do t[string.char(96 + i)] = ('x'):rep(1000 + i) end return t"
  assert(#run(0, "audit", "--run", path, "--top", "3") < #run(0, "audit", "--run", path, "--top", "10"))
end)

test("a_budget_fails_from_one_byte_over", function()
  local path = saved { floats(1, 2, 3) }
  local size = #harness.read_file(path)
  run(0, "audit", path, "--max-bytes", tostring(size))
  local report, reason = run(1, "audit", path, "--max-bytes", tostring(size - 1))
  contains(report, "tensor")
  contains(reason, "too_large", "1 B over the budget")
  run(1, "audit", "--max-bytes=1K", "--run", script "return ('x'):rep(2000)")
end)

test("no_command_runs_code_from_a_file", function()
  local marker = harness.temporary_path()
  package.loaded.planted = { run = function() end }
  local path = saved { module = package.loaded.planted, step = function() return 1 end, weight = floats(1) }
  package.loaded.planted = nil
  local planted = harness.temporary_path "_"
  harness.write_file(planted .. "planted.lua", ("io.open(%q, 'w'):close() return { run = print }"):format(marker))
  local function attempt(...)
    return harness.shell("LUA_PATH=" .. quote(planted .. "?.lua;" .. package.path) .. " " .. command_line(...))
  end
  for _, command in ipairs { "audit", "verify" } do equal(select(2, attempt(command, path)), 0) end
  equal(select(2, attempt("diff", path, path)), 0)
  contains(attempt("show", path), "value.step: function", "--trusted")
  contains(attempt("convert", path, marker .. ".safetensors"), "untrusted", "--trusted")
  equal(exists(marker), false)
  contains(attempt("show", "--trusted", path), "step = <function>")
  equal(exists(marker), true)
end)

test("a_command_without_the_option_trusted_says_which_have_it", function()
  local path = harness.temporary_path()
  local records = holdall.records(path, "w")
  records:add(function() end)
  records:close()
  contains(harness.shell(command_line("audit", path)), "untrusted", "for show and convert, --trusted")
end)

test("diff_shows_what_grew_between_files_or_scripts", function()
  contains(run(0, "diff", saved(model(10), ".t7"), saved(model(1e6), ".t7")), "+3.8 MiB  value.modules[2].output")
  contains(run(0, "diff", "--run", script "return {}", script "return { log = ('x'):rep(99) }"), "value.log  (new")
end)

test("show_prints_a_value_within_limits", function()
  local value = { 0.1, "two\27", [5] = -5LL, ["a b"] = { { { 1 } } }, list = { 1, 2, 3, 4, 5, 6, 7, 8 } }
  value.cycle, value[{}] = { back = value }, true
  equal(run(0, "show", saved(value), "--depth", "3", "--items", "7"), [[
{
  0.1,
  "two\x1b",
  [5] = -5LL,
  ["a b"] = { { { ... 1 item } } },
  cycle = { back = <same as value> },
  list = { 1, 2, 3, 4, 5, 6, 7, ... 1 more },
  [{}] = true
}
]])
  contains(run(0, "show", saved(model(9), ".t7")), "nn.ReLU { output = tensor float32[9] { 0, 0, 0, 0, 0, 0, ... } }")
  contains(run(0, "show", saved({}, ".safetensors", { metadata = { by = "me" } })), 'metadata: { by = "me" }')
end)

test("verify_finds_one_wrong_byte_in_a_storage", function()
  local path = saved(holdall.tensor("uint8", { 4096 }):fill(7))
  contains(run(0, "verify", path), "every checksum matches")
  harness.write_file(path, (harness.read_file(path):gsub(("\7"):rep(64), ("\7"):rep(63) .. "\8", 1)))
  contains(complaint(1, "verify", path), "holdall: corrupt")
  contains(complaint(1, "convert", path, harness.temporary_path ".npy"), "holdall: corrupt")
  contains(run(0, "verify", saved(floats(1), ".npy")), "no checksum")
end)

test("convert_names_a_models_tensors_by_path_and_says_what_it_left_out", function()
  local said, tensors = convert(saved(model(1), ".t7"))
  same(as_tables(tensors), {
    ["modules.1.weight"] = { { 1, 2 }, { 3, 4 } }, ["modules.1.bias"] = { 5, 6 }, ["modules.2.output"] = { 0 },
  })
  contains(said, "3 tensors, 44 B", "Left out:", "1 boolean: train", "3 class names: value, modules.1, modules.2")
end)

test("convert_never_merges_two_names", function()
  local said, tensors = convert {
    ["a.b"] = floats(1), a = { b = floats(2) }, ["a.b#2"] = floats(3), floats(4), ["1"] = floats(5),
    __metadata__ = floats(6), ["\255"] = floats(7),
  }
  same(as_tables(tensors), {
    ["a.b"] = { 1 }, ["a.b#3"] = { 2 }, ["a.b#2"] = { 3 }, ["1"] = { 4 }, ["1#2"] = { 5 }, ["__metadata__#2"] = { 6 },
    ["\\xff"] = { 7 },
  })
  contains(said, "its name was taken: a.b#3", "1#2", "__metadata__#2")
end)

test("convert_drops_no_tensor_wherever_it_is", function()
  local tied, captured = floats(1), floats(5)
  local value = { encoder = { tied }, decoder = { tied }, keyed = { [floats(2)] = 0 }, raw = floats(3):storage() }
  value.heir, value.cycle, value.step = setmetatable({}, { floats(4) }), value, function() return captured end
  local output = harness.temporary_path ".safetensors"
  local said = run(0, "convert", "--trusted", saved(value), output)
  same(as_tables(holdall.load(output)), {
    ["decoder.1"] = { 1 }, ["encoder.1"] = { 1 }, ["keyed.<key>"] = { 2 }, raw = { 3 }, ["heir.<metatable>.1"] = { 4 },
    ["step.captured"] = { 5 },
  })
  contains(said, "second name, 1 tensor: encoder.1", "1 repeated table: cycle", "1 function: step")
end)

test("convert_goes_between_all_formats_and_keeps_or_mentions_metadata", function()
  local path = saved({ weight = floats(1, 2) }, ".safetensors", { metadata = { by = "me" } })
  same(select(3, convert(path)), { by = "me" })
  for _, extension in ipairs { ".t7", ".holdall" } do
    local said, value = convert(path, extension)
    same(as_tables(value), { weight = { 1, 2 } })
    contains(said, "Left out:\n  the input's metadata")
  end
  same(select(2, convert(path, ".npy")):totable(), { 1, 2 })
  same(as_tables((select(2, convert(saved(floats(3), ".npy"))))), { value = { 3 } })
end)

test("convert_keeps_the_tensors_of_a_function_that_it_must_not_load", function()
  local function integers(...) return ffi.string(ffi.new("int32_t[3]", { ... }), 4 * select("#", ...)) end
  local function text(bytes) return integers(2, #bytes) .. bytes end
  -- A .t7 function whose upvalues are { { name = "cache", value = tensor } }.
  local tensor = harness.read_file(saved(floats(7), ".t7"))
  local one = integers(1) .. ffi.string(ffi.new("double[1]", 1), 8)
  local path = harness.temporary_file(integers(8, 10, 4) .. "dump" .. integers(3, 11, 1) .. one .. integers(3, 12, 2)
    .. text "name" .. text "cache" .. text "value" .. tensor)
  same(as_tables((select(2, convert(path)))), { cache = { 7 } })
  contains(run(0, "convert", path, harness.temporary_path()), "1 function could not be loaded")
end)

test("convert_writes_nothing_if_a_tensor_would_be_lost", function()
  local output = harness.temporary_path()
  contains(complaint(1, "convert", saved { floats(1), floats(2) }, output .. ".npy"), "2 tensors (1, 2)")
  contains(complaint(1, "convert", saved { 1 }, output .. ".safetensors"), "no tensor")
  contains(complaint(1, "convert", saved { holdall.tensor("complex128", { 1 }) }, output .. ".safetensors"),
    "complex128")
  equal(exists(output .. ".npy") or exists(output .. ".safetensors"), false)
end)

test("a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not", function()
  local rows = {}
  for index = 1, 50000 do rows[index] = "row " .. index end
  local show = command_line("show", saved(rows), "--items", "50000")
  equal(harness.shell(show .. " | head -n 1"), "{\n")
  equal(harness.shell("trap '' PIPE; " .. show .. " | head -n 1"), "{\n")
  same({ harness.shell(show .. " >/dev/full") },
    { "holdall: io: cannot write the output: No space left on device\n", 1 })
end)

test("convert_exports_only_the_weights_that_are_asked_for", function()
  local layer = { weight = holdall.totensor { 0.5 }, steps = holdall.totensor({ 70001 }, "int64") }
  local path = saved { model = { fc = layer }, optimizer = { moment = holdall.totensor { 1 } } }
  local output = path .. ".npz"
  contains(run(0, "convert", path, output, "--only", "model", "--dtype", "float16"), "1 tensor: optimizer.moment")
  local back = holdall.load(output)
  same({ back["model.fc.weight"]:dtype(), back["model.fc.weight"]:get(1), back["model.fc.steps"]:get(1) },
    { "float16", 0.5, 70001 })
  contains(run(0, "convert", path, output, "--only", "*.w*t", "--only", "*moment"), "1 tensor: model.fc.steps")
  contains(complaint(1, "convert", path, output, "--only", "mod"), "matches no tensor")
  contains(complaint(2, "convert", path, output, "--dtype", "int8"), "no floating-point type")
end)

test("the_commands_work_on_records", function()
  local path = harness.temporary_file(harness.read_file "tests/golden/v1.records" .. "torn")
  equal(run(0, "show", path, "--items", "2"), '1: "record 1"\n2: "record 2"\n... 70 records in all\n')
  contains(run(0, "verify", path), "70 records, and a torn end of 4 B")
  contains(run(0, "audit", path), "70 items")
  contains(run(0, "convert", path, path .. ".npz"), "7 tensors")
end)

test("progress_shows_on_a_terminal_and_is_cleared", function()
  if select(2, harness.shell "command -v script") ~= 0 then harness.skip "no `script` is on PATH to be a terminal" end
  local path = saved(holdall.tensor("uint8", { 4e7 }))
  for work, words in pairs { Verifying = { "verify", path }, Writing = { "convert", path, path .. ".npy" } } do
    local line = "stty cols 200; " .. command_line(unpack(words))
    local output = harness.shell("TERM=xterm script -qec " .. quote(line) .. " /dev/null </dev/null")
    assert(output:find("\r" .. work .. " [^\r]*: %d+%% of 38.1 MiB.*\r\27%[K[^\r\27]+\r\n$"), output)
  end
end)

test("every_sample_file_is_handled_or_refused_in_one_line", function()
  local folder = os.getenv "HOLDALL_SAMPLE_FILES"
  if not folder then harness.skip "HOLDALL_SAMPLE_FILES names no folder" end
  local handled = 0
  for path in harness.shell("cd " .. quote(folder) .. ' && ls "$PWD"/t7/* "$PWD"/npy/* "$PWD"/safe*/*'):gmatch "%C+" do
    local status = pcall(holdall.load, path) and 0 or 1
    for _, command in ipairs { "audit", "show", "verify" } do run(status, command, path) end
    handled = handled + 1 - status
  end
  assert(handled > 0)
end)
