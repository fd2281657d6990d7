# `make` analyses the examples, `make test` runs the tests, and `make wheel` builds a wheel into
# dist/. Each first sets up what it needs.

.PHONY: run test lint docs benchmarks wheel setup tools

TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH):$(HOME)/.cargo/bin:$(HOME)/.local/bin
# Through env, because make looks a bare command up on the PATH that it was started with.
UV := env uv
CARGO := env cargo
ENGINE := --manifest-path engine/Cargo.toml
FUZZ := --manifest-path fuzz/Cargo.toml

run: setup
	.venv/bin/flowfit run

test: setup
	$(CARGO) test $(ENGINE) --locked --quiet
	.venv/bin/pytest --numprocesses auto --dist worksteal

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/snakefmt --check Snakefile workflow
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	$(CARGO) fmt $(ENGINE) --check
	$(CARGO) clippy $(ENGINE) --locked --all-targets --all-features -- --deny warnings
	$(CARGO) fmt $(FUZZ) --check
	@# Nothing is linked, so libFuzzer need not be built.
	CUSTOM_LIBFUZZER_PATH=unused/libfuzzer.a $(CARGO) clippy $(FUZZ) --locked --target-dir engine/target -- --deny warnings

docs: setup
	.venv/bin/python -m flowfit.analysis.database.reference > docs/tables.md
	.venv/bin/python tools/draw_pictures.py

benchmarks: setup
	.venv/bin/python benchmarks/accuracy.py
	.venv/bin/python benchmarks/capture_points.py
	.venv/bin/python benchmarks/speed.py
	.venv/bin/python benchmarks/scale.py
	.venv/bin/python benchmarks/paper_models.py
	.venv/bin/python benchmarks/report_size.py
	.venv/bin/python benchmarks/ns2_agreement.py
	.venv/bin/python benchmarks/simulator_speed.py
	.venv/bin/python benchmarks/simulated_accuracy.py
	.venv/bin/python benchmarks/recovery.py 2
	.venv/bin/python benchmarks/short_flows.py
	.venv/bin/python benchmarks/algorithm.py 377
	.venv/bin/python benchmarks/lab_speed.py
	.venv/bin/python benchmarks/lab_accuracy.py
	.venv/bin/python benchmarks/tor_speed.py
	.venv/bin/python benchmarks/tor_lab.py

# For glibc 2.17 or later, whatever this machine has. Its user needs no Rust and no compiler.
# The build has its own tools and its own target folder, so that cargo can reuse it the next time.
wheel: export UV_PROJECT_ENVIRONMENT := $(TOOLS)/wheel
wheel: export CARGO_TARGET_DIR := $(CURDIR)/engine/target/wheel
wheel: export MATURIN_PEP517_ARGS := --zig --compatibility manylinux2014
wheel: tools
	rm -f dist/flowfit-*.whl
	$(UV) run --locked --only-group wheel uv build --wheel --no-build-isolation --out-dir dist

tools:
	@sh tools/install-tools.sh "$(TOOLS)"

setup: tools
	$(UV) sync --locked
	@# Where Python is told to keep no bytecode, every job would compile flowfit again.
	@.venv/bin/python -m compileall -q src analysis collectors models reports workflow
