#include "cli/check_probe.h"

#include "plan/host_access.h"
#include "proxy/netns_sockets.h"
#include "util/io.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define WAIT_MS 20000

static int await(int fd, short event)
{
    errno = ETIMEDOUT;
    return fd >= 0 && poll(&(struct pollfd){fd, event, 0}, 1, WAIT_MS) > 0 ? 0 : -1;
}

static int send_to(uint16_t port, const char *text)
{
    struct address loopback = address_loopback(AF_INET);
    AUTO_CLOSE int fd = start_connection(&loopback, port);
    return fd < 0 || await(fd, POLLOUT) < 0 || send(fd, text, strlen(text), MSG_NOSIGNAL) < 0
               ? -1
               : take_fd(&fd);
}

static int reach_host(uint16_t port)
{
    AUTO_CLOSE int fd = send_to(port, "probe");
    return fd < 0 ? -1 : await(fd, POLLIN); /* until the server hangs up */
}

static int use_loopback(uint16_t port)
{
    (void)port;
    AUTO_CLOSE int listener = listen_on_loopback(SOCK_STREAM, PROBE_PORT);
    AUTO_CLOSE int client = listener < 0 ? -1 : send_to(PROBE_PORT, "probe");
    return client < 0 ? -1 : await(listener, POLLIN);
}

static int use_proxy(uint16_t port)
{
    char reply[13] = "";
    AUTO_FREE char *request =
        format_string("CONNECT 127.0.0.1:%u HTTP/1.1\r\nHost: probe\r\n\r\n", port);
    AUTO_CLOSE int fd = send_to(PROXY_PORT, request);
    if (fd < 0 || await(fd, POLLIN) < 0 || recv(fd, reply, sizeof reply - 1, 0) < 0)
        return -1;
    errno = ECONNREFUSED;
    return strcmp(reply, "HTTP/1.1 200") == 0 ? 0 : -1;
}

static int be_reached(uint16_t port)
{
    (void)port;
    AUTO_CLOSE int listener = listen_on_loopback(SOCK_STREAM, PROBE_PORT);
    return listener < 0 || write_all(STDOUT_FILENO, "ready\n", 6) < 0 ? -1
                                                                      : await(listener, POLLIN);
}

static int use_unix_socket(uint16_t port)
{
    (void)port;
    const struct sockaddr_un address = {AF_UNIX, "socket"};
    AUTO_CLOSE int server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    AUTO_CLOSE int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return server < 0 || client < 0 || chdir(getenv("TMPDIR") ?: "/tmp") < 0 ||
                   bind(server, (const struct sockaddr *)&address, sizeof address) < 0 ||
                   listen(server, 1) < 0
               ? -1
               : connect(client, (const struct sockaddr *)&address, sizeof address);
}

static int change_metadata(uint16_t port)
{
    (void)port;
    AUTO_CLOSE int fd = open("file", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 || chmod("file", 0700) < 0 ? -1 : utimensat(AT_FDCWD, "file", NULL, 0);
}

static int write_in_checkout(uint16_t port)
{
    (void)port;
    AUTO_CLOSE int fd = open("new", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? -1 : 0;
}

static int be_traced(uint16_t port)
{
    (void)port;
    return (int)ptrace(PTRACE_TRACEME, 0, 0L, 0L);
}

/* With a flag that does not exist, so that it would do nothing if it were allowed. */
static int be_denied(uint16_t port)
{
    (void)port;
    (void)syscall(SYS_swapon, "", -1);
    return 0;
}

int probe_main(const char *name, const char *port)
{
    static const struct {
        const char *name;
        int (*run)(uint16_t port);
    } probes[] = {{"loopback", use_loopback},      {"allowed_hosts", use_proxy},
                  {"host_ports", reach_host},      {"published_ports", be_reached},
                  {"host_network", reach_host},    {"unix_sockets", use_unix_socket},
                  {"file_modes", change_metadata}, {"git_checkouts", write_in_checkout},
                  {"debuggers", be_traced},        {"denials", be_denied}};
    errno = EINVAL;
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        if (strcmp(probes[i].name, name) == 0 && probes[i].run(port_parse(port, strlen(port))) == 0)
            return 0;
    (void)fputs(strerror(errno), stderr);
    return 1;
}
