VERSION := 0.1.0
# With TOOLCHAIN=current, the shader compiler and Vulkan's headers and loader are conda-forge's. They lie outside
# the source, because an installed program goes on using them.
ifeq ($(TOOLCHAIN),current)
TOOLCHAIN_FOLDER ?= $(or $(XDG_DATA_HOME),$(HOME)/.local/share)/vkrun/toolchain
BUILD ?= build/current
export TOOLCHAIN_FOLDER
else
unexport TOOLCHAIN_FOLDER
endif
BUILD ?= build
PREFIX ?= /usr/local
PACKAGES ?= $(BUILD)
CFLAGS ?= -O2
CXXFLAGS ?= $(CFLAGS)
# The system's own, which is the one that sees the system's NumPy.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

GOALS := $(or $(MAKECMDGOALS),all)
.PHONY: all help setup demo install uninstall dist deb clean test quick sanitize lint format bench fuzz fuzzers
.DELETE_ON_ERROR:
.SECONDARY:

# What make learns about the libraries has to be learnt after setup has installed them.
ifneq ($(filter setup,$(GOALS)),)

setup:
	@src/setup $(GOALS)
	@$(if $(filter-out setup,$(GOALS)),$(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$$(nproc)) $(filter-out setup,$(GOALS)))
$(filter-out setup,$(GOALS)): setup
	@:

else

# One goal is made on every core, unless -j says otherwise. Several may depend on their order, as in `make clean all`.
ifeq ($(MAKELEVEL) $(words $(GOALS)),0 1)
MAKEFLAGS += -j$(shell nproc)
endif

# Starts a recipe's line. It prints a verb and the target in place of the command, or with -s nothing.
SAY = $(if $(V),,@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo '$1 $(or $2,$@)';))
QUIET = $(if $(V),,@)

all: $(BUILD)/vkrun $(BUILD)/compile_commands.json

define HELP
make [setup] GOAL, where setup first installs the packages that the goal needs

  all        build/vkrun, and build/compile_commands.json for editors
  demo       run jobs/saxpy.json
  install    the program, manual and examples, under PREFIX (/usr/local); uninstall removes them
  deb, dist  a Debian package; a source archive
  test       every test, also under ASan and UBSan; ONLY='files.*' selects by name
  quick      the same without those two
  lint       the linters; format reformats the code
  bench      the benchmarks; WORKLOADS selects
  fuzz       each fuzzer for FUZZ_SECONDS (300); FUZZERS selects
  clean      remove the build folder

TOOLCHAIN=current builds into build/current with conda-forge's shader compiler, and tests on its lavapipe.
BUILD names another build folder, and V=1 prints whole commands.
endef

help:
	@:$(info $(HELP))

demo: $(BUILD)/vkrun
	$(BUILD)/vkrun jobs/saxpy.json

clean:
	rm -rf $(BUILD)

# ---- Building

SOURCES := $(wildcard src/*/*.c src/*/*.cpp)
OBJECTS := $(SOURCES:%=$(BUILD)/%.o)
LIBRARY := $(filter-out $(BUILD)/src/cli/%,$(OBJECTS))

ifneq ($(filter-out help clean uninstall dist format,$(GOALS)),)
include $(BUILD)/config.mk
-include $(wildcard $(BUILD)/src/*/*.d $(BUILD)/tests/*/*.d $(BUILD)/lint/*/*/*.d)
endif

# Contraction would change the last bit of `random` and of formulas from one processor to the next.
# Vectorising straight-line code makes copies of small structs stall on the stores before them.
OWN_FLAGS = -D_GNU_SOURCE -DVKRUN_VERSION='"$(VERSION)"' -Iinclude -I$(BUILD)/tables $(PACKAGE_FLAGS) -pthread \
	-ffp-contract=off -ftree-vectorize -fno-tree-slp-vectorize -Wall -Wextra -Wshadow -Wconversion $(VARIANT_FLAGS)
