# `make demo` and `make test` install what they need. docs/development.md lists the other targets.

PYTHON ?= /usr/bin/python3
CLANG ?= $(firstword $(wildcard /usr/bin/clang /usr/bin/clang-[0-9]*) clang)
CFLAGS ?= -O2 -g
BUILD := build
EXTENSION := hsprobe/_core.abi3.so
UNPACKER := hsprobe/_unpack.abi3.so
# Without Zydis 4 or Capstone, which have these headers, only `disassemble` on their CPU is lost.
with_header = $(if $(wildcard /usr/include/$1 /usr/local/include/$1),hsprobe/_$2.abi3.so)
DECODERS := $(call with_header,Zydis/Disassembler.h,zydis) $(call with_header,capstone/arm64.h,capstone)
DWARF_READER := hsprobe/_read_dwarf

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-unused-parameter -Wno-missing-field-initializers
INCLUDES := -Inative $(addprefix -isystem ,$(wildcard /usr/include/libdwarf /usr/include/libdwarf-[0-9]))
PYTHON_INCLUDE = -isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
LANGUAGE := -std=c11 -D_GNU_SOURCE -fno-strict-aliasing $(INCLUDES)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(if $(CI),-Werror) -MMD -MP -pthread
LIBRARIES := -lelf -lz -l:libstdc++.so.6 -ldl -pthread
SANITIZERS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all

SOURCES := $(sort $(shell find native -name '*.c' -not -path '*/unpack/*' -not -path '*/dwarf/*' \
    -not -path '*/zydis/*' -not -path '*/capstone/*'))
