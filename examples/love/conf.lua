function love.conf(settings)
  settings.identity = "holdall-example"
  settings.modules.audio = false
  settings.window.title, settings.window.width, settings.window.height = "holdall: F5 saves, F9 loads", 512, 512
  if arg[#arg] == "--headless" then settings.modules.window, settings.modules.graphics = false, false end
end
