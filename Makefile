# Tools that the machine lacks are installed into .tools/ on first use.
#
# PROFILE=dev  builds quickly, with little optimization, into dist/dev/. The default is `release`, into dist/.
# LAYOUTS=...  builds and tests only these of split, fused and paired.
# ENVOY=...    names your own Envoy binary.
# ARGS=...     is passed on to the demo, the benchmark, the soak, the fuzzer, pytest or `cargo test`.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
MAKEFLAGS += --no-print-directory
export PATH := $(CURDIR)/.tools/node/bin:$(CURDIR)/.tools/venv/bin:$(PATH):$(CURDIR)/.tools/skopeo/bin

PROFILE := release
ALL_LAYOUTS := split fused paired
export LAYOUTS ?= $(ALL_LAYOUTS)
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)

ifeq ($(PROFILE),release)
DIST := dist
MODULE_PROFILE := module
COMMAND_FLAGS := --release -p toolgate-cli
COMMAND_FILE := $(TARGET_DIR)/release/toolgate
else ifeq ($(PROFILE),dev)
DIST := dist/dev
MODULE_PROFILE := module-dev
# --workspace selects the same dependency features as the tests, so both use one build of the dependencies.
COMMAND_FLAGS := --workspace --bin toolgate
COMMAND_FILE := $(TARGET_DIR)/debug/toolgate
else
$(error PROFILE is `$(PROFILE)`; it must be `release` or `dev`)
endif
export TOOLGATE ?= $(CURDIR)/$(DIST)/toolgate

COMMA := ,
SELECTED_LAYOUTS := $(subst $(COMMA), ,$(LAYOUTS))
ifneq ($(filter-out $(ALL_LAYOUTS),$(SELECTED_LAYOUTS))$(if $(SELECTED_LAYOUTS),,empty),)
$(error LAYOUTS is `$(LAYOUTS)`; it must list one or more of: $(ALL_LAYOUTS))
endif
SPLIT_FILTERS := $(if $(filter split,$(SELECTED_LAYOUTS)),mcp policy router)
FUSED_PACKAGE := $(if $(filter fused paired,$(SELECTED_LAYOUTS)),toolgate-fused)
MODULE_PACKAGES := $(addprefix -p ,$(SPLIT_FILTERS:%=toolgate-%-module) $(FUSED_PACKAGE))
MODULE_DIR := $(TARGET_DIR)/wasm32-unknown-unknown/$(MODULE_PROFILE)
DEMO_LAYOUT := $(or $(filter $(ALL_LAYOUTS),$(subst =, ,$(ARGS))),fused)

# $(call publish,FILE,NAME) puts a file in $(DIST) by renaming, which is safe while a gateway runs from there.
publish = mkdir -p $(DIST); cp $(1) $(DIST)/.$(2); mv $(DIST)/.$(2) $(DIST)/$(2); echo "    built $(DIST)/$(2)" >&2;
publish-module = $(call publish,$(MODULE_DIR)/$(1).wasm,$(2).wasm)

.PHONY: build dist modules command demo bench soak fuzz test lint lint-rust lint-python lint-js lint-shell \
	test-unit test-wasm test-envoy setup-rust setup-python setup-node setup-skopeo clean

build: modules command

modules: setup-rust
	@echo "==> Building the wasm modules ($(PROFILE); $(SELECTED_LAYOUTS))" >&2
	scripts/cargo-wasm build --profile $(MODULE_PROFILE) $(MODULE_PACKAGES)
	@$(foreach name,$(SPLIT_FILTERS),$(call publish-module,toolgate_$(name)_module,toolgate_$(name)))
	@$(if $(FUSED_PACKAGE),$(call publish-module,toolgate_fused,toolgate))

command:
	@echo "==> Building the toolgate command ($(PROFILE))" >&2
	cargo build --locked $(COMMAND_FLAGS)
	@$(call publish,$(COMMAND_FILE),toolgate)

dist:
	@$(MAKE) build PROFILE=release LAYOUTS="$(ALL_LAYOUTS)"
	python3 scripts/release.py dist dist/release

demo: setup-python
	@$(MAKE) build PROFILE=dev LAYOUTS=$(DEMO_LAYOUT)
	@echo "==> Running the demo" >&2
	@TOOLGATE=$(CURDIR)/dist/dev/toolgate python -m demo $(ARGS)

bench: build setup-python
	@PYTHONPATH=tests python -m bench $(ARGS)

soak: build setup-python
	@PYTHONPATH=tests python -m soak $(ARGS)

fuzz:
	@scripts/fuzz $(ARGS)

test: lint test-unit test-wasm test-envoy

test-unit:
	cargo test --locked --workspace $(ARGS)

# The JSON scanner's differential tests, with wasm's SIMD instructions.
test-wasm: setup-rust setup-node
	scripts/cargo-wasm build --profile $(MODULE_PROFILE) -p toolgate-json-wasm-test
	node shared/json/wasm-test/run.mjs $(MODULE_DIR)/toolgate_json_wasm_test.wasm

# One pytest session runs tests/ and integration/, so that they share their Envoy processes.
test-envoy: build setup-python setup-node setup-skopeo
	pytest $(ARGS)

lint: lint-shell lint-python lint-js lint-rust

# Cargo's own warnings, such as for an unused dependency, are denied too.
# The last check runs alone, so that no other crate can turn on a dependency's `std` feature.
lint-rust: setup-rust
	cargo fmt --all --check
	CARGO_BUILD_WARNINGS=deny cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --no-deps --document-private-items
	scripts/cargo-wasm clippy $(MODULE_PACKAGES) -- -D warnings
	scripts/cargo-wasm check -p toolgate-validate-no-std --features proof

lint-python: setup-python
	ruff format --check
	ruff check
	mypy
	mypy demo scripts tests/bench tests/soak integration/clients integration/servers

lint-js: setup-node
	npm --prefix integration run --silent lint

lint-shell: setup-python
	shellcheck .ci/run $$(grep -l '^#!.*bash' scripts/*)

setup-rust setup-python setup-node setup-skopeo:
	@scripts/$@

clean:
	rm -rf dist $(TARGET_DIR)
