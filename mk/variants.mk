# The same tests on other LuaJITs, and under the sanitizers.

.PHONY: test-luajit test-luajit-openresty test-interop test-asan test-tsan

# One build serves every LuaJIT. Those of conda-forge do not search the system's folders, where the tests' modules are.
test-luajit test-luajit-openresty: test-%: all
	folder=$$(mk/conda-program $*) && \
	  LUA_PATH=$$($(LUAJIT) -e 'print(package.path)') LUA_CPATH=$$($(LUAJIT) -e 'print(package.cpath)') \
	  PATH="$$folder/bin:$$PATH" LD_LIBRARY_PATH="$$folder/lib" $(MAKE) test LUAJIT="$$folder/bin/luajit"

test-interop: all
	$(RUN_TESTS) $(call lua_tests,interop)

# -fexceptions keeps TSan's record of the stack right when a Lua error unwinds it. Warnings are for `make lint`, since
# instrumented code draws false ones.
SANITIZED_CFLAGS = -O1 -g -w -fexceptions -fno-omit-frame-pointer -fno-sanitize-recover=all

# The tests ask for impossible amounts of memory, and link plain programs to the sanitized library.
# Where ASan follows the thread-local data of a loaded module, it may misjudge its size, and the leak check crashes.
test-asan: export ASAN_OPTIONS = allocator_may_return_null=1:verify_asan_link_order=0:intercept_tls_get_addr=0
test-asan: export UBSAN_OPTIONS = print_stacktrace=1
test-asan: packages
	HOLDALL_SANITIZED=1 PATH="$(HOLDALL_BUILD)/asan/host:$$PATH" $(MAKE) test BUILD=$(BUILD)/asan \
	  CFLAGS='$(SANITIZED_CFLAGS) -fsanitize=address,undefined,float-cast-overflow' \
	  LUAJIT=$(HOLDALL_BUILD)/asan/host/luajit

test-tsan: packages
	HOLDALL_SANITIZED=1 $(MAKE) test BUILD=$(BUILD)/tsan CFLAGS='$(SANITIZED_CFLAGS) -fsanitize=thread' \
	  ONLY='$(or $(ONLY),tests/c/threads_test.c)'

test: $(filter $(HOLDALL_BUILD)/host/luajit,$(LUAJIT))

$(HOLDALL_BUILD)/host/luajit: tests/malloc_luajit.c $(BUILD)/flags
	$(call announce,CC,$<)
	mkdir -p $(@D)
	$(CC) $(LUA_FLAGS) $(CFLAGS) $(LDFLAGS) $< $(LUAJIT_LIBS) -o $@
