# make            build the library        make test       run the tests (ONLY=word picks files by name)
# make demo       run the main job         make lint       check the source (FILES="a.c b.lua" picks files)
# make install    PREFIX, DESTDIR          make bench      measure (ONLY=section picks one)
# make uninstall                           make dist       a source archive and a rock
#
# V=1 shows each command. docs/installing.md describes every target and setting.

BUILD ?= build
LUAJIT ?= luajit
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.PHONY: all clean demo bench

ifndef V
.SILENT:
endif

# Names a step in one line, unless make was told to say nothing or everything.
announce = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),@:,@printf '  %-6s %s\n' $1 $(call quote,$2))

quote = '$(subst ','\'',$1)'

# Whatever make runs finds the library in this tree first.
export LUAJIT
export HOLDALL_BUILD = $(abspath $(BUILD))
export LUA_PATH := $(CURDIR)/lua/?.lua;$(CURDIR)/tests/?.lua;$(or $(LUA_PATH),;)
export LUA_CPATH := $(HOLDALL_BUILD)/?.so;$(or $(LUA_CPATH),;)

all:

include mk/library.mk
include $(filter-out mk/library.mk build/% $(BUILD)/%,$(wildcard mk/*.mk))
include $(filter-out mk/% build/% $(BUILD)/%,$(wildcard */*.mk */*/*.mk))

demo: all
	$(LUAJIT) examples/demo.lua

bench: all
	$(LUAJIT) bench/run.lua $(ONLY)

clean:
	rm -rf $(BUILD)
