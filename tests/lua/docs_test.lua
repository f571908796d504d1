-- The manual is true: its examples run and print what it says they print, and its links lead somewhere.
--   ```lua            a whole script, run as example.lua in a new process and a new folder
--   ```output         what the script before it prints
--   ```lua torch      a script that needs Torch7
--   ```lua fragment   not run

local harness = require "harness"
local test, quote = harness.test, harness.quote

-- Returns a page's fenced blocks, and its text without them.
local function parse(path)
  local blocks, prose, open, number = {}, {}, nil, 0
  for line in io.lines(path) do
    number = number + 1
    local indent, language = line:match "^( *)```(.-)%s*$"
    if open and language == "" then
      blocks[#blocks + 1], open = open, nil
    elseif open then
      open.text = open.text .. line:sub(open.indent + 1) .. "\n"
    elseif language then
      open = { language = language, indent = #indent, line = number, text = "" }
    else
      prose[#prose + 1] = line
    end
  end
  assert(not open, path .. " ends inside a fenced block")
  return blocks, table.concat(prose, "\n")
end

local root = harness.shell("pwd"):gsub("\n$", "")

local function absolute(search_path) return quote((search_path:gsub("%f[^;%z][^;/]", root .. "/%0"))) end

local function run_example(source)
  local folder = harness.temporary_path()
  harness.shell("mkdir " .. quote(folder))
  harness.write_file(folder .. "/example.lua", source)
  return harness.shell(("cd %s && LUA_PATH=%s LUA_CPATH=%s timeout 120 %s example.lua"):format(
    quote(folder), absolute(package.path), absolute(package.cpath), harness.luajit))
end

-- A function's bytes include its VM's name and bytecode. The manual shows the sizes that Debian 12's LuaJIT gives.
local function comparable(text)
  return jit.version == "LuaJIT 2.1.0-beta3" and text or (text:gsub("%d+ B if storages", "N B if storages"))
end

local function check_example(block, following)
  if block.language == "lua torch" then
    assert(loadstring(block.text))
    if select(2, run_example 'require "torch"') ~= 0 then harness.skip "Torch7 is not installed" end
  else
    harness.equal(block.language, "lua", "the fence")
  end
  if block.text:find "coroutine%.yield" then harness.skip_unless_tuned "coroutines need the tuned path" end
  local output, code = run_example(block.text)
  assert(code == 0, output)
  if following and following.language == "output" and comparable(output) ~= comparable(following.text) then
    error(("it prints:\n%s\nbut the page says:\n%s"):format(output, following.text), 0)
  end
end

local function has_heading(path, anchor)
  local _, prose = parse(path)
  for title in ("\n" .. prose):gmatch "\n#+ +([^\n]+)" do
    if title:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then return true end
  end
  return false
end

local function resolves(page, link)
  local file, anchor = link:match "^([^#]*)#?(.*)"
  local path = file == "" and page or page:gsub("[^/]*$", "") .. file
  if select(2, harness.shell("test -e " .. quote(path))) ~= 0 then return false end
  return anchor == "" or has_heading(path, anchor)
end

local function check_links(page, prose)
  local broken = {}
  for link in prose:gsub("`[^`\n]*`", ""):gmatch "%]%(([^)%s]+)" do
    if not link:find "^%a+:" and not resolves(page, link) then broken[#broken + 1] = link end
  end
  harness.equal(table.concat(broken, ", "), "", "broken links")
end

for page in harness.shell("ls README.md docs/*.md 2>/dev/null"):gmatch "[^\n]+" do
  local blocks, prose = parse(page)
  test("links_resolve in " .. page, function() check_links(page, prose) end)
  for i, block in ipairs(blocks) do
    if block.language:find "^lua" and block.language ~= "lua fragment" then
      test(("the_example_works at %s:%d"):format(page, block.line), function() check_example(block, blocks[i + 1]) end)
    end
  end
end
