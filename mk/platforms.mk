# Other platforms, from Debian on x86-64: arm64 under qemu-user, and builds for musl and macOS.

.PHONY: test-platforms test-arm64 for-arm64 for-musl for-macos

# What depends most on the processor: the tuned codec, integers, coroutines, the live heap, stops and conversions.
ARM64_SAMPLE = codec_construction codec_ffi codec_functions codec_hooks codec_integers coroutine_test golden_test \
  library_test msgpack_test /live_test /pool_test pool_control pool_processes /tensor_test.lua element_test

test-platforms: all for-arm64 for-musl for-macos $(BUILD)/no-proc/holdall/core.so
	$(RUN_TESTS) $(call lua_tests,platforms)
	+$(ON_ARM64) test ONLY='$(ARM64_SAMPLE)'

ARM64 = $(HOLDALL_BUILD)/arm64
ARM64_PACKAGES = luajit libluajit-5.1-dev libc6-dev libmsgpack-dev libxxhash-dev libdlpack-dev libminizip-dev \
  zlib1g-dev libcmocka-dev lua-cjson
QEMU = qemu-aarch64 -L $(ARM64)/root
ON_ARM64 = PATH="$(ARM64)/bin:$$PATH" HOLDALL_EMULATOR='$(QEMU)' PKG_CONFIG_SYSROOT_DIR=$(ARM64)/root \
  PKG_CONFIG_LIBDIR=$(ARM64)/root/usr/lib/aarch64-linux-gnu/pkgconfig \
  $(MAKE) BUILD=$(ARM64) LUAJIT=$(ARM64)/bin/luajit CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64)/root' \
  CFLAGS='-O2 -Werror' TEST_OPTIONS='--timeout 1800'

# The kernel cannot start the program itself. As it has another name, a pool does not try, and takes this script.
$(ARM64)/bin/luajit: | packages
	$(call announce,FETCH,Debian's LuaJIT and libraries for arm64)
	mk/debian-root arm64 $(ARM64)/root $(ARM64_PACKAGES)
	cp $(ARM64)/root/usr/bin/luajit $(ARM64)/root/usr/bin/arm64-luajit
	mkdir -p $(@D)
	printf '#!/bin/sh\nexec %s "$$@"\n' '$(QEMU) $(ARM64)/root/usr/bin/arm64-luajit' >$@
	chmod +x $@

for-arm64: $(ARM64)/bin/luajit
	+$(ON_ARM64) all

test-arm64: for-arm64
	+$(ON_ARM64) test

# No package has the libraries for musl or macOS, so these builds get only their headers, and leave their names open.
HEADERS = $(HOLDALL_BUILD)/library-headers
WITH_HEADERS_ONLY = PKG_CONFIG=false LIBS= CPPFLAGS='-isystem $(HEADERS)' LUAJIT_CFLAGS='$(LUAJIT_CFLAGS)'

$(HEADERS): | packages
	mkdir -p $@
	ln -s $(addprefix /usr/include/,dlpack minizip msgpack msgpack.h xxhash.h zconf.h zlib.h) $@

for-musl: $(HEADERS)
	$(MAKE) BUILD=$(BUILD)/musl CC=musl-gcc CFLAGS='-O0 -Werror -fno-plt' $(WITH_HEADERS_ONLY)

# zig has macOS's headers. Without micromamba to install it, the tests of this build are skipped.
for-macos: $(HEADERS)
	command -v micromamba >/dev/null || exit 0; \
	  zig=$$(mk/conda-program zig)/bin/zig && $(MAKE) BUILD=$(BUILD)/macos CC="$$zig cc -target aarch64-macos" \
	  CFLAGS='-O0 -g0 -Werror -fno-sanitize=undefined' $(WITH_HEADERS_ONLY)

# This machine's library, but with the way in which processes lend memory on macOS.
$(BUILD)/no-proc/holdall/core.so: src/core/os/lending.c $(OBJECTS)
	$(call announce,LINK,$@)
	mkdir -p $(@D)
	$(CC) $(CORE_FLAGS) $(CFLAGS) -Werror -DHOLDALL_NO_PROC $(LDFLAGS) $(SHARED_FLAGS) \
	  $(filter-out %/lending.o,$^) $(LIBS) -o $@
