# Installing, under PREFIX or into a rock.

PREFIX ?= /usr/local

# Not every shell expands the ~ of PREFIX=~/x, and holdall.pc needs an absolute path.
expanded_prefix = $(patsubst ~/%,$(HOME)/%,$(PREFIX))
prefix = $(if $(filter-out /%,$(firstword $(expanded_prefix))),$(CURDIR)/)$(expanded_prefix)

BINDIR = $(prefix)/bin
INCLUDEDIR = $(prefix)/include
LIBDIR = $(prefix)/lib
LUADIR = $(prefix)/share/lua/5.1
TYPESDIR = $(prefix)/share/holdall/types

staged = $(call quote,$(DESTDIR)$1)
files_in = $(patsubst $1/%,%,$(shell find $1 -type f))

# $(call install_folder,FROM,TO,MODE), and its opposite.
install_folder = for file in $(call files_in,$1); do \
  install -d "$$(dirname $(call staged,$2)/$$file)" && install -m $3 $1/$$file $(call staged,$2)/$$file || exit; done
uninstall_folder = for file in $(call files_in,$1); do rm -f $(call staged,$2)/$$file || exit; done

.PHONY: install install-scripts install-rock uninstall

install: all install-scripts
	$(call install_folder,include,$(INCLUDEDIR),644)
	install -d $(call staged,$(LIBDIR)/pkgconfig) $(call staged,$(LIBDIR)/lua/5.1/holdall)
	install -m 755 $(BUILD)/$(LIBRARY) $(call staged,$(LIBDIR))
	ln -sf $(LIBRARY) $(call staged,$(LIBDIR)/$(SONAME))
	ln -sf $(SONAME) $(call staged,$(LIBDIR)/$(LINK_NAME))
	ln -sf ../../../$(SONAME) $(call staged,$(LIBDIR)/lua/5.1/holdall/core.so)
	mk/pkg-config-file $(VERSION) $(call quote,$(INCLUDEDIR)) $(call quote,$(LIBDIR)) $(call quote,$(LUAJIT_CFLAGS)) \
	  $(call quote,$(USERS_LINK_FLAGS)) >$(call staged,$(LIBDIR)/pkgconfig/holdall.pc)
	chmod 644 $(call staged,$(LIBDIR)/pkgconfig/holdall.pc)

install-scripts: all
	$(call announce,COPY,into $(DESTDIR)$(prefix))
	$(call install_folder,lua,$(LUADIR),644)
	$(call install_folder,bin,$(BINDIR),755)
	$(call install_folder,types,$(TYPESDIR),644)

# LuaRocks moves each file to a place of its own choosing, so in a rock the module cannot be a link.
install-rock: all install-scripts
	install -d $(call staged,$(LIBDIR)/holdall)
	install -m 755 $(BUILD)/$(LIBRARY) $(call staged,$(LIBDIR)/holdall/core.so)

uninstall:
	$(call announce,REMOVE,from $(DESTDIR)$(prefix))
	$(call uninstall_folder,lua,$(LUADIR))
	$(call uninstall_folder,bin,$(BINDIR))
	$(call uninstall_folder,types,$(TYPESDIR))
	$(call uninstall_folder,include,$(INCLUDEDIR))
	rm -f $(foreach file,$(LIBRARY) $(SONAME) $(LINK_NAME) lua/5.1/holdall/core.so pkgconfig/holdall.pc,\
	  $(call staged,$(LIBDIR)/$(file)))
	for folder in $(call staged,$(LUADIR)/holdall) $(call staged,$(LIBDIR)/lua/5.1/holdall) \
	  $(call staged,$(prefix)/share/holdall); do [ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; done
