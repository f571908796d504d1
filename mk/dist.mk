# A release of the last commit, in build/dist: a source archive, and a source rock, which is a zip of that archive and
# a rockspec.

DIST = $(BUILD)/dist
RELEASE = holdall-$(VERSION)

.PHONY: dist
dist: packages
	rm -rf $(DIST)
	mkdir -p $(DIST)
	$(call announce,PACK,$(DIST)/$(RELEASE).tar.gz)
	git archive --prefix=$(RELEASE)/ --output=$(DIST)/$(RELEASE).tar.gz HEAD
	$(call announce,PACK,$(DIST)/$(RELEASE)-1.src.rock)
	git show HEAD:./holdall-scm-1.rockspec | sed -e 's/^version = .*/version = "$(VERSION)-1"/' \
	  -e 's/^source = .*/source = { url = "$(RELEASE).tar.gz" }/' >$(DIST)/$(RELEASE)-1.rockspec
	cd $(DIST) && zip -q $(RELEASE)-1.src.rock $(RELEASE)-1.rockspec $(RELEASE).tar.gz
