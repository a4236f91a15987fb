/* --ask: holds a connection to a host that no rule mentions, while the person is asked.
 *
 * A command could wear the person down with questions, or slip a second one under the answer to
 * the first. So there is one question at a time and few in a minute, and a host that was refused
 * is not asked about again. Each question has a socket of its own for the answer, which no command
 * holds. The name is not looked up before the answer, since that alone would carry data out.
 *
 * Tests: tests/ask.bats */
#include "proxy/connection.h"

#include "util/io.h"
#include "util/memory.h"

#include <string.h>

#define ANSWER_TIMEOUT_MS 60000
/* For its own question, and for those ahead of it. */
#define WAIT_TIMEOUT_MS (5UL * ANSWER_TIMEOUT_MS)
#define QUESTIONS_PER_MINUTE 10

static struct {
    struct watch answer; /* started while a question is open */
    struct timer timeout;
    struct destination destination;
    struct strlist refused_hosts;
    uint64_t times_ms[QUESTIONS_PER_MINUTE], count;
} asked;

static phase await_answer;

bool proxy_may_ask(const struct proxy *proxy, const struct destination *destination)
{
    return proxy->asks && access_is_silent_on(&proxy->access, destination) &&
           !strlist_has(&asked.refused_hosts, destination_format_host(destination).text);
}

static bool awaits_open_question(const struct connection *connection)
{
    return connection->phase == await_answer &&
           destination_equals(&connection->destination, &asked.destination);
}

static void wake_waiting(void *owner)
{
    struct proxy *proxy = owner;
    for (struct connection *at = LIST_FIRST(&proxy->connections), *next; at; at = next) {
        next = LIST_NEXT(at, link);
        if (at->phase == await_answer)
            connection_advance(at);
    }
}

static void close_question(struct proxy *proxy, enum answer answer)
{
    struct decision decision = {answer, asked.destination};
    struct host_text host = destination_format_host(&asked.destination);
    watch_close(&asked.answer);
    (void)message_send(SUPERVISOR_FD, PROXY_DECISION, &decision, sizeof decision, NULL, 0);
    if (answer == ANSWER_NO)
        strlist_add(&asked.refused_hosts, host.text);
    if (answer == ANSWER_ALWAYS)
        access_allow_host(&proxy->access, host.text);
    for (struct connection *at = LIST_FIRST(&proxy->connections); at; at = LIST_NEXT(at, link))
        if (awaits_open_question(at))
            at->dial.verdict = answer == ANSWER_ONCE ? VERDICT_APPROVED : VERDICT_BY_RULES;
    /* Not at once, since the caller may be in the middle of a connection's phase. */
    timer_start(&asked.timeout, proxy->loop, 0, wake_waiting, proxy);
}

static void on_answer(void *owner, short events)
{
    (void)events;
    AUTO_MESSAGE struct message message;
    bool has_answer = message_receive(asked.answer.fd, &message, MSG_DONTWAIT) > 0 &&
                      message.type <= ANSWER_ALWAYS;
    close_question(owner, has_answer ? (enum answer)message.type : ANSWER_NONE);
}

static void on_timeout(void *owner)
{
    close_question(owner, ANSWER_NONE);
}

static bool open_question(struct proxy *proxy, const struct destination *destination)
{
    uint64_t *oldest_ms = &asked.times_ms[asked.count % QUESTIONS_PER_MINUTE];
    int ends[2];
    if ((asked.count >= QUESTIONS_PER_MINUTE && now_ms() - *oldest_ms < 60000) ||
        message_pair(ends) < 0)
        return false;
    *oldest_ms = now_ms();
    asked.count++;
    asked.destination = *destination;
    /* If this fails, the socket's other end closes, which is no answer. */
    (void)message_send(SUPERVISOR_FD, PROXY_QUESTION, destination, sizeof *destination, &ends[1],
                       1);
    close_fd(&ends[1]);
    watch_start(&asked.answer, proxy->loop, ends[0], POLLIN, on_answer, proxy);
    timer_start(&asked.timeout, proxy->loop, ANSWER_TIMEOUT_MS, on_timeout, proxy);
    return true;
}

void question_forget(struct connection *connection)
{
    if (!asked.answer.loop || !awaits_open_question(connection))
        return;
    for (struct connection *at = LIST_FIRST(&connection->proxy->connections); at;
         at = LIST_NEXT(at, link))
        if (at != connection && awaits_open_question(at))
            return;
    close_question(connection->proxy, ANSWER_NONE);
}

static bool client_has_left(struct connection *connection)
{
    enum flow flow = FLOW_DONE;
    while (flow == FLOW_DONE && connection->client.in.length < HTTP_MAX_HEAD)
        flow = peer_fill(&connection->client);
    return flow == FLOW_END || flow == FLOW_BROKEN;
}

static enum step await_answer(struct connection *connection)
{
    struct dial *dial = &connection->dial;
    bool has_left = client_has_left(connection);
    /* While the timer is started, a question is open or its answer is being handed out. */
    if (!dial->verdict && !has_left && !connection_timed_out(connection) &&
        proxy_may_ask(connection->proxy, &connection->destination) &&
        (asked.timeout.loop || open_question(connection->proxy, &connection->destination)))
        return STEP_WAIT;
    question_forget(connection);
    dial->verdict = dial->verdict ?: VERDICT_BY_RULES;
    return connection_enter(connection, dial_checked, DIAL_TIMEOUT_MS);
}

enum step question_await(struct connection *connection)
{
    return connection_enter(connection, await_answer, WAIT_TIMEOUT_MS);
}
