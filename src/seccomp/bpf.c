/* The one place where BPF instructions are written by hand. libseccomp compiles the main body of
 * a filter (seccomp/rules.c), but that takes milliseconds. Jumps are relative, so the few
 * instructions made here can go before or after a compiled program without compiling it again.
 *
 * References: seccomp(2), and the kernel's Documentation/userspace-api/seccomp_filter.rst.
 * Tests: tests/unit/filter_test.c, tests/unit/proxy_filters_test.c */
#include "seccomp/bpf.h"

#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD (BPF_LD | BPF_W | BPF_ABS)
#define AND (BPF_ALU | BPF_AND | BPF_K)
#define IF_EQUAL (BPF_JMP | BPF_JEQ | BPF_K)
#define IF_AT_LEAST (BPF_JMP | BPF_JGE | BPF_K)
#define JUMP (BPF_JMP | BPF_JA)
#define RETURN (BPF_RET | BPF_K)
#define INSTRUCTIONS_PER_TEST 3

static void add(struct buffer *code, uint16_t operation, uint32_t value, size_t skip_if_true,
                size_t skip_if_false)
{
    struct sock_filter instruction = {operation, (uint8_t)skip_if_true, (uint8_t)skip_if_false,
                                      value};
    buffer_add(code, &instruction, sizeof instruction);
}

void bpf_add_load_number(struct buffer *code)
{
    add(code, LOAD, offsetof(struct seccomp_data, nr), 0, 0);
}

void bpf_add_return(struct buffer *code, uint32_t action)
{
    add(code, RETURN, action, 0, 0);
}

void bpf_add_rule(struct buffer *code, const struct bpf_rule *rule)
{
    size_t count = 0;
    while (count < BPF_MAX_TESTS && rule->tests[count].mask)
        count++;
    bpf_add_load_number(code);
    add(code, IF_EQUAL, (uint32_t)rule->number, 0, count * INSTRUCTIONS_PER_TEST + 1);
    for (size_t i = 0; i < count; i++) {
        add(code, LOAD, rule->tests[i].offset, 0, 0);
        add(code, AND, rule->tests[i].mask, 0, 0);
        add(code, IF_EQUAL, rule->tests[i].value, 0, (count - i - 1) * INSTRUCTIONS_PER_TEST + 1);
    }
    bpf_add_return(code, rule->action);
}

void bpf_add_architecture_check(struct buffer *code, uint32_t architecture)
{
    add(code, LOAD, offsetof(struct seccomp_data, arch), 0, 0);
    add(code, IF_EQUAL, architecture, 1, 0);
    bpf_add_return(code, SECCOMP_RET_KILL_PROCESS);
}

void bpf_add_range(struct buffer *code, uint32_t first, uint32_t end, uint32_t action)
{
    add(code, IF_AT_LEAST, first, 0, 2);
    add(code, IF_AT_LEAST, end, 1, 0);
    bpf_add_return(code, action);
}

void bpf_chain(struct buffer *code)
{
    bpf_chain_action(code, SECCOMP_RET_ALLOW);
}

void bpf_chain_action(struct buffer *code, uint32_t action)
{
    struct sock_filter *program = (struct sock_filter *)code->data;
    size_t length = code->length / sizeof *program;
    for (size_t i = 0; i < length; i++)
        if (program[i].code == RETURN && program[i].k == action)
            program[i] = (struct sock_filter){.code = JUMP, .k = (uint32_t)(length - i - 1)};
}

void bpf_replace_actions(struct buffer *code, uint32_t (*replace)(uint32_t action))
{
    struct sock_filter *program = (struct sock_filter *)code->data;
    for (size_t i = 0; i < code->length / sizeof *program; i++)
        if (program[i].code == RETURN)
            program[i].k = replace(program[i].k);
}

static bool jump_is_taken(const struct sock_filter *step, uint32_t value)
{
    switch (BPF_OP(step->code)) {
    case BPF_JEQ:
        return value == step->k;
    case BPF_JGT:
        return value > step->k;
    case BPF_JGE:
        return value >= step->k;
    default:
        return value & step->k;
    }
}

/* Knows only the instructions that libseccomp and this file write. */
uint32_t bpf_run(const struct sock_filter *program, size_t length, const struct seccomp_data *call)
{
    uint32_t value = 0;
    for (size_t at = 0; at < length; at++) {
        const struct sock_filter *step = &program[at];
        if (step->code == RETURN)
            return step->k;
        if (step->code == LOAD && step->k <= sizeof *call - sizeof value)
            memcpy(&value, (const char *)call + step->k, sizeof value);
        else if (step->code == AND)
            value &= step->k;
        else if (step->code == JUMP)
            at += step->k;
        else if (BPF_CLASS(step->code) == BPF_JMP)
            at += jump_is_taken(step, value) ? step->jt : step->jf;
        else
            break;
    }
    return SECCOMP_RET_KILL_PROCESS;
}

int bpf_load(const struct buffer *code, unsigned long flags)
{
    struct sock_fprog program = {(unsigned short)(code->length / sizeof(struct sock_filter)),
                                 (struct sock_filter *)code->data};
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}
