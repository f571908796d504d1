# The tests. ONLY="pool tensor" runs the files whose paths hold one of those words.

pick = $(if $(ONLY),$(sort $(foreach file,$1,$(foreach word,$(ONLY),$(if $(findstring $(word),$(file)),$(file))))),$1)

C_TESTS = $(patsubst tests/c/%.c,$(BUILD)/tests/%,$(call pick,$(wildcard tests/c/*_test.c)))
lua_tests = $(call pick,$(wildcard tests/$1/*_test.lua))
RUN_TESTS = $(LUAJIT) tests/run.lua $(TEST_OPTIONS)

.PHONY: test test-large test-hosts test-packaging
test: all $(C_TESTS)
	$(RUN_TESTS) $(call lua_tests,lua) $(C_TESTS)

test-large: all
	$(RUN_TESTS) --jobs 1 --timeout 1800 $(call lua_tests,large)

test-hosts: all
	$(RUN_TESTS) $(call lua_tests,hosts)

test-packaging: all dist
	$(RUN_TESTS) $(call lua_tests,packaging)

# A C test holds the library's objects, so that it can call internal functions and preload holdall.core.
$(BUILD)/tests/%: tests/c/%.c $(OBJECTS) $(BUILD)/flags
	$(call announce,CC,$<)
	mkdir -p $(@D)
	$(CC) $(LUA_FLAGS) $(CFLAGS) -MMD -MP -MF $@.d $(LDFLAGS) -Wl,-E $< $(filter %.o,$^) \
	  $(call package,--libs cmocka $(MSGPACK)) $(LUAJIT_LIBS) $(LIBS) $(LDLIBS) -o $@

-include $(wildcard $(BUILD)/tests/*.d)
