# The library: one shared object, which C knows as libholdall.so and Lua as holdall/core.so.

VERSION := $(shell sed -n 's/^.define HOLDALL_VERSION "\(.*\)"/\1/p' include/holdall.h)

# The Lua API comes from the program, which may hold its own VM, so libluajit is never linked.
ifeq ($(findstring darwin,$(subst macos,darwin,$(shell $(CC) -dumpmachine 2>/dev/null))),)
LINK_NAME = libholdall.so
SONAME = libholdall.so.0
LIBRARY = libholdall.so.$(VERSION)
FORMAT_FLAGS = -fno-semantic-interposition -fno-plt
# Lazy binding lets a program with no VM load the library. It needs the PLT, whatever CFLAGS says.
LAZY_CALLS = -fplt
# nodelete keeps the code there for threads and storages that outlive a Lua state.
SHARED_FLAGS = -shared $(LAZY_CALLS) -Wl,-soname,$(SONAME),-z,lazy,-z,nodelete,-Bsymbolic-functions
USERS_LINK_FLAGS = -Wl,--allow-shlib-undefined
else
LINK_NAME = libholdall.dylib
SONAME = libholdall.0.dylib
LIBRARY = libholdall.$(VERSION).dylib
SHARED_FLAGS = -dynamiclib -Wl,-install_name,@rpath/$(SONAME) -Wl,-undefined,dynamic_lookup
endif

# pkg-config is asked only as a recipe starts, since `make demo` and `make test` may first have to install it.
package = $(shell $(PKG_CONFIG) $1 2>/dev/null)
LUAJIT_CFLAGS ?= $(call package,--cflags luajit)
LUAJIT_LIBS ?= $(call package,--libs luajit)
MSGPACK = $(if $(call package,--modversion msgpack-c),msgpack-c,msgpack)
as_system = $(patsubst -I%,-isystem %,$1)

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2

# Left to itself, GCC joins neighbouring words into vector loads, which stall on the stores just before them.
TUNING := -fno-tree-slp-vectorize

# Intel's Skylake family does not cache a jump that crosses 32 bytes, which costs the codec a tenth of its speed.
ALIGNED_JUMPS = -Wa,-mbranches-within-32B-boundaries
TUNING += $(shell folder=$$(mktemp -d) && touch "$$folder/empty.s" && \
  $(CC) $(ALIGNED_JUMPS) -c "$$folder/empty.s" -o "$$folder/empty.o" >/dev/null 2>&1 && echo $(ALIGNED_JUMPS); \
  rm -rf "$$folder")

# At -O2, GCC vectorises only loops whose length it knows.
$(BUILD)/src/core/tensor/conversion.o: private TUNING += -ftree-vectorize -funroll-loops

# LuaJIT's errors unwind through our frames, so these must have unwind tables whatever CFLAGS says.
CORE_FLAGS = -std=c11 -D_GNU_SOURCE -fPIC -fvisibility=hidden $(FORMAT_FLAGS) -funwind-tables -pthread \
  -Iinclude -iquote src $(call as_system,$(call package,--cflags $(MSGPACK) libxxhash)) $(WARNINGS) $(CPPFLAGS)
LUA_FLAGS = $(CORE_FLAGS) $(call as_system,$(LUAJIT_CFLAGS))
LIBS = $(or $(call package,--libs libxxhash),-lxxhash) $(or $(call package,--libs minizip zlib),-lminizip -lz) -lm

CORE_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(wildcard src/core/*.c src/core/*/*.c))
LUA_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(wildcard src/lua/*.c src/lua/*/*.c))
OBJECTS = $(CORE_OBJECTS) $(LUA_OBJECTS)

all: $(BUILD)/holdall/core.so

# Changes when the compiler or its flags do, so that objects built in different ways never meet.
$(BUILD)/flags: packages
	mkdir -p $(@D)
	flags=$(call quote,$(CC) $(LUA_FLAGS) $(CFLAGS) $(TUNING) $(LDFLAGS)); \
	  echo "$$flags" | cmp -s - $@ || { mk/check-headers $(CC) $(LUA_FLAGS) $(CFLAGS) && echo "$$flags" >$@; }

$(BUILD)/src/core/%.o: src/core/%.c $(BUILD)/flags
	$(call announce,CC,$<)
	mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(CFLAGS) $(TUNING) -MMD -MP -c $< -o $@

$(BUILD)/src/lua/%.o: src/lua/%.c $(BUILD)/flags
	$(call announce,CC,$<)
	mkdir -p $(@D)
	$(CC) $(LUA_FLAGS) $(CFLAGS) $(LAZY_CALLS) $(TUNING) -MMD -MP -c $< -o $@

$(BUILD)/$(LIBRARY): $(OBJECTS)
	$(call announce,LINK,$@)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $(SHARED_FLAGS) $^ $(LIBS) -o $@
	ln -sf $(LIBRARY) $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $(BUILD)/$(LINK_NAME)

$(BUILD)/holdall/core.so: $(BUILD)/$(LIBRARY)
	mkdir -p $(@D)
	ln -sf ../$(LIBRARY) $@

-include $(OBJECTS:.o=.d)
