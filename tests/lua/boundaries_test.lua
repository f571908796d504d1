-- The check of the folders' boundaries that `make lint` runs, on copies of the source with one fault each.

local harness = require "harness"

local function check_with(file, line)
  local tree = harness.temporary_path()
  local script = "check=$PWD/mk/check-boundaries; mkdir %s && cp -r src lua %s && cd %s && echo %s >>%s && $check"
  return harness.shell(script:format(tree, tree, tree, harness.quote(line), file))
end

harness.test("the_source_keeps_its_boundaries", function()
  harness.same({ check_with("src/lua/raise.c", "#include <stdio.h>") }, { "", 0 })
end)

harness.test("each_kind_of_crossing_is_refused", function()
  for _, row in ipairs {
    { "src/core/file/appender.c", "#include <unistd.h>", "the system's headers" },
    { "src/core/pool/scheduler.c", "pthread_t self;", "the system's threads" },
    { "src/lua/decode/tables.c", "vm_table *table;", "layout.h declares" },
    { "src/core/error.c", "#include <lua.h>", "without Lua" },
    { "src/core/message/envelope.c", '#include "core/file/file_input.h"', "src/core/file" },
    { "lua/holdall/graph/paths.lua", 'require "holdall.audit.tree"', "lua/holdall/audit" },
  } do
    local output, code = check_with(row[1], row[2])
    harness.contains(output, row[3])
    harness.equal(code, 1)
  end
end)
