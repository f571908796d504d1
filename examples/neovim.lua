-- A Neovim plugin: `:CommonWords` counts the buffer's words on a thread, and the editor goes on meanwhile.
-- Try it with `:luafile examples/neovim.lua`, or put it in a `plugin` folder.

local holdall = require "holdall"
local vim = _G.vim

local pool = holdall.pool { workers = 1, backlog = math.huge }
local watcher, callbacks = (vim.uv or vim.loop).new_poll(pool:fd()), {}

watcher:start("r", function()
  pool:poll()
  for future, callback in pairs(callbacks) do
    if future:ready() then
      callbacks[future] = nil
      vim.schedule(function() callback(pcall(future.wait, future)) end)
    end
  end
end)

vim.api.nvim_create_autocmd("VimLeavePre", { callback = function() watcher:close() end })

-- Runs in the worker, where there is no editor: it gets plain lines, and returns plain text.
local function common_words(lines)
  local counts, words = {}, {}
  for _, line in ipairs(lines) do
    for word in line:lower():gmatch "%a+" do
      if not counts[word] then words[#words + 1] = word end
      counts[word] = (counts[word] or 0) + 1
    end
  end
  table.sort(words, function(a, b) return counts[a] > counts[b] or (counts[a] == counts[b] and a < b) end)
  local shown = {}
  for i = 1, math.min(#words, 3) do shown[i] = ("%s (%d)"):format(words[i], counts[words[i]]) end
  return table.concat(shown, ", ")
end

vim.api.nvim_create_user_command("CommonWords", function()
  local future = pool:submit(common_words, vim.api.nvim_buf_get_lines(0, 0, -1, false))
  callbacks[future] = function(ok, text) vim.notify(text, ok and vim.log.levels.INFO or vim.log.levels.ERROR) end
end, {})
