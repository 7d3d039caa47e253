VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2
CXXFLAGS ?= $(CFLAGS)
PYTHON ?= /usr/bin/python3

WARNINGS := -Wall -Wextra -Wshadow -Wconversion
# Contraction would change the last bit of `random` and of formulas from one processor to the next.
OWN_FLAGS = -D_GNU_SOURCE -DVKRUN_VERSION='"$(VERSION)"' -Iinclude -I$(BUILD)/tables $(PACKAGE_FLAGS) -pthread \
	-ffp-contract=off -ftree-vectorize -fno-tree-slp-vectorize $(WARNINGS) $(VARIANT_FLAGS)
SOURCES := $(wildcard src/*/*.c src/*/*.cpp)
OBJECTS := $(SOURCES:%=$(BUILD)/%.o)

all: $(BUILD)/vkrun
-include $(BUILD)/config.mk $(OBJECTS:.o=.d)

$(BUILD)/config.mk: src/configure
	@mkdir -p $(@D)
	@CC='$(CC)' LDFLAGS='$(LDFLAGS)' src/configure $(@D) >$@.new && mv $@.new $@

$(BUILD)/tables/made: src/tables.py $(REGISTRY)
	$(PYTHON) src/tables.py $(REGISTRY) $(GRAMMAR) $(@D) && touch $@

$(BUILD)/%.c.o: %.c | $(BUILD)/tables/made
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(OWN_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/%.cpp.o: %.cpp
	@mkdir -p $(@D)
	$(CC) -std=c++17 $(OWN_FLAGS) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/vkrun: $(OBJECTS)
	$(CC) -pthread $(VARIANT_FLAGS) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(PACKAGE_LIBS)

$(BUILD)/tests/%: tests/bench/%.c
	@mkdir -p $(@D)
	$(CC) $(OWN_FLAGS) $(CFLAGS) $(LDFLAGS) $< -o $@ -Wl,--as-needed $(PACKAGE_LIBS)

$(BUILD)/tests/%: tests/tools/%.c
	@mkdir -p $(@D)
	$(CC) $(OWN_FLAGS) $(CFLAGS) $(LDFLAGS) $< -o $@

bench: $(BUILD)/vkrun $(addprefix $(BUILD)/tests/,floor peak stb_png)
	$(PYTHON) -B tests/bench/main.py $(BUILD) $(WORKLOADS)

LIBRARY := $(filter-out $(BUILD)/src/cli/%,$(OBJECTS))
$(BUILD)/tests/unit_tests: $(patsubst %,$(BUILD)/%.o,$(wildcard tests/unit/*.c)) $(LIBRARY)
	$(CC) -pthread $(VARIANT_FLAGS) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(PACKAGE_LIBS)
$(BUILD)/tests/shim.so: tests/tools/shim.c
	$(CC) $(OWN_FLAGS) $(CFLAGS) -shared -fPIC $< -o $@
sanitize:
	$(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g' VARIANT_FLAGS='-DVKRUN_SANITIZE -fsanitize=address,undefined -fno-sanitize-recover=all' $(BUILD)/sanitize/vkrun $(BUILD)/sanitize/tests/unit_tests
