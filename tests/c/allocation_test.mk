# The library's calls that can run out of something go through the test, which fails each in turn.

comma = ,
FALLIBLE_CALLS = malloc calloc realloc free realpath mmap munmap pthread_create XXH3_createState XXH3_freeState luaL_newstate \
  luaL_openlibs pwrite

$(BUILD)/tests/allocation_test: LDLIBS += $(addprefix -Wl$(comma)--wrap=,$(FALLIBLE_CALLS))

test-large: $(BUILD)/tests/allocation_test
