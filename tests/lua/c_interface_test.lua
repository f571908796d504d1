local ffi = require "ffi"
local harness = require "harness"
local holdall = require "holdall"
local interface = require "holdall.ffi"

local test, equal, same, raises, contains = harness.test, harness.equal, harness.same, harness.raises, harness.contains
local C = interface.C

local function succeed(command)
  local output, code = harness.shell(command)
  equal(code, 0, output)
  return output
end

local function read_only_bytes(text)
  local storage, made = ffi.new "holdall_storage *[1]", ffi.new "holdall_tensor *[1]"
  assert(C.holdall_storage_wrap_read_only(text, #text, nil, nil, storage, nil) == C.HOLDALL_OK)
  local shape = ffi.new("int64_t[1]", #text)
  assert(C.holdall_tensor_new_view(storage[0], C.HOLDALL_UINT8, 0, 1, shape, nil, made, nil) == C.HOLDALL_OK)
  local tensor = interface.tensor(made[0])
  C.holdall_tensor_release(made[0])
  C.holdall_storage_release(storage[0])
  return tensor
end

test("the_ffi_declares_what_the_header_does", function()
  local function bare(text) return (text:gsub("/%*.-%*/", ""):gsub("%s+", " ")) end
  local header, declarations = bare(harness.read_file "include/holdall.h"), require "holdall.ffi.declarations"
  local prototypes = {}
  for prototype in header:match "typedef enum.*":gmatch "HOLDALL_API (.-;)" do
    prototypes[#prototypes + 1] = prototype
    assert(C[prototype:match "([%w_]+)%("])
  end
  equal(bare(declarations.functions):match "holdall_status holdall_storage_new%(.*;", table.concat(prototypes, " "))
  for enumerators in header:gmatch "typedef enum [%w_]+ (%b{})" do
    local number = 0
    for name in enumerators:gmatch "HOLDALL_[%w_]+" do
      equal(C[name], number, name)
      number = number + 1
    end
  end
  contains(declarations.types, (header:match "char message%[%d+%]"))
end)

test("a_lent_pointer_keeps_its_tensor_alive", function()
  local tensor = holdall.totensor { 1, 2, 3 }
  local pointer = interface.pointer(tensor)
  tensor:release()
  for _ = 1, 3 do collectgarbage() end
  equal(tonumber(C.holdall_tensor_count(pointer)), 3)
  same(interface.tensor(pointer):totable(), { 1, 2, 3 })
end)

test("a_read_only_tensor_refuses_every_write", function()
  local tensor = read_only_bytes "abc"
  equal(tensor:is_read_only(), true)
  raises(function() tensor[1] = 0 end, "read-only")
  raises(function() tensor:storage()[1] = 0 end, "read-only")
  raises(function() tensor:reshape({ 1, 3 })[1] = 0 end, "read-only")
  raises(function() tensor:fill(0) end, "read-only")
  raises(function() tensor:copy { 1, 2, 3 } end, "read-only")
  raises(function() tensor:data()[0] = 0 end, "constant")
  raises(function() interface.to_dlpack(tensor) end, "to_dlpack", "read-only")
  equal(interface.from_dlpack(interface.to_dlpack(tensor, { versioned = true })):is_read_only(), true)
  same(tensor:clone():fill(0):totable(), { 0, 0, 0 })
  same(tensor:totable(), { 97, 98, 99 })
end)

test("dlpack_shares_memory_and_leaves_nothing_behind", function()
  local leaks = holdall.leaks(function()
    for _, versioned in ipairs { false, true } do
      local tensor = holdall.totensor { { 1, 2 }, { 3, 4 } }
      interface.from_dlpack(interface.to_dlpack(tensor:transpose(1, 2), { versioned = versioned }))[1] = 0
      same(tensor:totable(), { { 0, 2 }, { 0, 4 } })
    end
  end)
  equal(#leaks, 0)
end)

test("a_wrong_pointer_is_an_argument_error", function()
  local tensor = holdall.tensor("int8", { 1 })
  for _, wrong in ipairs { 1, tensor, tensor:data(), ffi.new "holdall_tensor *", ffi.typeof "holdall_tensor *" } do
    raises(function() interface.tensor(wrong) end, "bad argument #1 to 'tensor'")
    raises(function() interface.from_dlpack(wrong) end, "bad argument #1 to 'from_dlpack'")
  end
  raises(function() interface.from_dlpack(ffi.cast("void *", tensor:data())) end, "got cdata<void *>")
  raises(function() interface.pointer {} end, "tensor expected, got table")
  tensor:release()
  raises(function() interface.pointer(tensor) end, "released")
end)

test("a_cpp_program_can_use_both_headers", function()
  harness.skip_if_sanitized "links a plain program for this machine"
  local program, build = harness.temporary_path(), harness.quote(harness.build)
  local source = harness.temporary_file([[
    #include <holdall_lua.h>
    #include <lua.hpp>
    #include <memory>
    int main()
    {
        const int64_t shape[] = {2, 3};
        holdall_tensor *made;
        if (holdall_tensor_new(HOLDALL_FLOAT32, 2, shape, &made, nullptr) != HOLDALL_OK) return 1;
        std::unique_ptr<holdall_tensor, decltype(&holdall_tensor_release)> tensor(made, holdall_tensor_release);
        std::unique_ptr<lua_State, decltype(&lua_close)> L(luaL_newstate(), lua_close);
        luaL_openlibs(L.get());
        luaL_loadstring(L.get(), "print(...)");
        return holdall_lua_push_tensor(L.get(), tensor.get(), nullptr) || lua_pcall(L.get(), 1, 0, 0);
    }
  ]], ".cpp")
  succeed(("${CXX:-c++} -std=c++11 -Wall -Wextra -Wpedantic -Werror -Iinclude %s -L%s -lholdall %s -o %s"):format(
    source, build, "$(pkg-config --cflags --libs luajit)", program))
  equal(succeed(("LD_LIBRARY_PATH=%s:$LD_LIBRARY_PATH %s"):format(build, program)), "tensor float32[2x3]\n")
end)

test("a_build_without_memfd_says_so_and_does_the_rest", function()
  local program = harness.temporary_path()
  local source = harness.temporary_file([[
    #include <holdall.h>
    #include <stdio.h>
    int main(void)
    {
        holdall_storage *storage;
        holdall_error error;
        if (holdall_storage_new_shared(1, &storage, &error) != HOLDALL_OK) puts(error.message);
        return holdall_storage_new(1, &storage, NULL);
    }
  ]], ".c")
  succeed(("cd src/core && ${CC:-cc} -D_GNU_SOURCE -DHOLDALL_NO_MEMFD -I../../include -iquote .. -pthread %s %s -o %s")
    :format(source, "tensor/storage*.c os/*.c error.c -lm", program))
  contains(succeed(harness.program(program)), "holdall: incompatible: ", "needs memfd")
end)
