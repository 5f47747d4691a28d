DIR    ?= .
PREFIX ?= /usr/local
DIST   ?= dist
ARCHES ?= amd64 arm64

VERSION  ?= dev
HOST_OS   := $(shell go env GOHOSTOS)
HOST_ARCH := $(shell go env GOHOSTARCH)
BUILD     := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X bulkhead/agent/contract.Version=$(VERSION)'

.PHONY: agent hostctl feature install FORCE

agent: $(DIST)/linux-$(HOST_ARCH)/bulkhead

hostctl:
	$(BUILD) -o $(DIST)/hostctl ./hostctl

# Go knows what is out of date, so it is always asked.
$(DIST)/linux-%/bulkhead: FORCE
	GOOS=linux GOARCH=$* $(BUILD) -o $@ ./agent

feature: $(ARCHES:%=$(DIST)/linux-%/bulkhead)
	rm -rf $(DIST)/feature
	mkdir -p $(DIST)/feature/bulkhead/bin
	cp devcontainer-feature/src/bulkhead/* $(DIST)/feature/bulkhead/
	for arch in $(ARCHES); do cp $(DIST)/linux-$$arch/bulkhead $(DIST)/feature/bulkhead/bin/bulkhead-linux-$$arch || exit; done

install: agent hostctl feature
	mkdir -p "$(PREFIX)/bin" "$(PREFIX)/lib/bulkhead"
	install $(DIST)/hostctl "$(PREFIX)/bin/"
	install $(DIST)/feature/bulkhead/bin/* "$(PREFIX)/lib/bulkhead/"
	rm -rf "$(PREFIX)/lib/bulkhead/feature"
	cp -R $(DIST)/feature/bulkhead "$(PREFIX)/lib/bulkhead/feature"
ifeq ($(HOST_OS),linux)
	install $(DIST)/linux-$(HOST_ARCH)/bulkhead "$(PREFIX)/bin/"
	ln -sf bulkhead "$(PREFIX)/bin/bulkhead-shell"
endif
