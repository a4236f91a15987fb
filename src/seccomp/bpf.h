/* Classic BPF programs for seccomp, held in a buffer as an array of struct sock_filter. */
#pragma once

#include "util/buffer.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>

/* Holds if the 32-bit word at `offset` in struct seccomp_data, under `mask`, equals `value`. */
struct bpf_test {
    uint32_t offset, mask, value;
};

/* Where a half of an argument is. An int argument is the low half alone. */
#define ARGUMENT_LOW(index)                                                                        \
    (offsetof(struct seccomp_data, args) + sizeof(uint64_t) * (index) +                            \
     (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0))
#define ARGUMENT_HIGH(index) (ARGUMENT_LOW(index) ^ 4)
#define ARGUMENT_IS(index, value)                                                                  \
    {                                                                                              \
        ARGUMENT_LOW(index), UINT32_MAX, (value)                                                   \
    }
#define BPF_MAX_TESTS 3

/* Returns `action` for the call `number` if all the tests hold. Tests with no mask are unused. */
struct bpf_rule {
    int number;
    uint32_t action;
    struct bpf_test tests[BPF_MAX_TESTS];
};

/* A call that an addition does not decide goes on to the next one. */
void bpf_add_rule(struct buffer *code, const struct bpf_rule *rule);
void bpf_add_return(struct buffer *code, uint32_t action);
/* Kills a process that uses another architecture's calls, whose numbers mean other things. */
void bpf_add_architecture_check(struct buffer *code, uint32_t architecture);
/* Returns `action` for the numbers from `first` up to `end`. It relies on an earlier
 * bpf_add_load_number(), which many ranges can share. */
void bpf_add_range(struct buffer *code, uint32_t first, uint32_t end, uint32_t action);
void bpf_add_load_number(struct buffer *code);

/* Makes what the program allows so far go on to whatever is added next. */
void bpf_chain(struct buffer *code);
/* Likewise for the calls that get another action. */
void bpf_chain_action(struct buffer *code, uint32_t action);
void bpf_replace_actions(struct buffer *code, uint32_t (*replace)(uint32_t action));

/* What the kernel would return for a call. */
uint32_t bpf_run(const struct sock_filter *program, size_t length, const struct seccomp_data *call);
/* Puts the calling process under the program. Returns as seccomp(2) does. */
int bpf_load(const struct buffer *code, unsigned long flags);
