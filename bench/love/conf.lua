---@param settings table
function love.conf(settings)
  for module in pairs(settings.modules) do settings.modules[module] = module == "thread" or module == "timer" end
end
