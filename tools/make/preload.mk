# The library that commands load under the landlock backend. The binary carries it as data.
# It must load into any program, so it takes none of the build's flags and names no C library.
PRELOAD_SOURCES := $(wildcard src/preload/library/*.c)
PRELOAD_FLAGS := -std=gnu11 -D_GNU_SOURCE -Isrc -Os -fPIC -fvisibility=hidden -fno-builtin \
	-fno-stack-protector -U_FORTIFY_SOURCE

$(BUILD)/redirect.so: $(PRELOAD_SOURCES) $(wildcard src/preload/library/*.h) src/preload/redirect_table.h
	@mkdir -p $(@D)
	$(CC) $(PRELOAD_FLAGS) $(WARNINGS) $(WERROR) -shared -nostdlib -s \
		-Wl,-Bsymbolic,-z,noexecstack,-z,noseparate-code,-z,norelro,--no-as-needed \
		-o $@ $(PRELOAD_SOURCES) -ldl

$(BUILD)/src/preload/preload.o: $(BUILD)/redirect.so
PROJECT_CPPFLAGS += -DREDIRECT_LIBRARY='"$(BUILD)/redirect.so"'

lint-preload:
	@clang-tidy --quiet $(PRELOAD_SOURCES) -- $(PRELOAD_FLAGS) -fno-caret-diagnostics

lint: lint-preload
.PHONY: lint-preload
