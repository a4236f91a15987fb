# Both HTTP parsers change their structures, and so their sonames, with each minor version. The
# program asks for the one whose header it was compiled with.
HTTP_VERSION_MACRO_llhttp := LLHTTP_VERSION
HTTP_VERSION_MACRO_http_parser := HTTP_PARSER_VERSION
HTTP_VERSION_MACRO := $(HTTP_VERSION_MACRO_$(HTTP_PARSER))
$(if $(HTTP_VERSION_MACRO),,$(error HTTP_PARSER is llhttp or http_parser, not "$(HTTP_PARSER)"))

# Written only when it changes, so that another parser or version rebuilds what it must.
$(BUILD)/http_soname.h: FORCE
	@mkdir -p $(@D)
	@version=$$(echo '$(HTTP_VERSION_MACRO)_MAJOR $(HTTP_VERSION_MACRO)_MINOR' | \
		$(CC) $(CPPFLAGS) -E -P -include $(HTTP_PARSER).h -) || { \
		echo 'Install the headers of llhttp or http-parser: tools/setup does.' >&2; exit 1; }; \
	line=$$(echo "$$version" | \
		awk 'END { printf "#define HTTP_PARSER_SONAME \"lib$(HTTP_PARSER).so.%d.%d\"", $$1, $$2 }'); \
	[ "$$line" = "$$(cat $@ 2>/dev/null)" ] || echo "$$line" >$@

$(BUILD)/src/util/library.o $(BUILD)/src/proxy/http_syntax_$(HTTP_PARSER).o \
	$(BUILD)/generate_filters: $(BUILD)/http_soname.h

.PHONY: FORCE
