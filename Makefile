BUILD ?= build
LUAJIT ?= luajit
CFLAGS ?= -O2 -g

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2
CORE_FLAGS = -std=c11 -D_GNU_SOURCE -fPIC -fvisibility=hidden -pthread -Iinclude -iquote src $(WARNINGS)
LUAJIT_CFLAGS ?= $(patsubst -I%,-isystem %,$(shell pkg-config --cflags luajit))

CORE_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(wildcard src/core/*.c))
LUA_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(wildcard src/lua/*.c))

export LUA_PATH = $(CURDIR)/lua/?.lua;$(CURDIR)/tests/?.lua;;
export LUA_CPATH = $(abspath $(BUILD))/?.so;;

all: $(BUILD)/holdall/core.so

$(BUILD)/src/core/%.o: src/core/%.c
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/src/lua/%.o: src/lua/%.c
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(LUAJIT_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libholdall.so.0: $(CORE_OBJECTS) $(LUA_OBJECTS)
	$(CC) -shared -pthread $(CFLAGS) -Wl,-soname,$(@F) -Wl,-z,nodelete $^ -lxxhash -lm -o $@
	ln -sf $(@F) $(BUILD)/libholdall.so

$(BUILD)/holdall/core.so: $(BUILD)/libholdall.so.0
	@mkdir -p $(@D)
	ln -sf ../$(<F) $@

$(BUILD)/tests/%: tests/c/%.c $(CORE_OBJECTS) $(LUA_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(LUAJIT_CFLAGS) $(CFLAGS) $^ -lcmocka -lmsgpackc -lluajit-5.1 -lxxhash -lm -o $@

clean:
	rm -rf $(BUILD)

.PHONY: all clean
-include $(CORE_OBJECTS:.o=.d) $(LUA_OBJECTS:.o=.d)
