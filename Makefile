# docs/CONTRIBUTING.md describes these targets.

DIR      = .
PREFIX  ?= /usr/local
DIST     = dist
VERSION  = dev
ARCHES   = amd64 arm64
SYSTEMS  = linux darwin windows
BENCH    = .
# Where the feature is published, for `hostctl init` to name instead of copying it in.
FEATURE  =

# The linter, the tests and the programs are compiled alike, so that they share Go's cache.
export CGO_ENABLED := 0
export GOFLAGS     := $(shell go env GOFLAGS) -trimpath

HOST_OS   := $(or $(shell go env GOHOSTOS),$(error Go is not on PATH. Install Go 1.26 or later))
HOST_ARCH := $(shell go env GOHOSTARCH)
AGENT     := $(DIST)/linux-$(HOST_ARCH)/bulkhead
STAMPS    := -X bulkhead/internal/contract.Version=$(VERSION) $(FEATURE:%=-X bulkhead/hostctl/internal/cli.publishedFeature=%)
BUILD     := go build -ldflags '-s -w $(strip $(STAMPS))'

GOLANGCI_LINT := test/rig/tool.sh github.com/golangci/golangci-lint/v2/cmd/golangci-lint v2.15.0
ACTIONLINT    := test/rig/tool.sh github.com/rhysd/actionlint/cmd/actionlint v1.7.12
# gotestsum runs `go test`, and ends with every skip and failure by name.
GO_TEST        = "$$(test/rig/tool.sh gotest.tools/gotestsum v1.13.0)" --format-hide-empty-pkg --jsonfile $(DIST)/results/$@.json --

# zsh and sh leave the tilde in PREFIX=~/.local as it is.
override DIR    := $(DIR:~/%=$(HOME)/%)
override PREFIX := $(PREFIX:~/%=$(HOME)/%)
# Recipes read these from the environment, so that a path stays one word.
export DIR PREFIX

# The feature's version must be one that the Dev Container specification allows.
ifeq ($(shell echo '$(VERSION)' | grep -Ex 'dev|[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?'),)
$(error VERSION is "$(VERSION)". Give one such as 1.2.3)
endif

# A registry keeps the first upload of a version, so it is never a default.
ifneq ($(filter publish,$(MAKECMDGOALS)),)
$(if $(findstring /,$(REGISTRY)),,$(error Say where to publish, as REGISTRY=HOST/NAMESPACE))
$(if $(filter dev,$(VERSION)),$(error Say which version to publish, as VERSION=1.2.3))
endif

.PHONY: agent hostctl feature install release publish run docs check test lint cross unit e2e compat clients bench FORCE
.NOTPARALLEL:

agent: $(AGENT)

hostctl:
	$(BUILD) -o $(DIST)/hostctl ./hostctl

# Go knows what is out of date, so it is always asked.
$(DIST)/linux-%/bulkhead: FORCE
	GOOS=linux GOARCH=$* $(BUILD) -o $@ ./agent

