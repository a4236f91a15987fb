/* Host rules, and the protocols that the proxy reads. Nothing here opens a socket. */
#include "check.h"
#include "http_soname.h"

#include "plan/host_access.h"
#include "proxy/dns.h"
#include "proxy/http.h"
#include "proxy/socks.h"
#include "proxy/upstream.h"
#include "util/memory.h"

static struct error error;

static struct destination at(const char *host, uint16_t port)
{
    struct destination destination = {.port = port};
    CHECK(destination_set_host(&destination, host, strlen(host)));
    return destination;
}

static struct access access_of(const char *allowed, const char *denied)
{
    AUTO_STRLIST struct strlist allow = {0}, deny = {0}, ports = {0};
    struct access access;
    strlist_split(&allow, allowed, " ");
    strlist_split(&deny, denied, " ");
    CHECK(access_init(&access, &allow, &deny, &ports, &error) == 0);
    return access;
}

static bool allows(const char *allowed, const char *denied, const char *host, uint16_t port)
{
    struct access access = access_of(allowed, denied);
    struct destination destination = at(host, port);
    bool result = access_allows(&access, &destination, &(struct refusal){.hint = ""});
    access_free(&access);
    return result;
}

static bool allows_resolved(const char *allowed, const char *address)
{
    struct access access = access_of(allowed, "");
    struct destination named = at("a.test", 80), resolved = at(address, 80);
    bool result =
        access_allows_resolved(&access, &named, &resolved.address, &(struct refusal){.hint = ""});
    access_free(&access);
    return result;
}

