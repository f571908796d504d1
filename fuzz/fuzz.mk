# Fuzzing. docs/fuzzing.md describes these goals; fuzz/run does the work once the fuzzer is built.

PURPOSES_fuzz = build fuzz
PURPOSES_fuzz-ci = build fuzz
PURPOSES_fuzz-keep = build fuzz
PURPOSES_coverage = build fuzz

CLANG ?= clang
TARGET ?= decoder
SECONDS ?= 60

FUZZ_CFLAGS = $(SANITIZED_CFLAGS) -fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link
COVERAGE_CFLAGS = -O0 -g -fsanitize=address -fprofile-instr-generate -fcoverage-mapping

.PHONY: fuzzer fuzz fuzz-ci fuzz-keep coverage

fuzzer: packages
	$(MAKE) $(BUILD)/fuzz/holdall-fuzzer BUILD=$(BUILD)/fuzz CC=$(CLANG) CFLAGS='$(FUZZ_CFLAGS)'

fuzz: fuzzer
	fuzz/run fuzz $(BUILD)/fuzz $(TARGET) $(SECONDS) $(FLAGS)

fuzz-keep: fuzzer
	fuzz/run keep $(BUILD)/fuzz $(TARGET)

fuzz-ci: fuzzer
	fuzz/run ci $(BUILD)/fuzz

coverage: packages
	$(MAKE) $(BUILD)/coverage/holdall-fuzzer BUILD=$(BUILD)/coverage CC=$(CLANG) CFLAGS='$(COVERAGE_CFLAGS)'
	fuzz/run coverage $(BUILD)/coverage

FUZZ_HOST_OBJECTS = $(patsubst fuzz/host/%.c,$(BUILD)/fuzz-host/%.o,$(wildcard fuzz/host/*.c))

# The host's own branches and comparisons are no guide for the fuzzer.
$(BUILD)/fuzz-host/%.o: fuzz/host/%.c $(BUILD)/flags
	$(call announce,CC,$<)
	mkdir -p $(@D)
	$(CC) $(LUA_FLAGS) $(CFLAGS) -fno-sanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(BUILD)/holdall-fuzzer: $(FUZZ_HOST_OBJECTS) $(OBJECTS)
	$(call announce,LINK,$@)
	$(CC) -pthread $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -Wl,-E,--wrap=peer_fetch,--wrap=fsync $^ \
	  $(call package,--libs $(MSGPACK)) $(LUAJIT_LIBS) $(LIBS) -o $@

-include $(FUZZ_HOST_OBJECTS:.o=.d)
