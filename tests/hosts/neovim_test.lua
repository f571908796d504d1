local t = require "harness"

-- Runs source in a headless editor that reads and writes none of the user's files, and returns what it wrote.
local function in_neovim(source, environment)
  if select(2, t.shell "command -v nvim") ~= 0 then t.skip "Neovim is not installed" end
  local home = t.quote(t.temporary_path())
  local output, code = t.shell(("%s XDG_CACHE_HOME=%s XDG_DATA_HOME=%s XDG_STATE_HOME=%s %s -c %s -c qall! </dev/null")
    :format(environment or "", home, home, home, "timeout 120 nvim --headless -u NONE -i NONE -n",
      t.quote("luafile " .. t.temporary_file(source, ".lua"))))
  t.equal(code, 0, output .. "exit code")
  return output
end

t.test("the_plugin_hands_work_to_the_pool_and_returns_before_it_is_done", function()
  t.equal(in_neovim [[
    dofile "examples/neovim.lua"
    local shown
    vim.notify = function(text) shown = text end
    vim.api.nvim_buf_set_lines(0, 0, -1, false, vim.fn["repeat"]({ "The cat and the dog and the bird" }, 20000))
    vim.cmd "CommonWords"
    io.write(tostring(shown), "\n")
    vim.wait(60000, function() return shown end)
    io.write(shown)]], "nil\nthe (60000), and (40000), bird (20000)")
end)

t.test("the_editors_loop_runs_while_a_job_does", function()
  t.equal(in_neovim [[
    local jobs = require "jobs"
    local gate = jobs.gate()
    local future = require "holdall".pool { workers = 1 }:submit(function() return jobs.wait_for(gate) or "opened" end)
    vim.defer_fn(function() jobs.open(gate) end, 50)
    vim.wait(60000, function() return future:ready() end)
    io.write(future:wait(0))]], "opened")
end)

t.test("a_job_that_reaches_for_the_editor_gets_an_error_that_names_it", function()
  for _, source in ipairs {
    "return function() return vim.api.nvim_get_current_line() end",
    "local editor = vim return function() return editor.api.nvim_get_current_line() end",
    "local api = vim.api return function() return api.nvim_get_current_line() end",
    "local fn = vim.fn return function() return fn.getline(1) end",
    "local get = vim.api.nvim_get_current_line return function() return get() end",
    "local getline = vim.fn.getline return function() return getline(1) end",
    "local options = vim.o return function() return options.tabstop end",
    "local command = vim.cmd return function() return command 'echo' end",
  } do
    local output = in_neovim(([[
      local pool, job = require "holdall".pool { workers = 1, max_bytes = 2000 }, loadstring(%q)()
      io.write(select(2, pcall(function() return pool:submit(job):wait() end)))]]):format(source))
    local first_line = output:match "[^\n]*"
    assert((first_line:find "^holdall: missing:" or first_line:find "^holdall: unsendable:") and first_line:find "vim",
      source .. "\n" .. output)
  end
end)

t.test("workers_find_a_holdall_that_is_only_on_the_runtimepath", function()
  t.equal(in_neovim([[
    vim.opt.runtimepath:append(vim.fn.getcwd())
    io.write(require "holdall".pool { workers = 1 }:submit(math.abs, -1):wait())]], "LUA_PATH=';;'"), "1")
end)
