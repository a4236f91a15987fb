/* Finds out which languages work by running them: a compiler on PATH may still lack its linker. */
#include "snippet/snippet.h"

#include "base/memory.h"
#include "run/sandbox.h"

#define PROBES_AT_ONCE 4
/* A slow compiler on a busy host still counts as working. */
#define PROBE_TIMEOUT_MS 60000

struct probe {
    size_t *running;
    bool works;
};

static void on_done(void *owner, struct result *result)
{
    struct probe *probe = owner;
    probe->works = result_succeeded(result);
    --*probe->running;
}

static void start_probe(struct probe *probe, struct loop *loop, const struct policy *policy,
                        const char *language)
{
    static const struct job_observer observer = {.done = on_done};
    struct job_spec spec = {.policy = policy, .observer = &observer, .owner = probe};
    AUTO_SNIPPET struct snippet snippet = {0};
    struct error error;
    if (snippet_prepare_probe(&snippet, &spec, language, &error) < 0)
        return;
    ++*probe->running;
    run_start(loop, NULL, &spec);
}

void snippet_working_languages(const struct policy *policy, struct strlist *names)
{
    AUTO_STRLIST struct strlist defined = {0};
    snippet_languages(policy, &defined);
    /* A layer and a published port serve one sandbox at a time, and no probe needs them. */
    struct policy lenient = *policy;
    lenient.timeout_ms = PROBE_TIMEOUT_MS;
    lenient.dry_run |= lenient.cow != NULL;
    lenient.cow = NULL;
    lenient.publish = (struct strlist){0};

    AUTO_FREE struct probe *probes = allocate(defined.count * sizeof *probes);
    struct loop *loop = loop_create();
    for (size_t next = 0, running = 0; next < defined.count || running;) {
        if (next < defined.count && running < PROBES_AT_ONCE) {
            probes[next].running = &running;
            start_probe(&probes[next], loop, &lenient, defined.items[next]);
            next++;
        } else if (loop_step(loop) < 0) {
            break;
        }
    }
    loop_free(loop);
    for (size_t i = 0; i < defined.count; i++)
        if (probes[i].works)
            strlist_add(names, defined.items[i]);
}
