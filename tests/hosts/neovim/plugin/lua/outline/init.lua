-- A plugin as they are written: it takes parts of the editor as it loads, and has pure functions too.
local api, fn, WARN = vim.api, vim.fn, vim.log.levels.WARN

local outline = { Heading = require "outline.heading" }

function outline.parse(text)
  local lines = vim.tbl_filter(function(line) return vim.startswith(line, "#") end, vim.split(text, "\n"))
  return vim.tbl_map(outline.Heading.new, lines), WARN
end

function outline.of_buffer() return outline.parse(table.concat(api.nvim_buf_get_lines(0, 0, -1, false), "\n")) end

function outline.file_name() return (fn.expand "%") end

return outline
