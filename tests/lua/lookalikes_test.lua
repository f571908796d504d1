local harness = require "harness"
local holdall = require "holdall"
local test, raises = harness.test, harness.raises

local function tar(name) return name .. ("\0"):rep(257 - #name) .. "ustar\0" .. ("\0"):rep(761) end

test("a_file_that_is_something_else_is_named", function()
  for bytes, text in pairs {
    [""] = "empty",
    ["\200\1"] = "cut short",
    ["version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"] = "Git LFS pointer",
    [tar "sys_info"] = "tar archive saved by an early PyTorch",
    [tar "notes"] = "a tar archive",
    ["PK\3\4\0\0archive/data.pkl"] = "a zip archive that is cut short",
    [require("zip_fixture").archive { { "notes.txt", "text" } }] = "a zip archive, but neither",
    ["\128\4\149\5\0\0\0\0\0\0\0"] = "Python pickle",
    ["\31\139\8\0\0\0\0\0\0\3"] = "gzip",
    ["\31\139\8\0\0\0\0\0\0\3{"] = "gzip",
    ["\2537zXZ\0\0\4\230"] = "xz",
    ["\137HDF\r\n\26\n\0"] = "HDF5",
    [("\0"):rep(5000)] = "zero bytes",
    ["\0\0\0\3\0\0\0\1\0\0\0\0"] = "big-endian Torch7",
    ["<!DOCTYPE html><title>Not found</title>"] = "HTML",
    ["name,größe\r\n1,2\r\n"] = "text",
    ["1\n2\n3\n4\n"] = "text",
    ["3\napples\n"] = "text",
    ["\200\1\2\3\4\5\6\7\27[2J"] = '"\\xc8\\x01',
  } do
    raises(function() holdall.load(harness.temporary_file(bytes, ".t7")) end, "holdall: corrupt: ", text)
  end
end)

test("the_content_tells_the_format_and_the_name_does_not", function()
  local tensor = holdall.totensor { 1, 2 }
  for extension, value in pairs { [".npy"] = tensor, [".t7"] = { x = tensor }, [".safetensors"] = { x = tensor } } do
    local path = harness.temporary_path(extension)
    holdall.save(path, value)
    local back = holdall.load(harness.temporary_file(harness.read_file(path), extension == ".t7" and ".npy" or ".t7"))
    harness.same((extension == ".npy" and back or back.x):totable(), { 1, 2 })
  end
end)

test("the_public_sample_files_give_their_expected_figures", function()
  local folder = os.getenv "HOLDALL_SAMPLE_FILES" or harness.skip "HOLDALL_SAMPLE_FILES is not set"
  -- A state that is left open at exit looks like a leak to a sanitizer.
  local closing = "local exit = os.exit; os.exit = function(code) exit(code, true) end\n"
  local script = closing .. harness.read_file(folder .. "/check.lua")
  for _, list in ipairs { "/expected.tsv", "/expected_python.tsv" } do
    local output, code = harness.run_lua(script, folder .. list, folder)
    harness.equal(code, 0, output)
  end
end)
