# Thin fronts on the presets in CMakePresets.json.
.PHONY: build demo test conformance sanitize sanitize-threads lint bench gpu-bundle fuzz demo-deps test-deps conformance-deps

build: demo-deps
	cmake --preset default
	cmake --build --preset default

demo: build
	.venv/bin/python examples/demo.py

test conformance: %: %-deps
	cmake --preset test
	cmake --build --preset test
	ctest --preset $@

sanitize sanitize-threads: test-deps
	cmake --preset $(@:sanitize-%=%)
	cmake --build --preset $(@:sanitize-%=%)
	ctest --preset $(@:sanitize-%=%)

lint: test-deps
	scripts/lint

bench: conformance-deps
	cmake --preset test
	cmake --build --preset test
	.venv/bin/python bench/run.py

# The kernels and arrays of the simulator's tests are the seeds.
fuzz: test-deps build
	mkdir -p build-fuzz/seeds
	WARPMAT_SEEDS=$(CURDIR)/build-fuzz/seeds .venv/bin/pytest tests/sim -m "not conformance"
	cmake --preset fuzz
	cmake --build build-fuzz --target fuzz
	cd build-fuzz && bin/fuzz seeds -max_len=4096 -mutate_depth=2 -max_total_time=600

gpu-bundle: conformance-deps build
	.venv/bin/python bench/gpu_matmul.py build/gpu-bundle
	PYTHONPATH=tests .venv/bin/python -m gpu.bundle build/gpu-bundle

demo-deps test-deps conformance-deps:
	@scripts/install-deps $(@:-deps=)