# Nothing reads errno or the floating-point flags there, and keeping them would stop loops from vectorising.
$(BUILD)/src/program/arithmetic.c.o: OWN_FLAGS += -fno-math-errno -fno-trapping-math
COMPILE_C = $(CC) -std=gnu11 $(OWN_FLAGS) $(CPPFLAGS) $(CFLAGS)
COMPILE_CPP = $(CC) -std=c++17 $(OWN_FLAGS) $(CPPFLAGS) $(CXXFLAGS)
LINK = $(call SAY,link) $(CC) -pthread $(VARIANT_FLAGS) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(PACKAGE_LIBS)

$(BUILD)/config.mk: src/configure
	@mkdir -p $(@D)
	@CC='$(CC)' LDFLAGS='$(LDFLAGS)' src/configure $(@D) >$@

$(BUILD)/tables/made: src/tables.py $(REGISTRY) $(BUILD)/config.mk
	$(call SAY,generate,$(@D)) $(PYTHON) src/tables.py $(REGISTRY) $(GRAMMAR) $(@D) && touch $@

$(BUILD)/%.c.o: %.c $(BUILD)/tables/made
	@mkdir -p $(@D)
	$(call SAY,compile,$<) $(COMPILE_C) -MMD -MP -c $< -o $@

$(BUILD)/%.cpp.o: %.cpp
	@mkdir -p $(@D)
	$(call SAY,compile,$<) $(COMPILE_CPP) -MMD -MP -c $< -o $@

$(BUILD)/vkrun: $(OBJECTS)
	$(LINK)

COMMA := ,
JSON_STRING = "$(subst ",\",$(subst \,\\,$1))"
COMMAND_OF = {"directory":$(call JSON_STRING,$(CURDIR)),"file":"$1",\
	"command":$(call JSON_STRING,$(if $(filter %.c,$1),$(COMPILE_C),$(COMPILE_CPP)) -c $1)}

