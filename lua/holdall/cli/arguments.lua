-- The command's arguments and help.

local argparse = require "argparse"

local address = require "holdall.pool.redis.address"
local console = require "holdall.cli.console"
local core = require "holdall.core"
local dtypes = require "holdall.dtypes"
local holdall = require "holdall"

local arguments = {}

local USAGE_ERROR = 2
local OTHERS_EXTENSIONS = " .csv .gguf .h5 .json .mat .onnx .pkl .pt .pth .safetensor "
local POWERS = { [""] = 0, k = 1, m = 2, g = 3, t = 4 }
local BASES = { [""] = 1024, i = 1024, ib = 1024, b = 1000, byte = 1000, bytes = 1000 }

---Units are as in GNU's tools: 10M and 10MiB are 10 * 1024^2 bytes, and 10MB is 10 * 1000^2.
---@param text string
---@return integer? bytes
---@return string? complaint
function arguments.size(text)
  local digits, prefix, suffix = text:lower():match "^%s*([%d.]+e?%+?%d*)%s*([kmgt]?)(%a*)%s*$"
  local amount, base = digits and tonumber(digits), BASES[suffix]
  -- Without a unit, 1.000 may be meant as a thousand.
  local is_doubtful = amount and prefix == "" and (digits:find "%.%d*$" or suffix:find "^i")
  if not (amount and base) or is_doubtful or amount == math.huge then
    return nil, ("'%s' is no size; write one such as 500000, 10M, 10MB or 1.5GiB"):format(text)
  end
  return math.floor(amount * base ^ POWERS[prefix] + 0.001) -- as a double, 4.1 is a little less than it says
end

---@param text string
---@return integer? count
---@return string? complaint
local function count(text)
  local number = text:find "^%d+$" and tonumber(text)
  if number and number >= 1 then return math.min(number, 2 ^ 31 - 1) end
  return nil, ("'%s' is no count; write a whole number from 1"):format(text)
end

---@param text string
---@return string? dtype
---@return string? complaint
local function float_type(text)
  if dtypes.is_float(text) then return text end
  return nil, ("'%s' is no floating-point type; write one such as float32, float16 or bfloat16"):format(text)
end

---@param command table an argparse parser, or one of its commands
---@param message string
local function refuse(command, message)
  console.warn(("%s\n\nholdall: %s"):format(command:get_usage(), address.hide_secrets(message)))
  os.exit(USAGE_ERROR, true)
end

---@param text string
local function answer(text)
  print(text)
  os.exit(0, true)
end

---argparse's own would exit without closing the Lua state.
---@param command table
---@return table command
local function with_help(command) return command:add_help { action = function() answer(command:get_help()) end } end

---@param parser table
---@param name string
---@param summary string
---@param details string
---@return table
local function add_command(parser, name, summary, details)
  return with_help(parser:command(name)):summary(summary):description(summary .. " " .. details)
end

---@param command table
local function add_trusted(command)
  command:flag("--trusted", "Load the file's functions and modules too. It can then run any code as you.")
end

---@param parser table
local function add_audit(parser)
  local command = add_command(parser, "audit", "Say what a file or a script's value weighs, and why.",
    "No code from a file is run.")
  command:argument("file", "The file to audit."):args "?"
  command:option("--run", "Run this Lua script, and audit the value that it returns."):argname "<script>"
  command:option("--top", "Show this many rows."):argname "<n>":convert(count)
  command:flag("--json", "Print the whole report as JSON.")
  command:option("--html", "Also write the report as a page with a treemap."):argname "<page>"
  command:option("--max-bytes", "Fail if it is larger than this, such as 10M."):argname "<size>":convert(arguments.size)
  command:action(function(options)
    if (options.file == nil) == (options.run == nil) then refuse(command, "give either a file or --run <script>") end
    if options.html and core.real_path(options.html) == core.real_path(options.file or options.run) then
      refuse(command, "--html would overwrite what is audited")
    end
  end)
end

---@param parser table
local function add_diff(parser)
  local command = add_command(parser, "diff", "Show what grew and shrank between two files.",
    "They are matched by path.")
  command:argument("before", "The earlier file.")
  command:argument("after", "The later file.")
  command:flag("--run", "Both are Lua scripts: compare the values that they return.")
  command:option("--top", "Show this many rows."):argname "<n>":convert(count)
end

---@param parser table
local function add_show(parser)
  local command = add_command(parser, "show", "Print the value in a file.", "No code from it is run.")
  command:argument("file", "The file to show.")
  command:option("--depth", "Open tables this many levels deep.", "8"):argname "<n>":convert(count)
  command:option("--items", "Show this many items of each table.", "30"):argname "<n>":convert(count)
  add_trusted(command)
end

---@param parser table
local function add_verify(parser)
  add_command(parser, "verify", "Check that a file is whole.", "All of it is read, and no code from it is run.")
    :argument("file", "The file to check.")
end

---@param parser table
local function add_convert(parser)
  local command = add_command(parser, "convert", "Write a file again in another format.",
    "In safetensors, each tensor is named by its path. What the new format cannot hold is listed.")
  command:argument("input", "The file to read.")
  command:argument("output", "The file to write: .safetensors, .npz, .npy, .t7, .msgpack, or else holdall's own.")
  command:option("--only", "Write only the tensors whose names match, such as 'model.*.weight'. May be repeated.")
    :argname "<pattern>":count "*"
  command:option("--dtype", "Convert the floating-point tensors to this type, such as float16."):argname "<type>"
    :convert(float_type)
  add_trusted(command)
  command:action(function(options)
    local extension = options.output:lower():match "%.%w+$"
    if extension and OTHERS_EXTENSIONS:find(" " .. extension .. " ", 1, true) then
      refuse(command, ("holdall writes no %s files; use .safetensors, .npz, .npy, .t7 or .holdall"):format(extension))
    end
  end)
end

---@param parser table
local function add_worker(parser)
  add_command(parser, "worker", "Run the jobs of pools that use a Redis queue.",
    "WHOEVER CAN WRITE TO THE QUEUE CAN RUN ANY CODE AS YOU. A password may be in HOLDALL_REDIS_PASSWORD.")
    :argument("url", "The queue, as redis://[user:password@]host[:port]/queue."):convert(address.parse)
end

---Ends the process after --help or --version, and for a mistake.
---@param words string[]
---@return table options with the subcommand's name as `command`
function arguments.parse(words)
  local parser = argparse("holdall", "Looks into holdall, Torch7, NumPy, PyTorch, safetensors and MessagePack files.")
    :command_target "command"
    :help_max_width(80)
    :epilog "`holdall <command> --help` describes a command.\nExit status: 0 if all is well, 1 for a failure or an \z
      audit over budget, 2 for wrong arguments."
  with_help(parser).error = refuse
  parser:flag("--version", "Show the version and exit."):action(function() answer("holdall " .. holdall.version) end)
  for _, add in ipairs { add_audit, add_diff, add_show, add_verify, add_convert, add_worker } do add(parser) end
  parser:add_help_command()
  return parser:parse(words)
end

return arguments
