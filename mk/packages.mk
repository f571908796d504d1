# The goals named here first install the system packages that they lack. No other goal installs anything.

PURPOSES_demo = build
PURPOSES_test = build test
PURPOSES_test-large = build test
PURPOSES_test-hosts = build test hosts
PURPOSES_test-packaging = build test packaging
PURPOSES_test-luajit = build test
PURPOSES_test-luajit-openresty = build test
PURPOSES_test-interop = build
PURPOSES_test-platforms = build test platforms
PURPOSES_test-arm64 = build test platforms
PURPOSES_test-asan = build test
PURPOSES_test-tsan = build test
PURPOSES_bench = build bench
PURPOSES_lint = build test lint
PURPOSES = $(sort $(foreach goal,$(MAKECMDGOALS),$(PURPOSES_$(goal))))

.PHONY: packages
packages:
	$(if $(PURPOSES),mk/packages install $(PURPOSES),@:)
