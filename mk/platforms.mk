# Other platforms, from an x86-64 machine with Debian: arm64 under qemu-user, and builds for musl and macOS.

.PHONY: test-platforms test-arm64 arm64

ARM64 = $(HOLDALL_BUILD)/arm64
ARM64_PACKAGES = luajit libluajit-5.1-dev libc6-dev libmsgpack-dev libxxhash-dev libdlpack-dev libminizip-dev \
  zlib1g-dev libcmocka-dev lua-cjson
QEMU = qemu-aarch64 -L $(ARM64)/root
ON_ARM64 = PATH="$(ARM64)/bin:$$PATH" HOLDALL_EMULATOR='$(QEMU)' PKG_CONFIG_SYSROOT_DIR=$(ARM64)/root \
  PKG_CONFIG_LIBDIR=$(ARM64)/root/usr/lib/aarch64-linux-gnu/pkgconfig \
  $(MAKE) BUILD=$(ARM64) LUAJIT=$(ARM64)/bin/luajit CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64)/root'

# The kernel cannot start the program itself. Under another name, a pool does not try, and takes this one from the PATH.
$(ARM64)/bin/luajit: | packages
	$(call announce,FETCH,Debian's LuaJIT and libraries for arm64)
	mk/debian-root arm64 $(ARM64)/root $(ARM64_PACKAGES)
	mv $(ARM64)/root/usr/bin/luajit $(ARM64)/root/usr/bin/arm64-luajit
	mkdir -p $(@D)
	printf '#!/bin/sh\nexec %s "$$@"\n' '$(QEMU) $(ARM64)/root/usr/bin/arm64-luajit' >$@
	chmod +x $@

test-arm64: $(ARM64)/bin/luajit
	+$(ON_ARM64) test