# The folders are prerequisites because they change when a file is added.
$(BUILD)/compile_commands.json: Makefile $(BUILD)/config.mk $(wildcard src/*/ tests/*/)
	@:$(file >$@,[$(subst } {,}$(COMMA){,$(foreach path,$(SOURCES) $(wildcard tests/*/*.c),$(call COMMAND_OF,$(path))))])

# ---- Installing

ROOT = $(DESTDIR)$(PREFIX)
PAGES := $(notdir $(wildcard man/*.[157]))
COMPLETIONS := bash:bash-completion/completions/vkrun zsh:zsh/site-functions/_vkrun fish:fish/vendor_completions.d/vkrun.fish

install: $(BUILD)/vkrun
	$(call SAY,install,$(ROOT)/bin/vkrun) install -D -m 755 $(BUILD)/vkrun '$(ROOT)/bin/vkrun'
	$(call SAY,install,the manual) for page in $(PAGES); do install -D -m 644 man/$$page '$(ROOT)/share/man/man'$${page##*.}/$$page || exit; done
	$(QUIET)install -D -m 644 man/changelog.md '$(ROOT)/share/doc/vkrun/changelog.md'
	$(call SAY,install,the examples) for file in $$(find jobs shaders -type f); do \
		install -D -m 644 $$file '$(ROOT)/share/vkrun/'$$file || exit; done
	$(call SAY,install,the completions) for entry in $(COMPLETIONS); do script=$$($(BUILD)/vkrun --completion $${entry%:*}) && \
		printf '%s\n' "$$script" | install -D -m 644 /dev/stdin '$(ROOT)/share/'$${entry#*:} || exit; done

uninstall:
	rm -f '$(ROOT)/bin/vkrun'
	for page in $(PAGES); do rm -f '$(ROOT)/share/man/man'$${page##*.}/$$page; done
	for entry in $(COMPLETIONS); do rm -f '$(ROOT)/share/'$${entry#*:}; done
	for file in $$(find jobs shaders -type f); do rm -f '$(ROOT)/share/vkrun/'$$file; done
	rm -f '$(ROOT)/share/doc/vkrun/changelog.md'
	for folder in '$(ROOT)/share/vkrun' '$(ROOT)/share/doc/vkrun'; do \
		test ! -d "$$folder" || find "$$folder" -type d -empty -delete; done

dist:
	@mkdir -p $(PACKAGES)
	tar --create --gzip --file $(PACKAGES)/vkrun-$(VERSION).tar.gz --transform 's,^,vkrun-$(VERSION)/,' --sort name \
		--owner 0 --group 0 --exclude __pycache__ Makefile README.md src include jobs shaders tests man .ci .clang-* .flake8

deb: $(BUILD)/vkrun
	$(if $(filter current,$(TOOLCHAIN)),$(error a Debian package cannot depend on conda-forge's libraries))
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/root PREFIX=/usr
	src/make-deb $(BUILD)/deb $(VERSION) $(PACKAGES) $(LOADED_LIBRARIES)

# ---- Testing

SANITIZERS := -DVKRUN_SANITIZE -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZERS := job expression npy npz safetensors gguf hdr ktx2 dds table spirv hlsl protocol simulator
FUZZ_SECONDS ?= 300
C_FILES := $(wildcard include/*/*.h src/*/*.[ch] src/*/*.cpp tests/*/*.[ch])

$(BUILD)/tests/unit_tests: $(patsubst %,$(BUILD)/%.o,$(wildcard tests/unit/*.c)) $(LIBRARY)
	$(LINK)

$(BUILD)/tests/floor $(BUILD)/tests/stb_png: $(BUILD)/tests/%: $(BUILD)/tests/bench/%.c.o
	$(call SAY,link) $(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ -Wl,--as-needed $(PACKAGE_LIBS)

$(BUILD)/tests/peak: $(BUILD)/tests/tools/peak.c.o
	$(call SAY,link) $(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

$(BUILD)/tests/%.so: tests/tools/%.c
	@mkdir -p $(@D)
	$(call SAY,compile,$<) $(CC) $(OWN_FLAGS) $(CFLAGS) -shared -fPIC $< -o $@

sanitize:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g' VARIANT_FLAGS='$(SANITIZERS)' \
		$(BUILD)/sanitize/vkrun $(BUILD)/sanitize/tests/unit_tests

ifeq ($(TOOLCHAIN),current)
test quick: export VK_DRIVER_FILES ?= $(wildcard $(TOOLCHAIN_FOLDER)/share/vulkan/icd.d/lvp_icd.*.json)
test quick: export VK_LAYER_PATH ?= $(TOOLCHAIN_FOLDER)/share/vulkan/explicit_layer.d
endif

test: sanitize
test quick: $(BUILD)/vkrun $(addprefix $(BUILD)/tests/,unit_tests peak shim.so pretend.so)
	$(PYTHON) tests/run.py $(BUILD) $(if $(filter quick,$@),--quick) $(if $(ONLY),'$(ONLY)')

bench: $(BUILD)/vkrun $(addprefix $(BUILD)/tests/,floor peak stb_png)
	$(PYTHON) -B tests/bench/main.py $(BUILD) $(WORKLOADS)

fuzz:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		VARIANT_FLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link' $(FUZZERS:%=$(BUILD)/fuzz/%)
	$(PYTHON) tests/fuzz/run.py $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZERS)

$(FUZZERS:%=$(BUILD)/%): $(BUILD)/%: $(BUILD)/tests/fuzz/%.c.o $(BUILD)/tests/fuzz/common.c.o $(LIBRARY)
	$(LINK) -fsanitize=fuzzer

format:
	clang-format -i $(C_FILES)
	$(PYTHON) -m black --quiet --line-length 120 src tests

$(BUILD)/lint/%.c.ok: %.c .clang-tidy $(BUILD)/tables/made
	@mkdir -p $(@D)
	$(call SAY,lint,$<) $(CC) -std=gnu11 $(OWN_FLAGS) -O2 -Werror -MMD -MP -c $< -o $@
	$(QUIET)clang-tidy --quiet $< -- -std=gnu11 $(OWN_FLAGS) 2>$@ || { cat $@; false; }

$(BUILD)/lint/%.cpp.ok: %.cpp .clang-tidy
	@mkdir -p $(@D)
	$(call SAY,lint,$<) clang-tidy --quiet $< -- -std=c++17 $(OWN_FLAGS) 2>$@ || { cat $@; false; }

lint: $(patsubst %,$(BUILD)/lint/%.ok,$(filter-out %.h,$(C_FILES)))
	$(QUIET)clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m flake8 src tests
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy src/tables.py
	shellcheck src/setup src/configure src/make-deb .ci/run

endif