feature: $(ARCHES:%=$(DIST)/linux-%/bulkhead)
	rm -rf $(DIST)/feature
	mkdir -p $(DIST)/feature/bulkhead/bin
	cp devcontainer-feature/src/bulkhead/* $(DIST)/feature/bulkhead/
ifneq ($(VERSION),dev)
	sed 's/^  "version": ".*"/  "version": "$(VERSION)"/' devcontainer-feature/src/bulkhead/devcontainer-feature.json \
		>$(DIST)/feature/bulkhead/devcontainer-feature.json
endif
	for arch in $(ARCHES); do cp $(DIST)/linux-$$arch/bulkhead $(DIST)/feature/bulkhead/bin/bulkhead-linux-$$arch || exit; done

install: agent hostctl feature
	mkdir -p "$$PREFIX/bin" "$$PREFIX/lib/bulkhead"
	install $(DIST)/hostctl "$$PREFIX/bin/"
	rm -rf "$$PREFIX/lib/bulkhead/feature"
	cp -R $(DIST)/feature/bulkhead "$$PREFIX/lib/bulkhead/feature"
ifeq ($(HOST_OS),linux)
	install $(AGENT) "$$PREFIX/bin/"
	ln -sf bulkhead "$$PREFIX/bin/bulkhead-shell"
endif
	@[ "$$(command -v hostctl)" -ef "$$PREFIX/bin/hostctl" ] || echo "Installed. To run hostctl by name, put $$PREFIX/bin first on your PATH."

ifeq ($(HOST_OS),linux)
PORTABLE := ./agent/... ./internal/... ./hostctl/...
E2E      := ./test/e2e/... ./test/rig/... ./test/bench/... ./test/skipped
# What `make test` runs besides. The slowest packages come first, so that none is left to run alone at the end.
SLOWEST  := ./test/e2e/hostctl ./test/clients/... ./test/e2e/memory ./test/e2e/repository ./test/compat

run: agent
	@exec $(AGENT) serve --root "$$DIR" --print-url $(FLAGS)
else
PORTABLE := ./internal/... ./hostctl/...
E2E      := ./test/e2e/feature/... ./test/e2e/hostctl/...

run:
	$(MAKE) install PREFIX=$(DIST)/host ARCHES=$(HOST_ARCH)
	@exec $(DIST)/host/bin/hostctl up "$$DIR" $(FLAGS)
endif

docs:
	go test ./agent/internal/app/cli ./hostctl/internal/cli -run 'Reference|Snapshot' -update

# Go's cache skips the packages that no change has reached.
check: lint
	$(GO_TEST) $(PORTABLE)

# The packages of e2e, compat and clients share one run.
test: lint cross unit
	$(MAKE) --no-print-directory e2e E2E='$(SLOWEST) $(E2E)'
	@go run ./test/skipped $(DIST)/results/unit.json $(DIST)/results/e2e.json

lint:
	go mod tidy -diff
	linter=$$($(GOLANGCI_LINT)) && GOOS=linux "$$linter" run ./...
	if test/rig/require.sh shellcheck shellcheck; then \
		find . -path ./dist -prune -o \( -name '*.sh' -o -path ./.ci/run \) -exec shellcheck {} +; \
	else [ $$? = 1 ]; fi
	linter=$$($(ACTIONLINT)) && "$$linter" .github/workflows/*.yml

cross:
	GOOS=darwin GOARCH=arm64 $(BUILD) -o /dev/null ./hostctl
	GOOS=windows GOARCH=amd64 $(BUILD) -o /dev/null ./hostctl

# The race detector needs a C compiler.
unit:
	if test/rig/require.sh build-essential cc; then CGO_ENABLED=1 $(GO_TEST) -race $(PORTABLE); \
	else [ $$? = 1 ] && $(GO_TEST) $(PORTABLE); fi

# Go's test cache cannot see the engine or the kernel, hence -count=1.
# The tests often wait, so one more package runs than there are processors.
e2e:
	test/rig/with-engine.sh $(GO_TEST) -p=$$(($$(getconf _NPROCESSORS_ONLN) + 1)) -count=1 -timeout=30m $(E2E)

compat:
ifeq ($(HOST_OS),linux)
	test/rig/with-engine.sh $(GO_TEST) -count=1 -timeout=30m ./test/compat
endif

clients:
ifeq ($(HOST_OS),linux)
	test/rig/with-engine.sh $(GO_TEST) -count=1 -timeout=30m ./test/clients/...
endif

bench:
	test/rig/with-engine.sh go test -v -run='^$$' -bench='$(BENCH)' -benchtime=1x -timeout=2h ./test/bench ./test/clients

# An archive unpacks to the layout of `make install`, with completions and the
# manual. Unpacked by root, its files must not go to the builder's uid.
release: feature hostctl
	rm -rf $(DIST)/release
	mkdir -p $(DIST)/completions
	for shell in bash zsh fish powershell; do $(DIST)/hostctl completion $$shell >$(DIST)/completions/hostctl.$$shell || exit; done
	set -e; for os in $(SYSTEMS); do for arch in $(ARCHES); do \
		name=bulkhead-$(VERSION)-$$os-$$arch; tree=$(DIST)/release/$$name; \
		mkdir -p $$tree/bin $$tree/lib/bulkhead; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o $$tree/bin/ ./hostctl; \
		cp -R README.md docs $(DIST)/completions $$tree/; \
		cp -R $(DIST)/feature/bulkhead $$tree/lib/bulkhead/feature; \
		if [ $$os = linux ]; then \
			ln $$tree/lib/bulkhead/feature/bin/bulkhead-linux-$$arch $$tree/bin/bulkhead; \
			ln -s bulkhead $$tree/bin/bulkhead-shell; \
		fi; \
		if [ $$os = windows ]; then (cd $(DIST)/release && zip -qr $$name.zip $$name); \
		else tar -C $(DIST)/release --owner=0 --group=0 -czf $$tree.tar.gz $$name; fi; \
		rm -r $$tree; \
	done; done
	cd $(DIST)/release && shasum -a 256 bulkhead-* >SHA256SUMS

registry_host = $(firstword $(subst /, ,$(REGISTRY)))

publish: feature
	devcontainer features publish $(DIST)/feature --registry $(registry_host) --namespace $(REGISTRY:$(registry_host)/%=%)
