/* Tests: tests/credentials.bats, tests/credentials-clients.bats */
#include "plan/trust.h"

#include "plan/certificates.h"
#include "plan/plan_private.h"
#include "util/memory.h"
#include "util/path.h"

#include <string.h>

const char *const trust_file_names[] = {[TRUST_BUNDLE] = "ca-bundle.pem",
                                        [TRUST_EXTRAS] = "ca-extras.pem",
                                        [TRUST_JAVA_STORE] = "ca-java.jks"};

/* Node and Deno add theirs to the roots that they were built with. */
static const char *const variables[] = {
    [TRUST_BUNDLE] =
        "SSL_CERT_FILE NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT "
        "CONDA_SSL_VERIFY HTTPLIB2_CA_CERTS GIT_SSL_CAINFO CARGO_HTTP_CAINFO BUNDLE_SSL_CA_CERT "
        "COMPOSER_CAFILE HEX_CACERTS_PATH PERL_LWP_SSL_CA_FILE AWS_CA_BUNDLE "
        "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH npm_config_cafile "
        "NPM_CONFIG_CAFILE YARN_HTTPS_CA_FILE_PATH",
    [TRUST_EXTRAS] = "NODE_EXTRA_CA_CERTS DENO_CERT",
};

static char *path_of(enum trust_file file, const char *parent)
{
    return format_string("%s/" TRUST_DIRECTORY "/%s", parent, trust_file_names[file]);
}

/* Of two values for a property Java takes the later, so the caller's own options still win. */
static void tell_java(struct strlist *environment, const char *parent)
{
    AUTO_FREE char *store = path_of(TRUST_JAVA_STORE, parent);
    const char *given = strlist_get(environment, "JAVA_TOOL_OPTIONS") ?: "";
    const char *quote = strchr(store, ' ') ? "\"" : "";
    AUTO_FREE char *options = format_string("-Djavax.net.ssl.trustStore=%s%s%s%s%s", quote, store,
                                            quote, *given ? " " : "", given);
    if (!strstr(given, store))
        strlist_set(environment, "JAVA_TOOL_OPTIONS", options);
}

void trust_set_variables(struct strlist *environment, const struct policy *policy,
                         const char *parent)
{
    for (enum trust_file file = 0; file < COUNT_OF(variables); file++) {
        AUTO_STRLIST struct strlist names = {0};
        AUTO_FREE char *path = path_of(file, parent);
        strlist_split(&names, variables[file], " ");
        STRLIST_EACH (name, &names)
            if (!strlist_get(&policy->env, name))
                strlist_set(environment, name, path);
    }
    tell_java(environment, parent);
}

/* The files start out empty, since each sandbox has an authority of its own. The proxy fills them
 * in. */
void plan_trust(struct plan *plan)
{
    if (!plan_has_trust_files(plan) || !plan_has_namespaces(plan))
        return;
    for (enum trust_file file = 0; file < TRUST_SYSTEM_BUNDLE; file++) {
        AUTO_FREE char *path = path_of(file, "");
        mounts_add(plan, MOUNT_TEXT, ORIGIN_SYSTEM, "", path)->trust_file = 1 + file;
    }
    /* For clients that read no variable, such as those built on GnuTLS. */
    size_t count = plan->mount_count;
    for (const char *const *path = system_bundles;
         policy_opens_tls(&plan->policy) && *path && plan->mount_count == count; path++)
        plan_replace_file(plan, *path, "");
    if (plan->mount_count > count)
        plan->mounts[count].trust_file = 1 + TRUST_SYSTEM_BUNDLE;
}
