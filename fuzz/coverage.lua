-- Reads llvm-cov's lcov export, says how much of the decoder and the wire reader ran, and fails if that is too little.

local LEAST_PERCENT = 95

local COUNTED = { "/decode/", "/collisions", "/key_cache", "/wire_reader", "/grammar", "/labels" }

local function is_counted(path)
  for _, pattern in ipairs(COUNTED) do
    if path:find(pattern) then return true end
  end
  return false
end

local function read_files(export)
  local files, file = {}, nil
  for line in io.lines(export) do
    local path, number, count = line:match "^SF:.*/(src/.*)", line:match "^DA:(%d+),(%d+)"
    if path then
      file = { path = path, lines = 0, missed = {} }
      if is_counted(path) then files[#files + 1] = file end
    elseif number then
      file.lines = file.lines + 1
      if count == "0" then table.insert(file.missed, number) end
    end
  end
  table.sort(files, function(a, b) return a.path < b.path end)
  return files
end

local function print_row(name, lines, missed, note)
  print(("%-28s %4d of %4d lines %6.1f%%%s"):format(name, lines - missed, lines, 100 * (1 - missed / lines), note))
end

local lines, missed = 0, 0
for _, file in ipairs(read_files(arg[1])) do
  print_row(file.path, file.lines, #file.missed, #file.missed > 0 and "  not " .. table.concat(file.missed, " ") or "")
  lines, missed = lines + file.lines, missed + #file.missed
end
print_row("all", lines, missed, "")

if lines == 0 or 100 * (lines - missed) < LEAST_PERCENT * lines then
  io.stderr:write(("That is less than %d%%. Add a seed, or run make fuzz and make fuzz-keep.\n"):format(LEAST_PERCENT))
  os.exit(1)
end
