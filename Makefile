# `make test` needs only Go. The other targets say what more they need.

# The commit of the last release, against which `make compat` checks the API.
RELEASED := 1f862ae

TOOLS ?= $(CURDIR)/.tools
# Real files with their expected listings. They are too large for the repository, so their checks are optional.
CONFORMANCE ?= $(wildcard $(CURDIR)/../shared/conformance)
CONFORMANCE_SETS := public cases refusals $(addprefix more/,python jax models gguf hdf5 keras onnx public) \
	$(addprefix wider/,quantized adapters zarr filters meaning objects vectors)
FUZZTIME ?= 10m

export TENSORIO_PYTHON ?= $(TOOLS)/bin/python
export TENSORIO_ONNX_PYTHON ?= $(TOOLS)/envs/onnx/bin/python
export TENSORIO_ARRAYS_PYTHON ?= $(TOOLS)/envs/arrays/bin/python
export TENSORIO_LLAMA_CPP ?= $(TOOLS)/envs/llama
export TENSORIO_WEED ?= $(TOOLS)/bin/weed
# A cache that checkouts share hands back findings with the paths of another, whose nolint comments are then not seen.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
crosscheck conformance: export TENSORIO_CONFORMANCE := $(abspath $(CONFORMANCE))

MODULES := . internal/peers internal/engine/simd/gen .ci/apicheck
PYTHON_FILES = $(shell git ls-files '*.py')

.PHONY: test tools lint crosscheck conformance race cross safety fuzz compat install-check scaling bench bench-released

# Vetting is left to lint, since it is slow in a fresh clone.
test:
	go test -vet=off ./...

# Python with the reference libraries, the linters and an S3 server. Needs micromamba.
# onnx, TensorStore and llama.cpp would hold PyTorch back, so each has an environment of its own.
tools:
	@.ci/environment .ci/tools.txt $(TOOLS)
	@.ci/environment .ci/tools-onnx.txt $(TOOLS)/envs/onnx
	@.ci/environment .ci/tools-arrays.txt $(TOOLS)/envs/arrays
	@.ci/environment .ci/tools-llama.txt $(TOOLS)/envs/llama

lint: tools
	@unformatted=$$(gofmt -l $$(git ls-files '*.go')); test -z "$$unformatted" || { echo "needs gofmt: $$unformatted"; exit 1; }
	set -e; for module in $(MODULES); do (cd $$module; go mod tidy -diff; go vet ./...; $(TOOLS)/bin/golangci-lint run ./...); done
	$(TOOLS)/bin/actionlint .github/workflows/*.yml
	$(TOOLS)/bin/ruff check $(PYTHON_FILES)
	$(TOOLS)/bin/ruff format --check $(PYTHON_FILES)
	set -e; for folder in $(sort $(dir $(PYTHON_FILES))); do $(TOOLS)/bin/mypy --config-file mypy.ini $$folder*.py; done

# Our files in Python, Python's files here, and the recipes against their libraries.
crosscheck: tools
ifeq ($(CONFORMANCE),)
	@echo "skipped: copying the conformance files for Python to read; CONFORMANCE names no folder"
endif
	cd internal/peers && go test -count=1 -timeout 30m ./...

# Needs python3, and CONFORMANCE to name a folder of real files with their expected listings.
conformance:
ifeq ($(CONFORMANCE),)
	@echo "skipped: listing the conformance files, and loading them with generated code; CONFORMANCE names no folder"
else
	go build -o bin/tensorio ./cmd/tensorio
	python3 $(CONFORMANCE)/check.py bin/tensorio $(addprefix $(CONFORMANCE)/,$(CONFORMANCE_SETS))
	python3 $(CONFORMANCE)/check.py bin/tensorio $(CONFORMANCE)/wider/pipelines --only '^(?!diffusion$$)'
	@# One of these three wants float32 weights rounded to their config's float16. We give what is stored.
	python3 $(CONFORMANCE)/check.py bin/tensorio $(CONFORMANCE)/wider/pipelines --only '^diffusion$$' | grep -E 'conformance: [23] passed'
	go test -count=1 -timeout 30m -run Conformance ./cmd/tensorio
endif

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
	go test -count=1 -timeout 45m ./internal/test/safety -thorough

fuzz:
	set -e; for package in ./internal/test/safety ./internal/compress/inflate ./record; do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 30x $$package; done; done

# Needs git, and a clone that is deep enough to have RELEASED.
compat:
	go -C .ci/apicheck test .
	.ci/compat $(RELEASED)

# A new module gets the library from git and from a module zip. Needs git.
install-check:
	.ci/install-check

scaling:
	go test -run '^$$' -bench Scaling -benchtime 1x -timeout 30m ./internal/test/safety ./record

# Rewrites the tables in docs/performance.md and the chart.
bench: tools
	cd internal/peers && go run ./bench $(BENCHFLAGS)

# Times each row of the benchmark beside the same row at RELEASED. Needs git.
bench-released: tools
	rm -rf bin/released && mkdir -p bin/released
	git archive $(RELEASED) | tar -x -C bin/released
	go -C bin/released/internal/peers build -o $(CURDIR)/bin/bench-released ./bench
	rm -rf bin/released
	cd internal/peers && go run ./bench -against $(CURDIR)/bin/bench-released $(BENCHFLAGS)