static void test_canonical_forms(void)
{
    static const char *const pairs[][2] = {
        {"Example.ORG.", "example.org"}, {"2130706433", "127.0.0.1"}, {"0x7F.1", "127.0.0.1"},
        {"0177.0.0.01", "127.0.0.1"},    {"0", "127.0.0.1"},          {"[::]", "::1"},
        {"[::FFFF:a00:1]", "10.0.0.1"},  {"1.2.3.4.", "1.2.3.4"},     {"0xg.test", "0xg.test"}};
    static const char *const invalid[] = {"",         ".",        "a..b",       "a.b..",
                                          "a b",      "a\r\nb",   "a%2eb",      "1.2.3.4.5",
                                          "a.09",     "[a.test]", "fe80::1%lo", "b\xc3\xbc.test",
                                          "1.2.3.4 x"};
    struct destination destination;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        destination = at(pairs[i][0], 0);
        CHECK_EQUAL(destination_format(&destination).text, pairs[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        CHECK(!destination_set_host(&destination, invalid[i], strlen(invalid[i])));
    CHECK(!destination_set_host(&destination, "a.test\0.b", 9));
}

static void test_rules(void)
{
    static const char *const invalid[] = {
        "",          "*.",          "a.*",           "*a.test",
        ".test",     "a.test:",     "a.test:65536",  "a.test:9-8",
        "a.test/x",  "10.0.0.0/33", "10.0.0.0/",     "010.0.0.1",
        "*.1.2.3.4", "[::1",        "a.test,b.test", "http://a.test"};
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        CHECK(host_rule_parse(invalid[i], &(struct host_rule){0}, &error) < 0);
    CHECK(!allows("", "", "a.test", 80));
    CHECK(allows("*.a.test", "", "c.b.a.test", 80));
    CHECK(!allows("*.a.test", "", "a.test", 80) && !allows("*.a.test", "", "ba.test", 80));
    CHECK(allows("a.test:80-90", "", "a.test", 90) && !allows("a.test:80-90", "", "a.test", 91));
    CHECK(allows("[fd00::/8]:1", "", "fd12::1", 1) && !allows("::/0", "", "192.0.2.1", 1));
    CHECK(!allows("a.test", "*:22", "a.test", 22) && allows("a.test", "*:22", "a.test", 0));
    CHECK(!allows("10.0.0.1", "*", "10.0.0.1", 1));
    CHECK(!allows("*", "192.0.2.0/24", "64:ff9b::192.0.2.1", 1));
}

static void test_private_addresses(void)
{
    static const char *const closed[] = {
        "127.9.9.9",       "0.0.0.0",         "10.1.2.3",        "172.31.0.1", "192.168.1.1",
        "169.254.169.254", "100.100.100.200", "168.63.129.16",   "224.0.0.1",  "::1",
        "fe80::1",         "fd00:ec2::254",   "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a9fe:a9fe",
        "2002:a00:1::"};
    static const char *const open[] = {"172.32.0.1", "192.0.2.1", "2001:db8::1",
                                       "64:ff9b::c000:201"};
    for (size_t i = 0; i < COUNT_OF(closed); i++)
        CHECK(!allows_resolved("a.test *", closed[i]) && !allows("*", "", closed[i], 80));
    for (size_t i = 0; i < COUNT_OF(open); i++)
        CHECK(allows_resolved("a.test", open[i]));
    CHECK(allows_resolved("a.test 10.0.0.0/8", "10.1.2.3"));
    CHECK(!allows_resolved("a.test 10.0.0.0/8:443", "10.1.2.3"));
}

#define PICK(array) (array)[random_below(COUNT_OF(array))]

/* Narrowing rests on this: a rule that is covered allows nothing that the wider one does not. */
static void test_covering_is_sound(void)
{
    static const char *const rules[] = {"*",         "a.test",     "*.a.test",    "b.a.test",
                                        "*.test",    "10.0.0.0/8", "10.1.0.0/16", "8.0.0.0/6",
                                        "0.0.0.0/0", "192.0.2.1",  "[::/0]",      "[64:ff9b::/96]",
                                        "[::1]"};
    static const char *const ports[] = {"", ":1", ":1-2", ":2-3"};
    static const char *const hosts[] = {"a.test",   "b.a.test",      "c.b.a.test", "test",
                                        "10.1.0.1", "10.2.0.1",      "9.0.0.1",    "192.0.2.1",
                                        "::1",      "64:ff9b::a00:1"};
    for (int round = 0; round < 5000; round++) {
        AUTO_FREE char *wide = format_string("%s%s", PICK(rules), PICK(ports));
        AUTO_FREE char *narrow = format_string("%s%s", PICK(rules), PICK(ports));
        CHECK(host_rule_covers(wide, wide));
        for (size_t i = 0; host_rule_covers(wide, narrow) && i < COUNT_OF(hosts); i++)
            for (uint16_t port = 1; port <= 4; port++)
                CHECK(!allows(narrow, "", hosts[i], port) || allows(wide, "", hosts[i], port));
    }
    CHECK(host_rule_covers("*.a.test", "*.b.a.test:443") &&
          !host_rule_covers("a.test:1", "a.test"));
}

static void test_resolver(void)
{
    static const uint8_t packet[] = "id\1\0\0\1\0\0\0\0\0\0\1A\4test\0\0\1\0\1";
    static struct fake_addresses table;
    struct dns_query query;
    for (size_t length = 0; length < sizeof packet - 1; length++)
        CHECK(!dns_parse_query(packet, length, &query) || (query.fault && !query.host.name[0]));
    CHECK(dns_parse_query(packet, sizeof packet - 1, &query));
    CHECK_EQUAL(query.host.name, "a.test");
    struct address first = fake_address_for(&table, "a.test");
    CHECK(is_fake_address(&first));
    CHECK_EQUAL(fake_address_name(&table, &first), "a.test");
    for (int i = 0; i < FAKE_ADDRESS_COUNT; i++) {
        AUTO_FREE char *name = format_string("%d.test", i);
        fake_address_for(&table, name);
    }
    CHECK(!fake_address_name(&table, &first));
    fake_addresses_free(&table);
}

/* `expected` is the reply's flags, its four counts, and all that follows its question. */
#define CHECK_REPLY(flags_and_counts, rest, address, expected)                                     \
    check_reply("id" flags_and_counts QUESTION rest,                                               \
                sizeof("id" flags_and_counts QUESTION rest) - 1, address, expected)
#define QUESTION "\1a\0"
#define OPT(version) "\0\0\51\20\0\0" version "\0\0\0\0"

static void check_reply(const char *packet, size_t length, const struct address *address,
                        const char *expected)
{
    AUTO_BUFFER struct buffer reply = {0}, text = {0};
    struct dns_query query;
    CHECK(dns_parse_query((const uint8_t *)packet, length, &query));
    dns_add_reply(&reply, (const uint8_t *)packet, &query, address);
    for (size_t i = 2; i < reply.length; i++)
        if (i < 4 || (i < 12 && i % 2) || i >= query.length)
            buffer_printf(&text, "%02x%s", (uint8_t)reply.data[i], i == 3 || i == 11 ? " " : "");
    CHECK_EQUAL(text.data, expected);
}

static void test_replies(void)
{
    const struct address *one = (struct address[]){address_from_ipv4(1)};
#define A_RECORD "c00c000100010000003c000400000001"
#define SOA_RECORD "00000600010000003c00160000000000000000000000000000000000000000003c"
    CHECK_REPLY("\1\0\0\1\0\0\0\0\0\0", "\0\1\0\1", one, "8580 01010000 " A_RECORD);
    CHECK_REPLY("\1\0\0\1\0\0\0\0\0\0", "\0\377\0\1", one, "8580 01010000 " A_RECORD);
    CHECK_REPLY("\1\0\0\1\0\0\0\0\0\0", "\0\34\0\1", one, "8580 01000100 " SOA_RECORD);
    CHECK_REPLY("\1\0\0\1\0\0\0\0\0\0", "\0\1\0\1", NULL, "8583 01000100 " SOA_RECORD);
    /* Another class, another opcode, two questions. */
    CHECK_REPLY("\1\0\0\1\0\0\0\0\0\0", "\0\1\0\3", one, "8184 01000000 ");
    CHECK_REPLY("\20\0\0\1\0\0\0\0\0\0", "\0\1\0\1", one, "9084 01000000 ");
    CHECK_REPLY("\1\0\0\2\0\0\0\0\0\0", "\0\1\0\1", one, "8181 00000000 ");
    CHECK_REPLY("\1\0\0\1\0\0\0\0\0\1", "\0\1\0\1" OPT("\0"), one,
                "8580 01010001 " A_RECORD "00002904d0000000000000");
    CHECK_REPLY("\1\0\0\1\0\0\0\0\0\1", "\0\1\0\1" OPT("\1"), one,
                "8180 01000001 00002904d0010000000000");
    CHECK_REPLY("\1\0\0\1\0\0\0\0\0\2", "\0\1\0\1" OPT("\0") OPT("\0"), one,
                "8181 01000001 00002904d0000000000000");
}

static void test_socks_round_trip(void)
{
    static const char *const hosts[] = {"a.test", "192.0.2.1", "2001:db8::1"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        AUTO_BUFFER struct buffer bytes = {0};
        struct destination sent = at(hosts[i], 443), got;
        uint8_t code;
        socks_add_message(&bytes, SOCKS_CONNECT, &sent);
        CHECK(socks_parse_message(&bytes, &code, &got) == (ssize_t)bytes.length);
        CHECK_EQUAL(destination_format(&got).text, destination_format(&sent).text);
        while (bytes.length--)
            CHECK(socks_parse_message(&bytes, &code, &got) == 0);
    }
}

/* However the bytes are cut, the same head is written and the next request is left alone. */
static void test_request_in_pieces(void)
{
    static const char text[] =
        "POST http://u@A.test:81?q#f HTTP/1.1\r\nHost: b.test\r\nEmpty:\r\n"
        "Hop: 1\r\nConnection: keep-alive, hop\r\n"
        "X: y\r\nTransfer-Encoding: Chunked\r\n\r\n1;x\r\na\r\n0\r\nT: 1\r\n\r\nNEXT";
    CHECK(http_load(&error) == 0);
    for (int round = 0; round < 300; round++) {
        AUTO_BUFFER struct buffer in = {0}, out = {0};
        struct http_message request = {0};
        struct destination destination;
        for (size_t done = 0, step; done < strlen(text); done += step) {
            step = 1 + random_below(random_below(2) ? 1 : (uint32_t)(strlen(text) - done));
            buffer_add(&in, text + done, step);
            if (!request.head_done &&
                http_read_head(&request, HTTP_KIND_REQUEST, &in) == HTTP_DONE) {
                CHECK(http_destination(&request, &destination));
                buffer_consume(&in, request.head_length);
                http_add_request(&out, &request, &destination, NULL);
            }
            CHECK(!request.head_done || http_move_chunks(&request, &in, &out) != HTTP_BAD);
        }
        CHECK_EQUAL(
            out.data,
            "POST /?q HTTP/1.1\r\nHost: a.test:81\r\nTransfer-Encoding: chunked\r\nEmpty: \r\n"
            "X: y\r\nVia: 1.1 sbxrun\r\nConnection: keep-alive\r\n\r\n1\r\na\r\n0\r\n\r\n");
        CHECK_EQUAL(in.data, "NEXT");
        http_message_free(&request);
    }
}

static void check_forwarded(enum http_kind kind, const char *head, const char *expected)
{
    AUTO_BUFFER struct buffer in = {0}, out = {0};
    struct http_message message = {0};
    struct destination destination;
    buffer_printf(&in, "%s\r\n\r\n", head);
    if (http_read_head(&message, kind, &in) != HTTP_DONE)
        buffer_add_string(&out, message.problem_status);
    else if (kind != HTTP_KIND_REQUEST)
        http_add_response(&out, &message, !message.keep_alive);
    else if (http_destination(&message, &destination))
        http_add_request(&out, &message, &destination, NULL);
    CHECK_CONTAINS(out.data, expected);
    http_message_free(&message);
}

static void test_forwarding(void)
{
    static const char *const requests[][2] = {
        {"GET http://a.test:/ HTTP/1.1", "Host: a.test\r\n"},
        {"OPTIONS http://a.test HTTP/1.1\r\nMax-Forwards: 3",
         "OPTIONS * HTTP/1.1\r\nHost: a.test\r\nMax-Forwards: 2\r\nVia"},
        {"PUT http://a.test/ HTTP/1.1\r\nTransfer-Encoding: chunked ", "chunked\r\nVia"},
        {"GET http://a.test/ HTTP/1.0\r\nConnection: keep-alive, upgrade\r\nUpgrade: x",
         "a.test\r\nVia: 1.0 sbxrun\r\nConnection: close\r\n"},
        {"GET http://a.test/ HTTP/1.1\r\nConnection: Upgrade, A, Host\r\nUpgrade: x\r\nA: 1",
         "Upgrade: x\r\nA: 1\r\nVia: 1.1 sbxrun\r\nConnection: Upgrade, A\r\n"},
        {"PUT http://a.test/ HTTP/1.1\r\nTransfer-Encoding: gzip, chunked", "501"},
        {"PUT http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked", "400"},
        {"BREW http://a.test/ HTTP/1.1", "501"},
        {"GET http://a.test/ HTTP/2.0", "505"}};
    static const char *const responses[][2] = {
        {"HTTP/1.1 200 Fine\r\nConnection: a, content-length\r\nA: 1\r\nKeep-Alive: 5\r\nUpgrade: "
         "h2\r\nContent-Length: 1",
         "HTTP/1.1 200 Fine\r\nContent-Length: 1\r\nVia: 1.1 sbxrun\r\n\r\n"},
        {"HTTP/1.0 200\nA: b\nC: d",
         "HTTP/1.1 200 \r\nA: b\r\nC: d\r\nVia: 1.0 sbxrun\r\nConnection: close\r\n"},
        {"HTTP/1.1 200 OK\r\n : a", "400"},
        {"HTTP/1.1 200 OK\r\n Content-Length: 1", "400"},
        {"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: x",
         "Upgrade: x\r\nVia: 1.1 sbxrun\r\nConnection: Upgrade\r\n"}};
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        check_forwarded(HTTP_KIND_REQUEST, requests[i][0], requests[i][1]);
    for (size_t i = 0; i < COUNT_OF(responses); i++)
        check_forwarded(HTTP_KIND_RESPONSE, responses[i][0], responses[i][1]);
    /* RFC 9112 section 5.2 lets a proxy either refuse a folded header or join its lines. */
    check_forwarded(HTTP_KIND_RESPONSE, "HTTP/1.1 200 OK\r\nA: b\r\n c",
                    strstr(HTTP_PARSER_SONAME, "llhttp") ? "400" : "A: b c\r\n");
}

static void test_upstreams(void)
{
    char *environment[] = {"HTTPS_PROXY=wrong.test", "https_proxy=http://[2001:db8::1]:8/",
                           "NO_PROXY=.in.test, 10.0.0.0/8,<local>", NULL};
    struct upstreams upstreams;
    CHECK(upstreams_init(&upstreams, environment, &error) == 0);
    struct destination far = at("a.test", 443), near = at("a.in.test", 443), own = at("::1", 1);
    CHECK_EQUAL(destination_format(&upstream_for(&upstreams, &far, false)->server).text,
                "[2001:db8::1]:8");
    CHECK(!upstream_for(&upstreams, &far, true) && !upstream_for(&upstreams, &near, false) &&
          !upstream_for(&upstreams, &own, false));
    upstreams_free(&upstreams);
}

int main(void)
{
    test_canonical_forms();
    test_rules();
    test_private_addresses();
    test_covering_is_sound();
    test_resolver();
    test_replies();
    test_socks_round_trip();
    test_request_in_pieces();
    test_forwarding();
    test_upstreams();
    return 0;
}
