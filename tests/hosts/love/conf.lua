function love.conf(settings)
  settings.identity = "holdall-test"
  settings.modules.audio, settings.modules.joystick, settings.window = false, false, nil
end
