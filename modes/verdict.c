#include "modes/verdict.h"

#include "base/text.h"
#include "json.h"
#include "modes/report.h"
#include "workspace/changes.h"
#include "workspace/owner.h"

#include <string.h>

int open_named_layer(const struct invocation *invocation, enum layer_access access,
                     struct layer *layer, struct strlist *paths, struct error *error)
{
    if (layer_open(layer, invocation->operand, access, error) < 0)
        return -1;
    owner_assume_rights();
    if (!paths)
        return 0;
    return layer_open_trees(layer, error) < 0
               ? -1
               : changes_select(layer, invocation->command, paths, error);
}

void verdict_fail(struct verdict *verdict)
{
    verdict->status = "failed";
    verdict->exit_code = EXIT_OWN_FAILURE;
}

static void add_remark(struct buffer *out, const char *kind, const char *text)
{
    buffer_printf(out, "%s: ", kind);
    text_add_printable(out, text, strlen(text), "");
    buffer_add_char(out, '\n');
}

void verdict_add_text(struct buffer *out, const struct verdict *verdict)
{
    buffer_add(out, verdict->text.data, verdict->text.length);
    STRLIST_EACH (warning, &verdict->warnings)
        add_remark(out, "warning", warning);
    if (verdict->exit_code)
        add_remark(out, "error", verdict->error.text);
}

int verdict_report(const struct invocation *invocation, const struct layer *layer,
                   const struct verdict *verdict)
{
    AUTO_BUFFER struct buffer json = {0}, text = {0};
    json_begin_object(&json, NULL);
    json_put_int(&json, "version", 1);
    json_put_bool(&json, "success", verdict->exit_code == 0);
    json_put_string(&json, "status", verdict->status);
    json_put_int(&json, "exit_code", verdict->exit_code);
    json_put_string(&json, "error", verdict->exit_code ? verdict->error.text : NULL);
    json_put_string(&json, "layer", layer->path);
    json_put_string(&json, "workdir", layer->workdir);
    json_put_raw(&json, NULL, verdict->json.data, verdict->json.length);
    json_put_strings(&json, "warnings", &verdict->warnings);
    json_end_object(&json);
    verdict_add_text(&text, verdict);
    return report_document(invocation, &json, &text, verdict->exit_code);
}

void verdict_free(struct verdict *verdict)
{
    buffer_free(&verdict->json);
    buffer_free(&verdict->text);
    strlist_free(&verdict->warnings);
}
