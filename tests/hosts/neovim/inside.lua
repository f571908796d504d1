-- The tests that run inside Neovim, where holdall and the plugin are only on 'runtimepath'.

vim.opt.runtimepath:append { vim.fn.getcwd(), "tests/hosts/neovim/plugin" }
print = function(text) io.stdout:write(text, "\n") end -- luacheck: ignore

local holdall = require "holdall"
local jobs = require "jobs"
local outline = require "outline"
local t = require "harness"

for _, workers in ipairs { "threads", "processes" } do
  local pool = holdall.pool { workers = 1, processes = workers == "processes", init = function() vim.split("", "") end }

  local function run(...) return pool:submit(...):wait() end

  local function test(name, body) t.test(name .. "_on_" .. workers, body) end

  test("a_plugins_function_runs_and_its_instances_come_back_with_their_class", function()
    local headings, level = run(outline.parse, "# One\ntext\n## Two ")
    t.same({ getmetatable(headings[2]) == outline.Heading, headings[2]:shout(), level }, { true, "TWO", 3 })
  end)

  test("a_job_requires_what_the_editor_has_not_loaded", function()
    t.equal(run(function() return require("outline.unloaded").answer end), 42)
    t.raises(function() run(function() return require "later" end) end, "module 'later' not found")
    vim.opt.runtimepath:append "tests/hosts/neovim/later"
    t.equal(run(function() return require("later").answer end), 43)
    vim.opt.runtimepath:remove "tests/hosts/neovim/later"
  end)

  test("the_pure_helpers_give_what_they_give_in_the_editor", function()
    local split, inspect, editor = vim.split, vim.inspect, vim
    local function job()
      local merged = vim.tbl_deep_extend("force", { a = { b = 1 } }, { a = { c = vim.NIL }, d = vim.empty_dict() })
      local is_list = vim.islist or vim.tbl_islist
      return { split("a,b", ","), inspect(merged), vim.inspect(vim.deepcopy(merged.d)), editor.tbl_keys { x = 1 },
        is_list {}, is_list(vim.empty_dict()), vim.tbl_flatten { 1, { 2 } }, vim.tbl_count(merged), vim.pesc "a.b",
        vim.deep_equal({ 1 }, { 1 }), vim.uri_from_fname "/a b", vim.no_such_field, vim.F.if_nil(nil, 1),
        vim.iter and vim.iter { 1, 2 }:rev():totable(), vim.fs and vim.fs.normalize "a//b",
        vim.list and vim.list.unique { 1, 1 }, vim.iter and tostring(vim.version.parse "1.2.3") }
    end
    t.same(run(job), job())
  end)

  test("a_job_learns_the_editors_version_and_system", function()
    local own = vim.version()
    local function job()
      local answers = { vim.version().minor, vim.fn.has "win32", vim.fn.has "unix", vim.fn.has "nvim" }
      for _, version in ipairs { "0", "1", "0.5", "0.100", "0.6.99", ("0.%d.%d"):format(own.minor, own.patch),
        ("0.%d.%d"):format(own.minor, own.patch + 1) } do
        answers[version] = vim.fn.has("nvim-" .. version)
      end
      return answers
    end
    t.same(run(job), job())
    t.raises(function() run(function() return vim.fn.has "clipboard" end) end, "holdall: missing: vim.fn.has")
  end)

  test("a_module_that_needs_the_editor_to_load_says_so_each_time", function()
    for _ = 1, 2 do
      t.raises(function() run(function() return require "outline.eager" end) end, "holdall: missing: vim.o.tabstop")
    end
  end)

  test("nil_and_empty_dictionaries_travel_both_ways", function()
    local value, is_same, made = run(function(given)
      return given, given[1] == vim.NIL, { vim.empty_dict(), {}, vim.NIL }
    end, vim.json.decode "[null, {}, []]")
    t.same({ vim.json.encode(value), is_same, vim.json.encode(made) }, { "[null,{},[]]", true, "[{},[],null]" })
  end)

  test("a_job_that_holds_a_part_of_the_editor_is_refused_with_its_path", function()
    for _, name in ipairs { "vim.api", "vim.fn", "vim.o", "vim.cmd", "vim.api.nvim_get_current_line", "vim.notify" } do
      local part = loadstring("return " .. name)()
      t.raises(function() run(function() return part end) end, "the editor's " .. name .. " at job -> upvalue part")
    end
  end)

  test("a_job_that_reaches_for_the_editor_gets_an_error_that_names_it", function()
    local getline = vim.fn.getline
    for name, job in pairs {
      ["vim.api.nvim_get_mode (tests/hosts/neovim/inside.lua:"] = function() vim.api.nvim_get_mode() end,
      ["vim.api.nvim_buf_get_lines (tests/hosts/neovim/plugin/lua/outline/init.lua:11)"] = outline.of_buffer,
      ["vim.fn.expand ("] = outline.file_name,
      ["vim.o.tabstop ("] = function() return vim.o.tabstop end,
      ["vim.g.answer ("] = function() vim.g.answer = 1 end,
      ["vim.cmd ("] = function() vim.cmd "echo" end,
      ["vim.lsp.buf ("] = function() return vim.lsp.buf end,
      ["vim.schedule ("] = function() vim.schedule(print) end,
      ["vim."] = function() return getline(1) end,
    } do
      t.raises(function() run(job) end, "holdall: missing: " .. name, "belongs to the editor")
    end
  end)

  test("a_job_may_be_submitted_from_a_callback_of_the_event_loop", function()
    local timer, future = vim.loop.new_timer(), nil
    timer:start(0, 0, function()
      future = pool:submit(outline.parse, "# One")
      timer:close()
    end)
    vim.wait(60000, function() return future end)
    t.equal(future:wait()[1].title, "One")
  end)

  test("a_job_may_make_a_pool_of_its_own", function()
    t.equal(run(function() return holdall.pool { workers = 1 }:submit(outline.parse, "# a"):wait()[1].title end), "a")
  end)

  _G[workers] = pool:submit(jobs.sleep, 100) -- the editor quits all the same
