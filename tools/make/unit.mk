# Each tests/unit/NAME_test.c is a program. tests/unit.bats runs them all.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))

$(BUILD)/tests/unit/%: tests/unit/%.c $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -MMD -MP -o $@ $< $(ARCHIVE) $(LIBS)

unit-tests: $(UNIT_TESTS)

.PHONY: unit-tests
-include $(UNIT_TESTS:=.d)
