# The stock seccomp filters are compiled during the build, by a program for the build machine.
CC_FOR_BUILD ?= cc
FILTER_ARCHITECTURE ?= $(patsubst powerpc%,ppc%,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))))
GENERATOR_SOURCES := tools/generate_filters.c src/seccomp/rules.c $(addprefix src/seccomp/,bpf.c libseccomp.c \
	syscalls.c) $(addprefix src/util/,buffer.c compat.c error.c io.c library.c memory.c strlist.c text.c)

$(BUILD)/generate_filters: $(GENERATOR_SOURCES) src/seccomp/filter.h src/seccomp/rules.h \
	src/util/library.h policy.h
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) $(PROJECT_CPPFLAGS) $(WARNINGS) $(WERROR) -o $@ $(GENERATOR_SOURCES) -ldl

$(BUILD)/stock_filters.inc: $(BUILD)/generate_filters
	$< $(FILTER_ARCHITECTURE) >$@

$(BUILD)/src/seccomp/filter.o: $(BUILD)/stock_filters.inc
