#include "proxy/proxy_protocol.h"

#include "util/memory.h"

void proxy_rules_code(struct coder *coder, struct policy *rules, struct strlist *values)
{
    struct strlist *lists[] = {&rules->allow_host,
                               &rules->deny_host,
                               &rules->host_port,
                               &rules->publish,
                               &rules->allow_http,
                               &rules->credential,
                               values};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        code_list(coder, lists[i]);
    CODE_VALUE(coder, rules->asks);
}
