# The linters. FILES="a.c b.lua" checks only those. A C file is checked again only once it or a header of its changes.

tree = $(shell find $(wildcard .ci bench bin examples fuzz include lua mk src tests types) -type f $1 | sort)
scripts_for = $(shell awk 'FNR == 1 && /^.!.*$1$$/ { print FILENAME }' $(call tree,-perm -u+x) /dev/null)
chosen = $(if $(FILES),$(filter $(FILES),$1),$1)

LINT_C = $(call chosen,$(call tree,-name '*.c'))
LINT_FORMAT = $(call chosen,$(call tree,\( -name '*.[ch]' -o -name '*.cpp' \)))
LINT_LUA = $(call chosen,$(sort $(call tree,-name '*.lua') $(call scripts_for,luajit) $(wildcard *.rockspec)))
LINT_SHELL = $(call chosen,$(call scripts_for,sh))

.PHONY: lint lint-format lint-c lint-lua lint-shell lint-types lint-boundaries format
lint: lint-boundaries lint-format lint-lua lint-shell lint-c lint-types

format:
	clang-format -i $(LINT_FORMAT)

lint-format: packages
	$(if $(LINT_FORMAT),clang-format --dry-run --Werror $(LINT_FORMAT))

lint-boundaries:
	mk/check-boundaries

lint-lua: packages
	$(if $(LINT_LUA),luacheck --quiet --no-color $(LINT_LUA))

lint-shell: packages
	$(if $(LINT_SHELL),shellcheck $(LINT_SHELL))

lint-c: $(LINT_C:%=$(BUILD)/lint/%.ok)

# GCC compiles in full because its best warnings come from the optimizer. clang-tidy reports Clang's warnings too.
$(BUILD)/lint/%.ok: % .clang-tidy $(BUILD)/flags
	$(call announce,LINT,$<)
	mkdir -p $(@D)
	gcc $(LUA_FLAGS) -O2 -Werror -MMD -MP -MT $@ -MF $(@:.ok=.d) -S $< -o /dev/null
	clang-tidy --quiet $< -- $(LUA_FLAGS) -fno-caret-diagnostics
	touch $@

lint-types:
	$(if $(filter lua/% types/%,$(LINT_LUA)),mk/check-types $(BUILD)/lint/types $(FILES))

-include $(shell find $(BUILD)/lint -name '*.d' 2>/dev/null)
