# `make test` needs only Go. The other targets say what more they need.

# The commit of the last release, against which `make compat` checks the API.
RELEASED := 6ce84f8

TOOLS ?= $(CURDIR)/.tools
CONFORMANCE ?= $(CURDIR)/../shared/conformance
FUZZTIME ?= 10m
APIDIFF := golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

export TENSORIO_PYTHON ?= $(TOOLS)/bin/python
export TENSORIO_WEED ?= $(TOOLS)/bin/weed
crosscheck conformance: export TENSORIO_CONFORMANCE := $(abspath $(CONFORMANCE))

MODULES := . internal/peers internal/engine/simd/gen
PYTHON_FILES = $(shell git ls-files '*.py')

.PHONY: test tools lint crosscheck conformance race cross safety fuzz compat install-check scaling bench

# Vetting is left to lint, since it is slow in a fresh clone.
test:
	go test -vet=off ./...

# Python with the reference libraries, the linters and an S3 server. Needs micromamba.
tools: $(TOOLS)/bin/python
$(TOOLS)/bin/python:
	micromamba create --yes --quiet --prefix $(TOOLS) --override-channels --channel conda-forge --file .ci/tools.txt

lint: tools
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	set -e; for module in $(MODULES); do (cd $$module; go mod tidy -diff; go vet ./...; $(TOOLS)/bin/golangci-lint run ./...); done
	$(TOOLS)/bin/ruff check $(PYTHON_FILES)
	$(TOOLS)/bin/ruff format --check $(PYTHON_FILES)
	set -e; for folder in $(sort $(dir $(PYTHON_FILES))); do $(TOOLS)/bin/mypy --config-file mypy.ini $$folder*.py; done

# Our files in Python, Python's files here, and the recipes against their libraries.
crosscheck: tools
	cd internal/peers && go test -count=1 -timeout 30m ./...

# Needs python3, and CONFORMANCE to name a folder of real files with their expected listings.
conformance:
	go build -o bin/tensorio ./cmd/tensorio
	python3 $(CONFORMANCE)/check.py bin/tensorio $(addprefix $(CONFORMANCE)/,public cases refusals)
	go test -count=1 -timeout 30m -run Conformance ./cmd/tensorio

# Needs a C compiler, as the race detector does.
race:
	go test -race -short -timeout 30m ./...

# Needs an amd64 Linux with qemu-user.
cross:
	GOOS=windows go vet ./...
	GOOS=darwin GOARCH=arm64 go vet ./...
	GOOS=js GOARCH=wasm go build ./...
	GOOS=wasip1 GOARCH=wasm go build ./...
	go test -short -tags purego ./...
	GOARCH=386 go test -short ./...
	GOARCH=arm64 go test -short -timeout 30m -exec qemu-aarch64 ./...
	GOARCH=s390x go test -short -timeout 30m -exec qemu-s390x ./...

# Damages every byte of each fixture, kills 600 saves, and tries the largest files.
safety:
	go test -count=1 -timeout 30m ./internal/test/safety -thorough

fuzz:
	set -e; for package in ./internal/test/safety ./internal/compress/inflate ./record; do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 30x $$package; done; done

compat:
	APIDIFF=$(APIDIFF) .ci/compat $(RELEASED)

# A new module gets the library from git and from a module zip. Needs git.
install-check:
	.ci/install-check

scaling:
	go test -run '^$$' -bench Scaling -benchtime 1x -timeout 30m ./internal/test/safety ./record

# Rewrites the tables in docs/performance.md and the chart.
bench: tools
	cd internal/peers && go run ./bench $(BENCHFLAGS)