UNPACKER_SOURCES := $(wildcard native/unpack/*.c native/python/unpack/*.c native/cpu/*.c) \
    native/base/error.c native/target/file_kinds.c
DWARF_SOURCES := $(wildcard native/dwarf/*.c native/base/*.c native/cpu/*.c) \
    $(addprefix native/layout/,probe.c profile.c table.c)
CORE_SOURCES := $(filter-out native/python/%,$(SOURCES))
UNIT_SOURCES := $(wildcard tests/unit/*.c)
C_FILES := $(sort $(shell find native tests -name '*.[ch]' -not -path '*/workloads/*'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/release/%.o)
UNPACKER_OBJECTS := $(UNPACKER_SOURCES:%.c=$(BUILD)/release/%.o)
decoder_objects = $(patsubst %.c,$(BUILD)/release/%.o,$(wildcard native/$1/*.c native/python/$1/*.c))
ZYDIS_OBJECTS := $(call decoder_objects,zydis)
CAPSTONE_OBJECTS := $(call decoder_objects,capstone)
DWARF_OBJECTS := $(DWARF_SOURCES:%.c=$(BUILD)/release/%.o)
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/release/%.o,$(CORE_SOURCES) $(UNIT_SOURCES))
SANITIZED_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o,$(CORE_SOURCES) $(UNIT_SOURCES))
SANITIZED_EXTENSION := $(BUILD)/sanitized/_core.abi3.so
SANITIZED_EXTENSION_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o,$(SOURCES) tests/fuzz/trace_reads.c)
THREADED_EXTENSION := $(BUILD)/threaded/_core.abi3.so
THREADED_OBJECTS := $(SOURCES:%.c=$(BUILD)/threaded/%.o)
FUZZED_OBJECTS := $(CORE_SOURCES:%.c=$(BUILD)/fuzz/%.o)
FUZZERS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/fuzz/fuzz_*.c))

LINTERS := $(BUILD)/linters
PACKAGERS := $(BUILD)/packagers
DIST ?= dist
COVERAGE := $(abspath $(BUILD)/coverage)
COVERERS := $(BUILD)/coverers
COVERED ?= tests/integration tests/matrix
# One more than the processors, as tests also wait for JVMs and debuggers.
WORKERS ?= $(shell expr $$(nproc) + 1)
PYTEST = $(PYTHON) -m pytest -n $(WORKERS) --maxprocesses 5 --dist loadfile $(PYTEST_FLAGS)
PARALLEL = $(MAKE) --no-print-directory -j$(shell nproc)

.PHONY: all demo test test-unit test-integration test-matrix test-packaging test-fuzz \
    coverage bench profiles fuzz fuzz-cores docs wheel lint format clean

.SECONDARY:

all: $(EXTENSION) $(UNPACKER) $(DECODERS) $(DWARF_READER)

demo:
	@tools/install-packages demo
	@$(PARALLEL) all
	@$(PYTHON) -m tools.demo

test:
	@tools/install-packages test
	@$(PARALLEL) all $(BUILD)/unit $(BUILD)/unit-sanitized $(SANITIZED_EXTENSION)
	@$(MAKE) --no-print-directory test-unit test-integration

test-unit: $(BUILD)/unit $(BUILD)/unit-sanitized
	CK_XML_LOG_FILE_NAME=$(BUILD)/unit.xml $(BUILD)/unit
	CK_XML_LOG_FILE_NAME=$(BUILD)/unit-sanitized.xml $(BUILD)/unit-sanitized

test-integration: all $(SANITIZED_EXTENSION)
	$(PYTEST) tests/integration --junitxml=$(BUILD)/integration.xml

test-matrix:
	@tools/install-packages matrix
	@$(PARALLEL) all $(THREADED_EXTENSION)
	$(PYTHON) -m tools.jdks
	$(PYTEST) tests/matrix --junitxml=$(BUILD)/matrix.xml

test-packaging:
	@tools/install-packages matrix
	@$(PARALLEL) all
	$(PYTEST) tests/packaging --junitxml=$(BUILD)/packaging.xml

test-fuzz:
	@tools/install-packages fuzz
	@$(PARALLEL) all $(FUZZERS)
	$(PYTEST) -n 0 tests/fuzz --junitxml=$(BUILD)/fuzz.xml

# The counting extensions take the usual ones' place. Their old date has the next `make` undo that.
coverage: export PYTHONUSERBASE = $(COVERAGE)/user
coverage: export COVERAGE_RCFILE = $(CURDIR)/pyproject.toml
coverage: export COVERAGE_FILE = $(COVERAGE)/data/python
coverage: export CHECKOUT = $(CURDIR)
coverage:
	@tools/install-packages matrix
	@rm -rf $(EXTENSION) $(UNPACKER) $(DECODERS) $(DWARF_READER) $(COVERAGE)/data $(COVERAGE)/user
	@$(MAKE) --no-print-directory $(COVERERS)/installed
	@$(PARALLEL) BUILD=$(COVERAGE) CFLAGS='-O0 --coverage' LDFLAGS=--coverage all $(COVERAGE)/unit
	@touch -d @0 $(EXTENSION) $(UNPACKER) $(DECODERS) $(DWARF_READER)
	@find $(COVERAGE) -name '*.gcda' -delete
	@site=$$($(PYTHON) -c 'import site; print(site.USER_SITE)') && \
	    install -D -t $$site tests/usercustomize.py && \
	    realpath $(COVERERS)/lib/*/site-packages >$$site/coverers.pth
	-$(COVERAGE)/unit
	-COVERAGE_PROCESS_START=$(COVERAGE_RCFILE) $(PYTEST) $(COVERED)
	$(COVERERS)/bin/coverage combine --quiet
	$(COVERERS)/bin/coverage report --show-missing --skip-covered
	$(COVERERS)/bin/gcovr --filter native/ --gcov-ignore-parse-errors=all $(COVERAGE)

bench:
	@tools/install-packages matrix
	@$(PARALLEL) all
	$(PYTHON) -m tests.bench $(BENCH)

fuzz:
	@tools/install-packages fuzz
	@$(PARALLEL) all $(FUZZERS)
	$(PYTHON) -m tests.fuzz.parsers $(FUZZ_FLAGS)

fuzz-cores:
	@tools/install-packages matrix
	@$(PARALLEL) all $(SANITIZED_EXTENSION)
	$(PYTHON) -m tests.fuzz.cores $(FUZZ_FLAGS)

profiles: all
	$(PYTHON) -m tools.profiles

docs: all
	$(PYTHON) -m tools.reference

# The wheel is built from the sdist, which shows that one to be complete.
wheel:
	@tools/install-packages wheel
	@$(MAKE) --no-print-directory $(PACKAGERS)/installed
	rm -rf $(BUILD)/wheel hsprobe.egg-info
	$(PACKAGERS)/bin/python -m build --outdir $(BUILD)/wheel >$(BUILD)/wheel.log
	$(PACKAGERS)/bin/auditwheel repair --strip --wheel-dir $(DIST) $(BUILD)/wheel/*.whl
	cp $(BUILD)/wheel/*.tar.gz $(DIST)

$(EXTENSION): $(OBJECTS)
	@$(CC) -shared $(LDFLAGS) -o $@.new $^ $(LIBRARIES) && mv $@.new $@

$(UNPACKER): $(UNPACKER_OBJECTS)
	@$(CC) -shared $(LDFLAGS) -o $@.new $^ -larchive -lz -lzstd && mv $@.new $@

hsprobe/_zydis.abi3.so: $(ZYDIS_OBJECTS)
	@$(CC) -shared $(LDFLAGS) -o $@.new $^ -lZydis && mv $@.new $@

hsprobe/_capstone.abi3.so: $(CAPSTONE_OBJECTS)
	@$(CC) -shared $(LDFLAGS) -o $@.new $^ -lcapstone && mv $@.new $@

$(DWARF_READER): $(DWARF_OBJECTS)
	@$(CC) $(LDFLAGS) -o $@.new $^ -ldwarf && mv $@.new $@

$(BUILD)/unit: $(UNIT_OBJECTS)
	@$(CC) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(shell pkg-config --libs check)

$(BUILD)/unit-sanitized: $(SANITIZED_OBJECTS)
	@$(CC) $(SANITIZERS) -o $@ $^ $(LIBRARIES) $(shell pkg-config --libs check)

# The mutator learns what a command reads by standing in front of the target's readers.
$(SANITIZED_EXTENSION): $(SANITIZED_EXTENSION_OBJECTS)
	@$(CC) -shared $(SANITIZERS) -o $@.new $^ $(LIBRARIES) \
	    -Wl,--wrap=hs_target_read,--wrap=hs_target_peek,--wrap=hs_target_view \
	    -Wl,--wrap=hs_session_open && mv $@.new $@

$(THREADED_EXTENSION): $(THREADED_OBJECTS)
	@$(CC) -shared -fsanitize=thread -o $@.new $^ $(LIBRARIES) && mv $@.new $@

$(BUILD)/fuzz/libhsprobe.a: $(FUZZED_OBJECTS)
	@rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/fuzz/fuzz_%: $(BUILD)/fuzz/tests/fuzz/fuzz_%.o $(BUILD)/fuzz/libhsprobe.a
	@$(CLANG) $(SANITIZERS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES)

$(BUILD)/release/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(if $(filter native/python/%,$<),$(PYTHON_INCLUDE)) $(CFLAGS) -fPIC -fvisibility=hidden -c -o $@ $<

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	@$(COMPILE) $(PYTHON_INCLUDE) $(SANITIZERS) -fPIC -fvisibility=hidden -c -o $@ $<

$(BUILD)/threaded/%.o: %.c
	@mkdir -p $(@D)
	@$(COMPILE) $(PYTHON_INCLUDE) -O1 -g1 -fsanitize=thread -fPIC -fvisibility=hidden -c -o $@ $<

$(BUILD)/fuzz/%.o: %.c
	@mkdir -p $(@D)
	@$(CLANG) $(LANGUAGE) -MMD -MP $(SANITIZERS) -fsanitize=fuzzer-no-link -c -o $@ $<

$(LINTERS)/installed: tools/lint-requirements.txt
$(PACKAGERS)/installed: tools/wheel-requirements.txt
$(COVERERS)/installed: tools/coverage-requirements.txt
$(LINTERS)/installed $(PACKAGERS)/installed $(COVERERS)/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -r $^
	touch $@

lint: $(LINTERS)/installed
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m tools.layers
	$(LINTERS)/bin/ruff format --check
	$(LINTERS)/bin/ruff check
	$(LINTERS)/bin/mypy
	PYTHONPATH=. $(LINTERS)/bin/lint-imports --no-cache
	@$(PARALLEL) $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

$(BUILD)/tidy/%.ok: % .clang-tidy
	@mkdir -p $(@D)
	@echo "clang-tidy $<"
	@clang-tidy --quiet $< -- $(LANGUAGE) $(PYTHON_INCLUDE) 2>/dev/null
	@touch $@

format: $(LINTERS)/installed
	@clang-format -i $(C_FILES)
	$(LINTERS)/bin/ruff check --quiet --select I --fix
	$(LINTERS)/bin/ruff format --quiet

clean:
	rm -rf $(BUILD) $(EXTENSION) $(UNPACKER) $(DECODERS) $(DWARF_READER)

-include $(OBJECTS:.o=.d) $(UNPACKER_OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d) $(SANITIZED_OBJECTS:.o=.d) \
    $(ZYDIS_OBJECTS:.o=.d) $(CAPSTONE_OBJECTS:.o=.d) \
    $(DWARF_OBJECTS:.o=.d) $(SANITIZED_EXTENSION_OBJECTS:.o=.d) $(FUZZED_OBJECTS:.o=.d) \
    $(THREADED_OBJECTS:.o=.d)
