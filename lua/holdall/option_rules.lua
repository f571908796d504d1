-- The options of the encoder and the decoder, which files and pools take too, as rules for errors.check_options.

local option_rules = {}

require "holdall.interpreted"()

option_rules.ENCODE = {
  max_bytes = "count", globals = { "sender", "receiver" }, code = { "sender", "receiver" }, omit = "names",
  compact = "boolean", strip = "boolean", replace = "function",
}

option_rules.DECODE = {
  trusted = "boolean", max_bytes = "count", max_depth = "count", tensors = { "holdall", "torch" },
}

---@param ... table<string, any>
---@return table<string, any>
function option_rules.join(...)
  local joined = {}
  for _, rules in ipairs { ... } do
    for name, rule in next, rules do joined[name] = rule end
  end
  return joined
end

---Those of the options that the rules name.
---@param options table
---@param rules table<string, any>
---@return table
function option_rules.pick(options, rules)
  local picked = {}
  for name in next, rules do picked[name] = options[name] end
  return picked
end

return option_rules
