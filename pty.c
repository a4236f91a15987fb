/* Gives a command a pseudoterminal of its own. A command that held the caller's terminal could
 * push bytes into its input queue with TIOCSTI, and so type a line that the caller's shell runs
 * after the sandbox ends. With --tty the command gets only the slave side of a new
 * pseudoterminal, and sbxrun copies bytes between the master side and the caller. The seccomp
 * filter denies TIOCSTI as well.
 *
 * The slave is opened from the master with TIOCGPTPEER, never by name, so a path under /dev/pts
 * that leads to another terminal cannot be substituted. The handlers for fatal signals are
 * installed before the caller's terminal is made raw, so that a crash cannot leave it raw.
 *
 * References: ioctl_tty(2), CVE-2017-5226.
 * Tests: tests/tty.bats, tests/guard-kernel.bats */
#include "pty.h"

#include "util/io.h"
#include "util/memory.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Static, because a signal handler needs them. Children inherit them, hence the process ID. */
static struct termios original_settings;
static int keyboard = STDIN_FILENO;
static volatile pid_t raw_in_process;

int pty_resize(int master, unsigned short columns, unsigned short rows)
{
    return ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_row = rows, .ws_col = columns});
}

int pty_open(struct pty *pty, unsigned short columns, unsigned short rows)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    AUTO_CLOSE int master = open("/dev/ptmx", flags | O_NONBLOCK);
    if (master < 0 || unlockpt(master) < 0 || pty_resize(master, columns, rows) < 0)
        return -1;
    struct termios settings;
    AUTO_CLOSE int slave = ioctl(master, TIOCGPTPEER, flags);
    if (slave < 0 || tcgetattr(slave, &settings) < 0)
        return -1;
    settings.c_iflag |= IUTF8;
    if (tcsetattr(slave, TCSANOW, &settings) < 0)
        return -1;
    *pty = (struct pty){take_fd(&master), take_fd(&slave)};
    return 0;
}

int pty_adopt(int slave)
{
    return ioctl(slave, TIOCSCTTY, 0);
}

int pty_end_of_input(int master, char *character, bool *is_canonical)
{
    struct termios settings;
    if (tcgetattr(master, &settings) < 0)
        return -1;
    *character = (char)settings.c_cc[VEOF];
    *is_canonical = settings.c_lflag & ICANON;
    return 0;
}

int pty_key(int master, int meaning)
{
    struct termios settings;
    return tcgetattr(master, &settings) < 0 ? -1 : settings.c_cc[meaning];
}

int terminal_keyboard(void)
{
    static bool is_known;
    if (!is_known && !isatty(STDIN_FILENO)) {
        keyboard = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
        if (keyboard >= 0 && tcgetpgrp(keyboard) != getpgrp())
            close_fd(&keyboard);
    }
    is_known = true;
    return keyboard;
}

void terminal_size(unsigned short *columns, unsigned short *rows)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct winsize size;
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row) {
            *columns = size.ws_col;
            *rows = size.ws_row;
            return;
        }
    }
}

void terminal_restore(void)
{
    if (raw_in_process == getpid())
        tcsetattr(keyboard, TCSANOW, &original_settings);
    raw_in_process = 0;
}

static void restore_and_die(int number)
{
    terminal_restore();
    kill(getpid(), number);
}

int terminal_make_raw(void)
{
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    struct sigaction action = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], &action, NULL) < 0)
            return -1;
    if (tcgetattr(terminal_keyboard(), &original_settings) < 0)
        return -1;
    struct termios raw = original_settings;
    cfmakeraw(&raw);
    raw_in_process = getpid();
    return tcsetattr(keyboard, TCSANOW, &raw);
}
