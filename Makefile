VERSION := 1.0.0
PREFIX ?= /usr/local
BUILD ?= build
BINARY ?= sbxrun

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
# Packagers on newer compilers may want WERROR= .
WERROR ?= -Werror
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE \
	-D_FORTIFY_SOURCE=2
PROJECT_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -I. -Isrc -I$(BUILD) -include src/util/compat.h \
	-DSBXRUN_VERSION='"$(VERSION)"'
ALL_CFLAGS = $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(WERROR) $(HARDENING) $(CFLAGS)
ALL_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack $(LDFLAGS)
# The other libraries are loaded on first use: see src/util/library.h.
# This one every run needs, so it is linked statically where that is possible.
LIBCAP_NG ?= $(firstword $(wildcard $(shell $(CC) -print-file-name=libcap-ng.a)) -lcap-ng)
# Before glibc 2.34, dlopen() and timer_create() are not in libc itself.
LIBS = $(LIBCAP_NG) -ldl -lrt

# llhttp from 9.1 on if the compiler finds it, and otherwise http_parser. See tools/make/http.mk.
ifndef HTTP_PARSER
HTTP_PARSER := $(shell echo 'LLHTTP_VERSION_MAJOR LLHTTP_VERSION_MINOR' | \
	$(CC) $(CPPFLAGS) -E -P -include llhttp.h - 2>/dev/null | \
	awk 'END { print ($$1 * 100 + $$2 >= 901 ? "llhttp" : "http_parser") }')
endif

SOURCES := $(filter-out src/proxy/http_syntax_%,$(wildcard *.c src/*/*.c)) \
	src/proxy/http_syntax_$(HTTP_PARSER).c
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
# Everything but main(), for the unit tests and the fuzzers to link against.
ARCHIVE := $(BUILD)/libsbxrun.a

all: $(BINARY)

$(BINARY): $(BUILD)/sbxrun.o $(ARCHIVE)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

$(ARCHIVE): $(filter-out $(BUILD)/sbxrun.o,$(OBJECTS))
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# The compiler's own list of dependencies leaves out what the assembler includes.
$(BUILD)/src/mcp/catalog.o: src/mcp/tools.json

clean:
	rm -rf $(BUILD) $(BINARY)

.PHONY: all clean
.DELETE_ON_ERROR:

include $(sort $(wildcard tools/make/*.mk))
-include $(OBJECTS:.o=.d)
