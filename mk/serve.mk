# The compiler's own list of dependencies leaves out what the assembler includes.
$(BUILD)/serve/catalog.o: serve/tools.json
