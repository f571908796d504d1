-- Data that nobody generated for this purpose, from Debian's packages. What is not installed is skipped.

---@param path string
---@return string
local function read(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read "*a"
  file:close()
  return text
end

---@return string[] the source of Penlight's larger modules
local function sources()
  local list = {}
  for name in ("List Date lexer pretty stringx tablex seq data xml dir path utils array2d lapp"):gmatch "%S+" do
    list[#list + 1] = read(assert(package.searchpath("pl." .. name, package.path)))
  end
  return list
end

---The tokens of some source, nested by their brackets and blocks.
---@param source string
---@return table
local function syntax_tree(source)
  local opens = { ["("] = true, ["{"] = true, ["function"] = true, ["do"] = true, ["if"] = true }
  local closes, open = { [")"] = true, ["}"] = true, ["end"] = true }, { { tag = "chunk" } }
  for kind, text in require("pl.lexer").lua(source) do
    local parent, word = open[#open], (kind == "keyword" or kind == text) and text
    if opens[word] then
      open[#open + 1] = { tag = text }
      parent[#parent + 1] = open[#open]
    elseif closes[word] then
      open[#open] = #open == 1 and parent or nil
    else
      parent[#parent + 1] = { tag = kind, text = text }
    end
  end
  return open[1]
end

---@type bench.Shape[]
return {
  { name = "iso-codes, as JSON", needs = "cjson",
    build = function() return require("cjson").decode(read "/usr/share/iso-codes/json/iso_639-3.json") end },
  { name = "iso-codes, as XML", needs = "pl.xml", build = function()
    local text = read "/usr/share/xml/iso-codes/iso_3166-2.xml"
    local document = require("pl.xml").basic_parse(text:match "<iso_3166_2_entries>.*")
    return document, { getmetatable(document) }
  end },
  { name = "lines of source", needs = "pl.stringx",
    build = function() return require("pl.tablex").imap(require("pl.stringx").splitlines, sources()) end },
  { name = "syntax trees", needs = "pl.lexer",
    build = function() return require("pl.tablex").imap(syntax_tree, sources()) end },
}
