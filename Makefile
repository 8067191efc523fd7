# Thin fronts on the presets in CMakePresets.json.
.PHONY: build demo test conformance sanitize lint bench demo-deps test-deps conformance-deps

build: demo-deps
	cmake --preset default
	cmake --build --preset default

demo: build
	.venv/bin/python examples/demo.py

test conformance: %: %-deps
	cmake --preset test
	cmake --build --preset test
	ctest --preset $@

sanitize: test-deps
	cmake --preset sanitize
	cmake --build --preset sanitize
	ctest --preset sanitize

lint: test-deps
	scripts/lint

bench: conformance-deps build
	.venv/bin/python bench/run.py

demo-deps test-deps conformance-deps:
	@scripts/install-deps $(@:-deps=)
