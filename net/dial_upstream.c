/* Asking the caller's own proxy for a tunnel. */
#include "net/session.h"

#include "base/memory.h"
#include "net/socks.h"

#include <string.h>

enum { SOCKS_LOGIN_VERSION = 1 };

static enum step give_up(struct session *session)
{
    return dial_fail(session, DIAL_UNREACHABLE, "the upstream proxy gave no tunnel");
}

static enum step read_more(struct session *session)
{
    if (session_is_late(session) || peer_flush(&session->origin) == FLOW_BROKEN)
        return give_up(session);
    enum flow flow = peer_fill(&session->origin);
    return flow == FLOW_DONE ? STEP_AGAIN : flow == FLOW_WAIT ? STEP_WAIT : give_up(session);
}

static enum step read_http_reply(struct session *session)
{
    struct http_message *reply = &session->response;
    enum http_progress progress =
        http_read_head(reply, HTTP_KIND_BODILESS_RESPONSE, &session->origin.in);
    if (progress != HTTP_DONE)
        return progress == HTTP_MORE ? read_more(session) : give_up(session);
    bool is_interim = reply->status / 100 == 1 && reply->status != HTTP_SWITCHING;
    if (!is_interim && reply->status / 100 != 2) {
        AUTO_FREE char *reason = format_string("the upstream proxy answered %u", reply->status);
        return dial_fail(session, DIAL_UNREACHABLE, reason);
    }
    buffer_consume(&session->origin.in, reply->head_length);
    http_message_free(reply);
    return is_interim ? STEP_AGAIN : session->dial.done(session, DIAL_CONNECTED, NULL);
}

static enum step read_socks_reply(struct session *session)
{
    uint8_t reply;
    struct destination bound;
    ssize_t length = socks_parse_message(&session->origin.in, &reply, &bound);
    if (length == 0)
        return read_more(session);
    if (length > 0 && reply == SOCKS_REFUSED)
        return dial_fail(session, DIAL_REFUSED, "the upstream proxy's connection was refused");
    if (length < 0 || reply != SOCKS_SUCCEEDED)
        return give_up(session);
    buffer_consume(&session->origin.in, (size_t)length);
    return session->dial.done(session, DIAL_CONNECTED, NULL);
}

/* The answers to the greeting and to the login alike: a version, then 0 for "go on". */
static enum step read_socks_consent(struct session *session)
{
    struct peer *origin = &session->origin;
    if (origin->in.length < 2)
        return read_more(session);
    if (origin->in.data[1] != 0)
        return dial_fail(session, DIAL_UNREACHABLE, "the upstream proxy refused the login");
    buffer_consume(&origin->in, 2);
    socks_add_message(&origin->out, SOCKS_CONNECT, &session->destination);
    return session_enter(session, read_socks_reply, DIAL_PATIENCE_MS);
}

static enum step read_socks_method(struct session *session)
{
    const struct upstream *upstream = session->dial.upstream;
    struct peer *origin = &session->origin;
    if (origin->in.length < 2)
        return read_more(session);
    if (origin->in.data[0] != SOCKS_VERSION)
        return dial_fail(session, DIAL_UNREACHABLE, "the upstream proxy does not speak SOCKS5");
    if (origin->in.data[1] == SOCKS_PASSWORD && upstream->user) {
        buffer_consume(&origin->in, 2);
        buffer_printf(&origin->out, "%c%c%s%c%s", SOCKS_LOGIN_VERSION, (int)strlen(upstream->user),
                      upstream->user, (int)strlen(upstream->password), upstream->password);
    }
    return session_enter(session, read_socks_consent, DIAL_PATIENCE_MS);
}

enum step dial_through_upstream(struct session *session)
{
    const struct upstream *upstream = session->dial.upstream;
    struct buffer *out = &session->origin.out;
    if (upstream->socks) {
        uint8_t methods = upstream->user ? 2 : 1;
        buffer_add(out, (uint8_t[]){SOCKS_VERSION, methods, SOCKS_NO_LOGIN, SOCKS_PASSWORD},
                   2U + methods);
        return session_enter(session, read_socks_method, DIAL_PATIENCE_MS);
    }
    struct host_text host = destination_format(&session->destination);
    buffer_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", host.text, host.text,
                  upstream->http_headers);
    return session_enter(session, read_http_reply, DIAL_PATIENCE_MS);
}
