-- Each warning, and the ordinary code that must not raise it.
local harness = require "harness"
local holdall = require "holdall"
local test, equal, contains = harness.test, harness.equal, harness.contains

local function warnings_of(source, options)
  return holdall.audit(assert(loadstring(source, "@job.lua"))(), options).warnings
end

local function warning_of(kind, source, options)
  local warnings = warnings_of(source, options)
  equal(#warnings, 1, "the warnings for " .. source)
  equal(warnings[1].kind, kind)
  return warnings[1].path .. ": " .. warnings[1].message
end

local function check_quiet(prelude, sources)
  for _, source in ipairs(sources) do
    local warning = warnings_of(prelude .. source)[1]
    equal(warning and warning.message, nil, source)
  end
end

local CONFIG = "local cfg = { lr = 0.1, decay = 2, sizes = { 1 }, data = ('x'):rep(1e5) } "

test("a_large_table_captured_for_constant_fields_is_a_warning", function()
  contains(warning_of("captured_table", CONFIG .. "return function(x) return x * cfg.lr end"),
    "value -> upvalue cfg: only cfg.lr is read, but cfg.data (97.7 KiB) comes along")
  contains(warning_of("captured_table", CONFIG .. [[
    return { function() local own = 1 return function() return own, cfg.sizes[1] end end,
      function() return cfg.lr end }]]),
    "cfg.lr and cfg.sizes are read")
  contains(warning_of("captured_table", CONFIG .. "AUDIT_CFG = cfg return function() return AUDIT_CFG.lr end"),
    "value -> global AUDIT_CFG: only AUDIT_CFG.lr")
  contains(warning_of("captured_table", CONFIG .. "return function() return cfg.lr end", { strip = true }), "cfg.lr")
end)

test("a_large_table_that_is_needed_is_no_warning", function()
  check_quiet(CONFIG, {
    "return function() return cfg.data end",
    "return function(key) return cfg.lr, cfg[key] end",
    "return function() return cfg.lr, print(cfg) end",
    "return function() return cfg:lr() end",
    "return function() local c = cfg local lr = c.lr return lr, c end",
    "return function() cfg.lr = cfg.lr / 2 end",
    "return function() return cfg.lr, function() return cfg end end",
    "return { function() return cfg.lr end, function() return cfg.data end }",
    "return { cfg, function() return cfg.lr end }",
    "return { cfg.data, function() return cfg.lr end }",
    "cfg.sizes[2] = cfg.data return function() return cfg.sizes end",
    "setmetatable(cfg, { __index = function(t) return t.data end }) return function() return cfg.other end",
    "cfg.data = 1 return function() return cfg.lr end",
  })
end)

local IMAGES = "local images = require('holdall').tensor('float32', { 1000, 100 }) "

test("a_small_view_of_a_large_storage_is_a_warning", function()
  contains(warning_of("small_view", IMAGES .. "return { row = images[7] }"),
    "value.row: a view of 400 B keeps a storage of 390.6 KiB alive")
  contains(warning_of("small_view", IMAGES .. "return { images[1], images[2] }", { compact = false }),
    "2 views of 800 B keep", "all of it is written")
end)

test("views_that_use_their_storage_are_no_warning", function()
  check_quiet(IMAGES, {
    "return { images, images[7] }",
    "return images:narrow(1, 1, 500)",
    "return images[7]:clone()",
    "local rows = {} for i = 1, 1000 do rows[i] = images[i] end return rows",
  })
end)

package.preload["audited.settings"] = function()
  return assert(loadstring([[
    local Class = { new = function() end }
    return { rate = 2, sizes = { 1 }, Class = Class, none = setmetatable({}, {}), get = function() end }]],
    "@audited/settings.lua"))()
end
local SETTINGS = "local settings = require 'audited.settings' "

test("state_read_from_a_module_that_goes_by_name_is_a_warning", function()
  contains(warning_of("module_state", SETTINGS .. "return function() return settings.rate, settings.sizes[1] end"),
    "value: the function at job.lua:1 reads settings.rate and settings.sizes", "audited.settings", "holdall.by_value")
  contains(warning_of("module_state", SETTINGS .. "AUDIT_M = settings return function() return AUDIT_M.rate end"),
    "AUDIT_M.rate")
end)

test("the_code_of_a_module_and_the_standard_library_are_no_warning", function()
  check_quiet(SETTINGS, {
    "return function() return settings.get(), settings.Class.new(), settings.none end",
    "local math, io, ffi = math, io, require 'ffi' return function() return math.pi, io.stdout, ffi.os end",
    "local cjson = require 'cjson' return function() return cjson.null end",
  })
end)

test("globals_that_escape_the_scan_are_a_warning", function()
  for source, expected in pairs {
    ["return function(name) return _G[name] end"] = "_G[name]",
    ["return function(name) return rawget(_G, name) end"] = "_G[name]",
    ["local G = _G return function(name) return function() return G[name .. 's'] end end"] = "_G[name]",
    ["return function() return _G.RATE end"] = "_G.RATE",
    ["return function() return getfenv().RATE end"] = "getfenv",
    ["local getfenv = getfenv return function() return getfenv(1).RATE end"] = "getfenv",
    ["return setfenv(function() return k, RATE, math end, setmetatable({ k = 1 }, { __index = _G }))"] =
      "reads RATE through an environment that falls back on _G",
  } do
    contains(warning_of("hidden_globals", source), expected)
  end
end)

test("globals_that_the_scan_sees_or_need_not_see_are_no_warning", function()
  check_quiet("", {
    "return function(name, x) _G[name] = x _G.done = tostring(x) .. '!' _G[name .. 's'] = {} end",
    "return function() return _G.print, RATE end",
    "return setfenv(function() return math.floor(k) end, setmetatable({ k = 1 }, { __index = _G }))",
    "return setfenv(function() return RATE end, {})",
  })
end)
