#include "session/holder.h"

#include "session/session_remote.h"
#include "util/io.h"
#include "util/memory.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The command waits for a follower that is this far behind, unless that has read nothing for
 * STALL_MS. A suspended --attach must not stop a server. */
#define MAX_LAG (TRANSCRIPT_KEEPS / 2)
#define STALL_MS 2000
/* Keys that the command has not read. More are dropped, as a terminal drops them. */
#define MAX_TYPED_AHEAD (1U << 20)

struct follower {
    LIST_ENTRY(follower) link;
    struct holder *holder;
    struct watch watch;
    struct transcript_cursor cursor;
    struct timer stall;
    bool is_stalled;
};

static void update(struct holder *holder);

static void on_stall(void *owner)
{
    struct follower *follower = owner;
    follower->is_stalled = true;
    update(follower->holder);
}

static void update(struct holder *holder)
{
    bool holds = false;
    for (struct follower *at = LIST_FIRST(&holder->followers); at; at = LIST_NEXT(at, link)) {
        uint64_t lag = transcript_lag(&holder->transcript, at->cursor);
        at->watch.events = lag ? POLLIN | POLLOUT : POLLIN;
        if (lag <= MAX_LAG || at->is_stalled)
            continue;
        holds = true;
        if (!at->stall.loop)
            timer_start(&at->stall, holder->session->loop, STALL_MS, on_stall, at);
    }
    for (enum stream stream = STREAM_STDOUT; holder->job && stream <= STREAM_STDERR; stream++)
        job_hold_output(holder->job, stream, holds);
}

static void follower_free(struct follower *follower)
{
    LIST_REMOVE(follower, link);
    timer_stop(&follower->stall);
    watch_close(&follower->watch);
    free(follower);
}

/* A socket counts as writable only while it is mostly empty, so FOLLOWER_ENDED always has room. */
static void send_entries(struct follower *follower)
{
    struct pollfd room = {follower->watch.fd, POLLOUT, 0};
    struct transcript_cursor next = follower->cursor;
    struct entry entry;
    while (poll(&room, 1, 0) > 0 && transcript_next(&follower->holder->transcript, &next, &entry) &&
           message_send(room.fd, entry.kind, entry.bytes, entry.length, NULL, 0) == 0)
        follower->cursor = next;
    follower->is_stalled = false;
    timer_stop(&follower->stall);
}

static void cancel(struct holder *holder, int signal)
{
    holder->is_cancelled = true;
    if (holder->job)
        job_cancel(holder->job, signal);
}

static void pass_to_terminal(struct job *job, const struct message *message)
{
    struct winsize size;
    if (message->type == FOLLOWER_INPUT && job_input_backlog(job) < MAX_TYPED_AHEAD) {
        job_write(job, message->body, message->length);
    } else if (message->type == FOLLOWER_SIZE && message_body(message, &size, sizeof size)) {
        job_resize(job, size.ws_col, size.ws_row);
        /* A full-screen program must draw itself for the newcomer, even at the same size. */
        job_signal(job, SIGWINCH, SIGNAL_FOREGROUND);
    }
}

static void on_follower(void *owner, short events)
{
    struct follower *follower = owner;
    struct holder *holder = follower->holder;
    if (events & POLLOUT)
        send_entries(follower);
    AUTO_MESSAGE struct message message;
    int got = message_receive(follower->watch.fd, &message, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        follower_free(follower);
    else if (got > 0 && message.type == FOLLOWER_CANCEL)
        cancel(holder, SIGTERM);
    else if (got > 0 && holder->job)
        pass_to_terminal(holder->job, &message);
    update(holder);
}

static void add_follower(void *owner, int socket)
{
    struct holder *holder = owner;
    struct follower *follower = allocate(sizeof *follower);
    follower->holder = holder;
    LIST_INSERT_HEAD(&holder->followers, follower, link);
    watch_start(&follower->watch, holder->session->loop, socket, POLLIN, on_follower, follower);
    update(holder);
}

static void on_started(void *owner)
{
    struct holder *holder = owner;
    holder->has_started = true;
}

static void on_output(void *owner, enum stream stream, const char *bytes, size_t length)
{
    struct holder *holder = owner;
    transcript_add_output(&holder->transcript, stream, bytes, length);
    update(holder);
}

static void on_denial(void *owner, const struct denial *denial)
{
    struct holder *holder = owner;
    transcript_add_denial(&holder->transcript, denial);
    update(holder);
}

static void on_done(void *owner, struct result *result)
{
    struct holder *holder = owner;
    holder->result = *result;
    *result = (struct result){0};
    holder->job = NULL;
}

static void on_signal(void *owner, const struct signalfd_siginfo *signal)
{
    cancel(owner, (int)signal->ssi_signo);
}

int holder_open(struct holder *holder, struct session *session, struct job_spec *spec,
                struct error *error)
{
    static const struct job_observer observer = {
        .started = on_started, .output = on_output, .denial = on_denial, .done = on_done};
    static const int cancelling[] = {CANCELLING_SIGNALS, 0};
    *holder = (struct holder){.session = session};
    AUTO_CLOSE int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (self < 0 ||
        signals_start(&holder->signals, session->loop, cancelling, on_signal, holder) < 0)
        return fail_errno(error, "cannot detach the command");
    spec->observer = &observer;
    spec->owner = holder;
    session->on_follower = add_follower;
    session->owner = holder;
    session_send(session, CONTROL_HOLD, &spec->tty, sizeof spec->tty, self);
    return 0;
}

void holder_close(struct holder *holder)
{
    AUTO_CLOSE int packed = transcript_pack(&holder->transcript, &holder->result);
    struct outcome outcome = {.status = holder->result.status,
                              .exit_code = holder->result.exit_code};
    if (packed >= 0)
        session_send(holder->session, CONTROL_TRANSCRIPT, &outcome, sizeof outcome, packed);
    /* After this, the daemon serves new followers itself, and lists the command as ended. */
    session_sync(holder->session);
    holder->session->on_follower = NULL;
    for (struct follower *at = LIST_FIRST(&holder->followers), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        (void)message_send(at->watch.fd, FOLLOWER_ENDED, &at->cursor, sizeof at->cursor, &packed,
                           packed >= 0);
        follower_free(at);
    }
    signals_stop(&holder->signals);
    buffer_free(&holder->transcript.entries);
    result_free(&holder->result);
}
