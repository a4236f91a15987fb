/* The input serves as a request in an opened tunnel, as a server's chunks and as its WebSocket
 * frames. The value leaves only in a request that the rules allow, and never comes back. */
#include "proxy/credentials.h"
#include "proxy/request_check.h"
#include "proxy/roots.h"
#include "proxy/websocket.h"
#include "util/memory.h"
#include "util/text.h"

#include <assert.h>
#include <string.h>

/* Its placeholder is in the seeds. */
#define VALUE "ghp_Decoy0Decoy1Decoy2"

static const struct destination host = {.name = "a.test", .port = 443};
static struct access rules;
static struct credentials credentials;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    AUTO_POLICY struct policy policy = {0};
    struct error error;
    strlist_add(&policy.allow_http, "GET,POST a.test/public/*");
    strlist_add(&policy.credential, "TOKEN@a.test");
    strlist_add(&policy.env, "TOKEN=" VALUE);
    credentials_replace(&credentials, &policy.credential, &policy.env);
    assert(http_load(&error) == 0 && access_from_policy(&rules, &policy, &error) == 0);
    return 0;
}

static void pass_request(const struct buffer *in, struct http_message *request,
                         struct echo_mask *mask)
{
    AUTO_STRLIST struct strlist used = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct destination site = host;
    struct refusal refusal;
    if (http_read_head(request, HTTP_KIND_REQUEST, in) != HTTP_DONE || http_is_connect(request) ||
        buffer_string(&request->target)[0] != '/' || !request_names_host(request, &host, &site) ||
        !request_is_allowed(&rules, request, &site, &refusal))
        return;
    request->is_secure = true;
    credentials_apply(&credentials, &site, request, mask, &used);
    http_add_request(&out, request, &site, NULL);
    assert(starts_with(out.data, "GET /") || starts_with(out.data, "POST /"));
    assert(starts_with(strchr(out.data, '\n'), "\nHost: a.test\r\n"));
    const char *value = strstr(out.data, VALUE);
    assert(!value || used.count || memmem(in->data, in->length, VALUE, strlen(VALUE)));
    echo_mask_apply(mask, out.data, out.length, true);
    assert(!strstr(out.data, VALUE));
}

static void pass_response(struct buffer *in, struct http_message *response)
{
    AUTO_BUFFER struct buffer decoded = {0};
    size_t size = in->length;
    if (http_read_head(response, HTTP_KIND_RESPONSE, in) != HTTP_DONE ||
        http_is_encoded(response) || !response->chunked)
        return;
    buffer_consume(in, response->head_length);
    (void)http_decode_chunks(response, in, &decoded);
    assert(decoded.length < size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer in = {0};
    struct http_message request = {0}, response = {0};
    struct echo_mask mask = {0};
    struct roots roots = {0};
    uint64_t payload_length;
    buffer_add(&in, data, size);
    assert(websocket_parse_header(&in, &payload_length) <= (ssize_t)size);
    roots_add_pem(&roots, buffer_string(&in));
    pass_request(&in, &request, &mask);
    pass_response(&in, &response);
    http_message_free(&request);
    http_message_free(&response);
    echo_mask_free(&mask);
    roots_free(&roots);
    return 0;
}
