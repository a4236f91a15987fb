#include "cli/review.h"

#include "cli/mode_layer.h"
#include "cli/report.h"
#include "overlay/apply.h"
#include "overlay/change_report.h"
#include "overlay/owner_rights.h"
#include "overlay/patch.h"
#include "plan/plan.h"
#include "pty.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/runtime_dir.h"
#include "util/signals.h"
#include "util/text.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

struct review {
    const struct invocation *invocation;
    struct layer layer;
    int signals;
    bool keeps; /* something was wanted and is not applied, so the layer must not be lost */
    int status;
};

bool review_is_needed(const struct invocation *invocation, const struct job_spec *spec)
{
    return spec->policy->dry_run && !invocation->in && console_is_interactive(invocation);
}

static void print_text(const char *text)
{
    (void)write_all(STDOUT_FILENO, text, strlen(text));
}

static void print_error(const struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    layer_answer_add_text(&text,
                          &(struct layer_answer){.exit_code = EXIT_OWN_FAILURE, .error = *error});
    print_text(text.data);
}

/* Returns false at the end of input, or on a signal to stop. Ctrl-C gives an empty answer. */
static bool ask(const struct review *review, char *answer, size_t size)
{
    int keyboard = terminal_keyboard();
    /* Neither keys meant for the command nor replies that it made the terminal send are answers. */
    (void)tcflush(keyboard, TCIFLUSH);
    print_text("Apply the changes? [y]es, [n]o and drop them, [k]eep for later, [d]iff: ");
    struct pollfd sources[] = {{keyboard, POLLIN, 0}, {review->signals, POLLIN, 0}};
    struct signalfd_siginfo signal;
    *answer = '\0';
    if (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) < 0)
        return false;
    if (sources[1].revents) {
        print_text("\n");
        return read(review->signals, &signal, sizeof signal) == (ssize_t)sizeof signal &&
               signal.ssi_signo == SIGINT && signal.ssi_code == SI_KERNEL;
    }
    char line[64];
    ssize_t length = read(keyboard, line, sizeof line - 1);
    if (length <= 0) {
        print_text("\n");
        return false;
    }
    for (size_t i = 0, kept = 0; i < (size_t)length && kept < size - 1; i++) {
        if (!isspace((unsigned char)line[i]))
            answer[kept++] = (char)tolower((unsigned char)line[i]);
        answer[kept] = '\0';
    }
    return true;
}

static void apply(struct review *review)
{
    AUTO_APPLY_OUTCOME struct apply_outcome outcome = {0};
    AUTO_LAYER_ANSWER struct layer_answer answer = {0};
    AUTO_BUFFER struct buffer text = {0};
    struct apply_request request = {&(struct strlist){0}, review->invocation->apply_hooks, false};
    if (apply_layer(&review->layer, &request, &outcome, &answer.error) < 0)
        layer_answer_fail(&answer);
    apply_outcome_add_text(&answer.text, &outcome);
    strlist_add_all(&answer.warnings, &outcome.warnings);
    layer_answer_add_text(&text, &answer);
    print_text(text.data);
    if (answer.exit_code || outcome.conflicts.total)
        review->status = EXIT_OWN_FAILURE;
    review->keeps = answer.exit_code || outcome.conflicts.total || outcome.held_back.total;
}

/* Only an answer that says so drops the changes. */
static void prompt_for_action(struct review *review)
{
    struct error error;
    for (char answer[64]; ask(review, answer, sizeof answer) && !is_among(answer, "k keep");) {
        if (is_among(answer, "y yes a apply")) {
            apply(review);
            return;
        }
        if (is_among(answer, "n no q drop discard")) {
            print_text("dropped\n");
            return;
        }
        if (is_among(answer, "d diff") &&
            patch_print(&review->layer, NULL, STDOUT_FILENO, &error) < 0)
            print_error(&error);
    }
    review->keeps = true;
}

static void show_changes(struct review *review, const char *path)
{
    AUTO_CHANGE_LIST struct change_list changes = {0};
    AUTO_BUFFER struct buffer summary = {0};
    struct scan_request request = {.limit = DESCRIBE_MAX_LINES};
    struct error error;
    /* There is no layer if the run was refused. */
    if (layer_open(&review->layer, path, LAYER_LOCK, &error) < 0)
        return;
    owner_assume_rights();
    if (layer_open_trees(&review->layer, &error) < 0 ||
        changes_scan(&review->layer, &request, &changes, &error) < 0) {
        print_error(&error);
        review->keeps = true;
        return;
    }
    /* The command may have left the terminal with text hidden or in another character set. */
    buffer_add_string(&summary, "\033[m\017\033(B\n");
    describe_as_text(&summary, "changes", &changes);
    print_text(summary.data);
    if (changes.total)
        prompt_for_action(review);
}

/* Moves the layer out of the scratch directory, which the next run would remove. */
static void keep(const struct layer *layer, const struct scratch *scratch)
{
    AUTO_FREE char *parent = path_parent(scratch->path);
    AUTO_FREE char *kept = format_string("%s/layer-%s", parent, layer->id);
    AUTO_FREE char *text =
        rename(layer->path, kept) < 0
            ? format_string("cannot keep the changes: %s\n", strerror(errno))
            : format_string(
                  "What was not applied is kept in %s, for --diff, --apply or --discard.\n", kept);
    print_text(text);
}

/* The run is a plain --cow, in a scratch directory that lasts until the user has answered. */
int review_run(const struct invocation *invocation, struct loop *loop, const struct job_spec *spec,
               const struct console_hooks *hooks)
{
    struct error error;
    struct scratch scratch;
    struct plan *plan = plan_create(spec->policy, &error);
    if (!plan)
        return report_failure(invocation, STATUS_INVALID_POLICY, error.text);
    int made = scratch_create(&scratch, plan->layer, &error);
    plan_release(plan);
    if (made < 0)
        return report_failure(invocation, STATUS_SETUP_FAILED, error.text);

    AUTO_FREE char *path = path_join(scratch.path, "layer");
    struct policy policy = *spec->policy;
    struct job_spec layered = *spec;
    policy.dry_run = false;
    policy.cow = path;
    layered.policy = &policy;
    struct review review = {invocation, .layer = LAYER_CLOSED};
    review.status = console_run(invocation, loop, &layered, hooks);

    sigset_t stops; /* the console has left these blocked */
    sigemptyset(&stops);
    for (const int *number = (const int[]){CANCELLING_SIGNALS, 0}; *number; number++)
        sigaddset(&stops, *number);
    review.signals = signalfd(-1, &stops, SFD_CLOEXEC);
    show_changes(&review, path);
    if (review.keeps)
        keep(&review.layer, &scratch);
    close_fd(&review.signals);
    layer_close(&review.layer);
    scratch_remove(&scratch);
    return review.status;
}