end

t.test("nil_and_empty_dictionaries_need_no_trust", function()
  t.equal(vim.json.encode(holdall.decode(holdall.encode { vim.NIL, vim.empty_dict() })), "[null,{}]")
end)

t.test("a_thread_of_the_editors_may_make_a_pool", function()
  local path = t.temporary_path()
  vim.loop.new_thread(function(folder, output)
    package.path = folder .. "/lua/?.lua;" .. package.path
    local file = assert(io.open(output, "w"))
    file:write(require("holdall").pool { workers = 1 }:submit(function() return vim.trim " a " end):wait())
    file:close()
  end, vim.fn.getcwd(), path):join()
  t.equal(t.read_file(path), "a")
end)

t.test("the_editors_api_goes_by_name_in_a_save", function()
  local api = vim.api
  local saved = holdall.encode(function() return api.nvim_get_current_buf(), vim.o.tabstop end)
  t.same({ holdall.decode(saved, { trusted = true })() }, { 1, 8 })
end)

t.test("the_editors_loop_runs_while_a_job_does", function()
  local gate = jobs.gate()
  local future = holdall.pool { workers = 1 }:submit(function() return jobs.wait_for(gate) or "opened" end)
  vim.defer_fn(function() jobs.open(gate) end, 50)
  vim.wait(60000, function() return future:ready() end)
  t.equal(future:wait(0), "opened")
end)

t.test("the_example_hands_work_to_the_pool_and_returns_before_it_is_done", function()
  dofile "examples/neovim.lua"
  local shown
  vim.notify = function(text) shown = text end
  vim.api.nvim_buf_set_lines(0, 0, -1, false, vim.fn["repeat"]({ "The cat and the dog and the bird" }, 20000))
  vim.cmd "CommonWords"
  t.equal(shown, nil)
  vim.wait(60000, function() return shown end)
  t.equal(shown, "the (60000), and (40000), bird (20000)")
end)

require("in_host").finish()
