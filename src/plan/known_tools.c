/* The one table of developers' tools. To teach sbxrun a tool, add an entry. known_tools.h says what
 * the columns mean.
 *
 * Every project can read the host's side of a cache here, so list none in which a tool keeps
 * tokens.
 *
 * Tests: tests/unit/known_tools_test.c. */
#include "plan/known_tools.h"

#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <string.h>

#define C_PROJECT "Makefile GNUmakefile makefile CMakeLists.txt meson.build configure"
#define PYTHON_PROJECT "pyproject.toml setup.py requirements.txt .venv"

// clang-format off
const struct known_tool known_tools[] = {
    {"git",
     .variables = "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL",
     .credentials = "~/.git-credentials ~/.config/git/credentials ~/.config/gh ~/.config/hub"},
    {"pre-commit",
     .cache_misses = "git', 'fetch', 'origin'",
     .caches = "$PRE_COMMIT_HOME", .xdg_caches = "pre-commit",
     .mirror.used_with = ".pre-commit-config.yaml",
     .cache_index = "$PRE_COMMIT_HOME/db.db|$XDG_CACHE_HOME/pre-commit/db.db|"
                    "~/.cache/pre-commit/db.db"},

    /* Version and package managers */
    {"pyenv's layout",
     .marker = "shims", .parts = "shims versions version plugins pyenv.d rbenv.d installs"},
    {"asdf",
     .variables = "ASDF_DIR ASDF_DATA_DIR",
     .home = "$ASDF_DATA_DIR|~/.asdf", .home_parts = "shims installs plugins bin lib",
     .variables_in_use = "ASDF_*_VERSION",
     .version_files = ".tool-versions",
     .global_versions = "~/.tool-versions $ASDF_CONFIG_FILE|~/.asdfrc"},
    {"mise",
     .marker = "bin/mise", .parts = "",
     .home = "$MISE_DATA_DIR|$XDG_DATA_HOME/mise|~/.local/share/mise",
     .home_parts = "installs plugins shims",
     .needs = "$MISE_STATE_DIR/trusted-configs|$XDG_STATE_HOME/mise/trusted-configs|"
              "~/.local/state/mise/trusted-configs "
              "$MISE_STATE_DIR/ignored-configs|$XDG_STATE_HOME/mise/ignored-configs|"
              "~/.local/state/mise/ignored-configs",
     .variables_in_use = "MISE_*_VERSION MISE_ENV MISE_TRUSTED_CONFIG_PATHS",
     .version_files = ".tool-versions mise.toml .mise.toml mise.local.toml .mise.local.toml "
                      ".config/mise.toml .config/mise/config.toml",
     .global_versions = "~/.tool-versions $MISE_GLOBAL_CONFIG_FILE|$MISE_CONFIG_DIR/config.toml|"
                        "$XDG_CONFIG_HOME/mise/config.toml|~/.config/mise/config.toml",
     .version_keys = "tools.* tools.*.version alias.*.versions.* tool_alias.*.versions.* "
                     "settings.idiomatic_version_file* settings.legacy_version_file* "
                     "settings.*able_tools settings.trusted_config_paths settings.experimental "
                     "!tools !env._.path !env._.python*"},
    {"conda",
     .marker = "conda-meta", .is_one_piece = true,
     .parts = "conda-meta condabin ssl etc/ fonts compiler_compat x86_64-conda-linux-gnu "
              "aarch64-conda-linux-gnu",
     /* conda's manual has people keep their secrets in etc/conda/activate.d. */
     .withheld = "conda npmrc pip.conf gitconfig jupyter ipython odbc.ini ssh",
     .variables = "CONDA_PREFIX CONDA_DEFAULT_ENV",
     .variables_in_use = "CONDA_SHLVL CONDA_PREFIX_[0-9] CONDA_BUILD_SYSROOT CC CXX CPP FC F77 F90 "
                         "AR AS LD NM RANLIB STRIP CFLAGS CXXFLAGS CPPFLAGS FFLAGS LDFLAGS "
                         "CMAKE_ARGS CMAKE_PREFIX_PATH MESON_ARGS XML_CATALOG_FILES",
     .settings = {
         .programs = "conda mamba micromamba",
         .format = SETTINGS_YAML,
         .files = "~/.condarc ~/.conda/.condarc ~/.mambarc $XDG_CONFIG_HOME/conda/.condarc|"
                  "~/.config/conda/.condarc $CONDARC",
         .public_registry = "anaconda",
         .keys = "channel_alias=registry default_channels=registry channels "
                 "custom_?(multi)channels.* channel_priority proxy_servers.*=proxy "
                 "ssl_verify=ca solver offline always_yes pinned_packages "
                 "create_default_packages show_channel_urls "
                 "auto_@(activate|activate_base|update_conda) changeps1 pip_interop_enabled "
                 "remote_@(max_retries|*_timeout_secs) report_errors"}},
    {"sdkman",
     .home = "$SDKMAN_DIR|~/.sdkman",
     .variables_in_use = "SDKMAN_DIR MAVEN_HOME GRADLE_HOME KOTLIN_HOME SCALA_HOME GROOVY_HOME"},
    {"tfenv",
     .home = "$TFENV_ROOT|~/.tfenv", .home_parts = "versions version",
     .variables_in_use = "TFENV_TERRAFORM_VERSION", .version_files = ".terraform-version"},
    {"homebrew",
     .marker = "Cellar", .parts = "Cellar opt etc/ca-certificates etc/openssl@3"},

    /* C and C++ */
    {"compilers",
     .settings = {
         .programs = "make cmake ninja meson configure",
         .format = SETTINGS_VARIABLES,
         .prefix = "", .keys_have_prefix = true,
         .keys = "CC CXX CPP FC AR AS LD NM RANLIB STRIP CFLAGS CXXFLAGS CPPFLAGS FFLAGS "
                 "LDFLAGS LDLIBS MAKEFLAGS GNUMAKEFLAGS CPATH C_INCLUDE_PATH "
                 "CPLUS_INCLUDE_PATH LIBRARY_PATH PKG_CONFIG_PATH SOURCE_DATE_EPOCH "
                 "CMAKE_@(GENERATOR|BUILD_TYPE|BUILD_PARALLEL_LEVEL|PREFIX_PATH|TOOLCHAIN_FILE) "
                 "CMAKE_@(EXPORT_COMPILE_COMMANDS|*_COMPILER_LAUNCHER) "
                 "CTEST_@(PARALLEL_LEVEL|OUTPUT_ON_FAILURE)"}},
    {"ccache",
     .caches = "$CCACHE_DIR ~/.ccache?", .xdg_caches = "ccache",
     .mirror.used_with = C_PROJECT,
     .settings = {
         .are_for_speed = true,
         .programs = "ccache make cmake ninja",
         .format = SETTINGS_LINES,
         .files = "$CCACHE_CONFIGPATH $CCACHE_DIR/ccache.conf ~/.ccache/ccache.conf "
                  "$XDG_CONFIG_HOME/ccache/ccache.conf|~/.config/ccache/ccache.conf",
         .prefix = "CCACHE_",
         .keys = "max?(_)@(size|files) base?(_)dir ?(no)hash?(_)dir compiler?(_)check "
                 "sloppiness namespace ?(no)compress?(ion) compress?(ion_)level "
                 "?(no)@(direct|depend)?(_mode) disable stats read?(_)only recache inode_cache "
                 "ignore_options @(?(cache_)dir|configpath)=ignored"}},
    {"sccache",
     .caches = "$SCCACHE_DIR", .xdg_caches = "sccache",
     .mirror.used_with = C_PROJECT " Cargo.toml"},
    {"cuda",
     .marker = "bin/nvcc", .parts = "nvvm targets"},

    /* Go */
    {"go",
     .cache_misses = "/@v/|module lookup disabled by GOPROXY=off",
     .marker = "bin/go", .parts = "pkg src api go.env VERSION",
     .variables = "GOROOT",
     .caches = "$GOCACHE $GOMODCACHE $GOPATH/pkg|~/go/pkg", .xdg_caches = "go-build",
     .mirror = {.used_with = "go.mod go.work", .derived = "*@v[0-9]* */cache/vcs",
                .variable = "GOMODCACHE", .location = "$GOMODCACHE|$GOPATH/pkg/mod|~/go/pkg/mod"},
     .settings = {
         .programs = "go",
         .format = SETTINGS_LINES,
         .files = "$GOENV|$XDG_CONFIG_HOME/go/env|~/.config/go/env",
         .prefix = "", .keys_have_prefix = true,
         .public_registry = "golang",
         .keys = "GOPROXY=registry "
                 "GO@(FLAGS|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE|VCS|TOOLCHAIN|111MODULE) "
                 "GO@(OS|ARCH|AMD64|ARM|ARM64|386|EXPERIMENT|DEBUG|MAXPROCS|GC|MEMLIMIT|TRACEBACK|WORK) "
                 "CGO_ENABLED CGO_@(C|CPP|CXX|F|LD)FLAGS CC CXX"}},
    {"goenv",
     .variables = "GOENV_ROOT GOENV_VERSION",
     .home = "$GOENV_ROOT|~/.goenv", .home_parts = "bin libexec shims versions version plugins",
     .version_files = ".go-version"},

    /* Java */
    {"jenv",
     .variables = "JENV_ROOT JENV_VERSION",
     .home = "$JENV_ROOT|~/.jenv", .home_parts = "bin libexec shims versions version plugins",
     .version_files = ".java-version"},
    {"java",
     .marker = "bin/java", .parts = "conf jmods release jre",
     .variables = "JAVA_HOME"},
    {"maven",
     .cache_misses = ") in offline mode|Could not transfer artifact",
     .marker = "bin/mvn", .parts = "boot conf",
     .credentials = "~/.m2/settings.xml",
     .caches = "~/.m2/repository ~/.m2/wrapper?",
     .mirror.used_with = "pom.xml",
     .settings = {
         .programs = "mvn mvnw",
         .format = SETTINGS_XML,
         .files = "~/.m2/settings.xml",
         .public_registry = "maven",
         .keys = "offline interactiveMode pluginGroups.pluginGroup "
                 "activeProfiles.activeProfile mirrors.mirror.url=registry "
                 "mirrors.mirror.@(id|name|mirrorOf|layout|blocked) "
                 "proxies.proxy.@(id|active|protocol|host|port|nonProxyHosts)=proxy "
                 "profiles.profile.id profiles.profile.activation.@(activeByDefault|jdk) "
                 "profiles.profile.activation.@(os|file).* "
                 "profiles.profile.activation.property.@(name|value) "
                 "profiles.profile.properties.maven_compiler_* "
                 "profiles.profile.*repositories.*repository.@(id|name|url|layout) "
                 "profiles.profile.*repositories.*repository.@(releases|snapshots).@(enabled|*Policy) "
                 "servers.server.id=ignored servers.server.*=secret "
                 "proxies.proxy.username=secret"}},
    {"gradle",
     .cache_misses = "No cached version of",
     .credentials = "~/.gradle/gradle.properties $GRADLE_USER_HOME/gradle.properties",
     .caches = "$GRADLE_USER_HOME/caches|~/.gradle/caches "
               "$GRADLE_USER_HOME/wrapper|~/.gradle/wrapper",
     .mirror = {.used_with = "gradlew build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
                .derived = "*/caches/@([0-9]|jars-|transforms-|journal-)*"},
     .settings = {
         .programs = "gradle gradlew",
         .format = SETTINGS_LINES,
         .files = "$GRADLE_USER_HOME/gradle.properties|~/.gradle/gradle.properties",
         .keys = "org.gradle.@(jvmargs|parallel|caching|daemon|console|configureondemand|configuration-cache) "
                 "org.gradle.@(workers.max|warning.mode|logging.level|vfs.watch|priority|java.home) "
                 "org.gradle.java.installations.@(paths|auto-detect|auto-download) "
                 "kotlin.@(incremental|daemon.jvmargs|code.style) android.useAndroidX "
                 "systemProp.http?(s).@(proxyHost|proxyPort|nonProxyHosts)=proxy"}},

    /* JavaScript */
    {"nodenv",
     .variables = "NODENV_ROOT NODENV_VERSION",
     .home = "$NODENV_ROOT|~/.nodenv", .home_parts = "bin libexec shims versions version plugins",
     .version_files = ".node-version"},
    {"fnm",
     .variables = "FNM_DIR FNM_MULTISHELL_PATH"},
    {"bun",
     .marker = "bin/bun", .parts = "install/global",
     .variables = "BUN_INSTALL"},
    {"nvm",
     .variables = "NVM_DIR NVM_BIN"},
    {"volta",
     .marker = "bin/volta", .parts = "tools layout.v3 layout.v4",
     .variables = "VOLTA_HOME"},
    {"npm",
     .cache_misses = "ENOTCACHED",
     .offline_setting = "npm_config_update_notifier=false", .project_file = "package.json",
     .credentials = "~/.npmrc",
     .caches = "$npm_config_cache/_cacache|$NPM_CONFIG_CACHE/_cacache|~/.npm/_cacache "
               "$npm_config_cache/_npx|$NPM_CONFIG_CACHE/_npx|~/.npm/_npx",
     .mirror = {.used_with = "package.json", .derived = "*/_npx/*"},
     .settings = {
         .programs = "npm npx pnpm pnpx yarn corepack bun",
         .format = SETTINGS_LINES,
         .files = "$npm_config_userconfig|$NPM_CONFIG_USERCONFIG|~/.npmrc "
                  "$XDG_CONFIG_HOME/pnpm/rc|~/.config/pnpm/rc",
         .above = ".npmrc",
         .prefix = "npm_config_",
         .public_registry = "npmjs yarnpkg",
         .keys = "?(@*:)registry=registry ?(https-)proxy=proxy no?(-)proxy=proxy cafile=ca "
                 "strict-ssl *_@(authToken|auth|password)=secret otp=secret "
                 "?(*:)@(username|email)=ignored always-auth ignore-scripts engine-strict "
                 "legacy-peer-deps strict-peer-dep?(endencie)s save?(-exact|-prefix) "
                 "package-lock lockfile-version install-@(strategy|links) omit include "
                 "audit?(-level) fund progress color loglevel update-notifier "
                 "?(prefer-)offline prefer-online before fetch-@(retries|timeout) "
                 "fetch-retry-* maxsockets replace-registry-host tag access scope init-* "
                 "foreground-scripts auto-install-peers node-linker shamefully-hoist "
                 "?(public-)hoist-pattern resolution-mode network-concurrency "
                 "min?(imum)-release-age @(cache|store-dir|user-agent|node-gyp)=ignored "
                 "?(global-|local-)prefix=ignored @(user|global)config=ignored "
                 "npm-version=ignored"}},
    {"pnpm",
     .cache_misses = "ERR_PNPM_NO_OFFLINE_",
     .caches = "$npm_config_store_dir|$PNPM_HOME/store|$XDG_DATA_HOME/pnpm/store|"
               "~/.local/share/pnpm/store",
     .xdg_caches = "pnpm",
     .mirror = {.used_with = "pnpm-lock.yaml",
                .setting = "npm_config_package_import_method=copy"},
     /* Unless told, it makes a new store on whichever mount the project is on. */
     .cache_variable = "npm_config_store_dir"},
    {"yarn 1",
     .cache_misses = "make a request in offline mode",
     .xdg_caches = "yarn",
     .mirror.used_with = "yarn.lock",
     .settings = {
         .programs = "yarn",
         .format = SETTINGS_LINES,
         .files = "~/.yarnrc",
         .above = ".yarnrc",
         .prefix = "YARN_",
         .public_registry = "yarnpkg",
         .keys = "?(@*:)registry=registry npm-registry-server=registry "
                 "?(http-|https-)proxy=proxy cafile=ca https-ca-file-path=ca strict-ssl "
                 "ignore-@(scripts|engines|optional) save-prefix "
                 "network-@(timeout|concurrency) node-linker "
                 "enable-@(telemetry|scripts|global-cache) enable-immutable-installs "
                 "lastUpdateCheck=ignored @(email|username)=ignored"}},
    {"yarn",
     .credentials = "~/.yarnrc.yml",
     .caches = "$YARN_CACHE_FOLDER $YARN_GLOBAL_FOLDER|~/.yarn/berry",
     .mirror.used_with = "yarn.lock",
     .settings = {
         .programs = "yarn",
         .format = SETTINGS_YAML,
         .files = "~/.yarnrc.yml",
         .above = ".yarnrc.yml",
         .public_registry = "yarnpkg",
         .keys = "npm@(RegistryServer|PublishRegistry)=registry npmScopes.*.npmRegistryServer "
                 "http?(s)Proxy=proxy ?(https)CaFilePath=ca unsafeHttpWhitelist nodeLinker "
                 "nmMode pnpMode "
                 "enable@(Telemetry|GlobalCache|Scripts|StrictSsl|Colors|ImmutableInstalls|Mirror) "
                 "http@(Timeout|Retry) networkConcurrency defaultSemverRangePrefix "
                 "compressionLevel checksumBehavior npmMinimalAgeGate supportedArchitectures.*"}},
    {"node-gyp",
     .xdg_caches = "node-gyp",
     .mirror.used_with = "package.json"},

    /* Python */
    {"python",
     .marker = "pyvenv.cfg", .parts = "pyvenv.cfg", .is_one_piece = true,
     .variables = "VIRTUAL_ENV",
     .credentials = "~/.python_history"},
    {"pyenv",
     .variables = "PYENV_ROOT PYENV_VERSION",
     .home = "$PYENV_ROOT|~/.pyenv", .home_parts = "bin libexec shims versions version plugins",
     .version_files = ".python-version"},
    {"pipx",
     .local_parts = "share/pipx/venvs pipx/venvs"},
    {"pip",
     .local_parts = "lib",
     .credentials = "~/.pypirc",
     .caches = "$PIP_CACHE_DIR", .xdg_caches = "pip",
     .mirror.used_with = PYTHON_PROJECT,
     .settings = {
         .programs = "pip pip3 pipx tox nox",
         .format = SETTINGS_INI,
         .files = "~/.pip/pip.conf $XDG_CONFIG_HOME/pip/pip.conf|~/.config/pip/pip.conf "
                  "$PIP_CONFIG_FILE",
         .prefix = "PIP_",
         .public_registry = "pypi pythonhosted",
         .keys = "index-url=registry extra-index-url find-links no-index trusted-host "
                 "proxy=proxy cert=ca ?(default-)timeout retries pre user "
                 "@(no|only|prefer)-binary require-@(virtualenv|hashes) "
                 "no-@(deps|input|color|compile|cache-dir|build-isolation|warn-script-location) "
                 "compile constraint disable-pip-version-check break-system-packages root-user-action "
                 "progress-bar format quiet verbose upgrade-strategy use-@(feature|pep517) "
                 "@(cache-dir|config-file)=ignored"}},
    {"uv",
     .cache_misses = "the network was disabled|Network connectivity is disabled",
     .local_parts = "share/uv/python share/uv/tools",
     .caches = "$UV_CACHE_DIR", .xdg_caches = "uv",
     .mirror.used_with = PYTHON_PROJECT,
     .cache_settings = "UV_LINK_MODE=copy" /* a hard link cannot leave its mount */,
     .settings = {
         .programs = "uv uvx",
         .format = SETTINGS_TOML,
         .files = "$UV_CONFIG_FILE|$XDG_CONFIG_HOME/uv/uv.toml|~/.config/uv/uv.toml",
         .above = "uv.toml",
         .prefix = "UV_",
         .public_registry = "pypi pythonhosted",
         .keys = "index-url=registry pip.index-url=registry default-index=registry "
                 "index.url=registry index index.@(name|default|explicit|format) "
                 "extra-index-url find-links no-index index-strategy "
                 "pip.@(extra-index-url|find-links|no-index|index-strategy|require-hashes|system) "
                 "allow-insecure-host native-tls offline resolution prerelease exclude-newer "
                 "compile-bytecode python python-@(preference|downloads|install-mirror) "
                 "no-@(build|binary|cache|sync|progress) frozen locked http-timeout "
                 "concurrent-* @(cache-dir|link-mode|config-file)=ignored"}},
    {"poetry",
     .xdg_caches = "pypoetry/artifacts pypoetry/cache pypoetry/virtualenvs",
     .mirror.used_with = "poetry.lock"},
    {"huggingface",
     .xdg_caches = "huggingface/hub",
     .credentials = "~/.cache/huggingface/token ~/.cache/huggingface/stored_tokens "
                    "$HF_HOME/token $HF_HOME/stored_tokens"},

    /* Ruby */
    {"rbenv",
     .variables = "RBENV_ROOT RBENV_VERSION",
     .home = "$RBENV_ROOT|~/.rbenv", .home_parts = "bin libexec shims versions version plugins",
     .version_files = ".ruby-version"},
    {"gem",
     .credentials = "~/.gem/credentials"},

    /* Rust */
    {"rustup",
     .marker = "bin/rustup", .parts = "",
     .home = "$RUSTUP_HOME|~/.rustup", .home_parts = "toolchains settings.toml update-hashes",
     .version_files = "rust-toolchain rust-toolchain.toml"},
    {"rustc",
     .settings = {
         .programs = "cargo rustc rustdoc",
         .format = SETTINGS_VARIABLES,
         .prefix = "RUST", .keys_have_prefix = true,
         .keys = "RUST?(DOC)FLAGS RUSTC_WRAPPER RUST_@(BACKTRACE|LOG|MIN_STACK|TEST_THREADS) "
                 "RUSTUP_@(DIST_SERVER|UPDATE_ROOT)"}},
    {"cargo",
     .cache_misses = "you're using offline mode|--offline was specified|as a dependency of package|"
                     "failed to download from",
     .marker = "bin/cargo", .parts = "registry git/db git/checkouts",
     .variables = "CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN",
     .credentials = "~/.cargo/credentials ~/.cargo/credentials.toml "
                    "$CARGO_HOME/credentials $CARGO_HOME/credentials.toml",
     .caches = "$CARGO_HOME/registry|~/.cargo/registry $CARGO_HOME/git|~/.cargo/git",
     .mirror = {.used_with = "Cargo.toml", .derived = "*/registry/src */git/checkouts"},
     .home_variable = "CARGO_HOME", .real_home = "~/.cargo",
     .settings = {
         .programs = "cargo",
         .format = SETTINGS_TOML,
         .files = "$CARGO_HOME/config.toml|~/.cargo/config.toml $CARGO_HOME/config|"
                  "~/.cargo/config",
         .above = ".cargo/config.toml .cargo/config",
         .prefix = "CARGO_",
         .public_registry = "crates",
         .keys = "source.*.registry=registry "
                 "source.*.@(replace-with|directory|local-registry|git|branch|tag) "
                 "registries.*.index=registry registries.*.protocol registry.default "
                 "http.proxy=proxy http.cainfo=ca "
                 "http.@(timeout|multiplexing|check-revoke|low-speed-limit|ssl-version) "
                 "net.@(retry|offline|git-fetch-with-cli) "
                 "build.@(jobs|target|incremental|rustc-wrapper) build.rust?(doc)flags "
                 "target.*.@(linker|runner|rustflags|rustdocflags) alias.* profile.*.* "
                 "profile.*.build-override.* profile.*.package.*.* term.* term.progress.* "
                 "resolver.* cargo-new.vcs future-incompat-report.* incremental home=ignored"}},

    /* Variables that many programs read */
    {"node",
     .settings = {
         .programs = "node npm npx pnpm yarn",
         .format = SETTINGS_VARIABLES,
         .prefix = "NODE_", .keys_have_prefix = true,
         .keys = "NODE_@(ENV|OPTIONS)"}},
    {"corepack",
     .xdg_caches = "node/corepack",
     .mirror.used_with = "package.json",
     .settings = {
         .programs = "corepack",
         .format = SETTINGS_VARIABLES,
         .prefix = "COREPACK_", .keys_have_prefix = true,
         .keys = "COREPACK_@(NPM_REGISTRY|ENABLE_*)"}},
    {"jvm",
     .settings = {
         .programs = "mvn mvnw gradle gradlew",
         .format = SETTINGS_VARIABLES,
         .prefix = "", .keys_have_prefix = true,
         .keys = "MAVEN_@(OPTS|ARGS) GRADLE_OPTS JAVA_OPTS"}},
    {"python's switches",
     .settings = {
         .programs = "",
         .format = SETTINGS_VARIABLES,
         .prefix = "PYTHON", .keys_have_prefix = true,
         .keys = "PYTHON@(DONTWRITEBYTECODE|UNBUFFERED|HASHSEED|WARNINGS|UTF8|IOENCODING)"}},
    {"proxies",
     .settings = {
         .programs = "curl wget git npm pip cargo go",
         .format = SETTINGS_VARIABLES,
         .prefix = "", .keys_have_prefix = true,
         .keys = "http?(s)_proxy=proxy all_proxy=proxy no_proxy=proxy"}},

    /* Programs of which only the secrets matter */
    {"keys and passwords",
     .credentials = "~/.ssh ~/.gnupg ~/.netrc ~/.password-store ~/.pki ~/.vault-token ~/.config/op "
                    "~/.local/share/keyrings ~/.local/share/kwalletd ~/.Xauthority "
                    "~/.cache/git/credential ~/.cache/rbw ~/.cache/keepassxc"},
    {"clouds and containers",
     .credentials = "~/.aws ~/.azure ~/.config/gcloud ~/.config/rclone ~/.terraform.d ~/.kube "
                    "~/.docker ~/.config/containers/auth.json ~/.cache/gh"},
    {"homes of Windows and macOS",
     .credentials = "~/AppData ~/_netrc ~/Library/Keychains"},
    {"databases",
     .credentials = "~/.pgpass ~/.psql_history ~/.my.cnf"},
    {"browsers and mail",
     .credentials = "~/.mozilla ~/.thunderbird ~/.config/google-chrome ~/.config/chromium "
                    "~/.cache/mozilla ~/.cache/thunderbird ~/.cache/google-chrome "
                    "~/.cache/chromium ~/.cache/BraveSoftware ~/.cache/microsoft-edge "
                    "~/.cache/evolution"},
    {"shells",
     .credentials = "~/.env ~/.bash_history ~/.zsh_history"},
    {"coding agents",
     .credentials = "~/.claude ~/.claude.json ~/.codex ~/.cache/claude-cli-nodejs"},
    {0},
};
// clang-format on

static const char *words_of(const struct known_tool *tool, size_t column)
{
    return *(const char *const *)((const char *)tool + column) ?: "";
}

bool known_tools_have(size_t column, const char *word)
{
    KNOWN_TOOL_EACH (tool)
        if (*words_of(tool, column) && is_among(word, words_of(tool, column)))
            return true;
    return false;
}

char *location_path(const struct host *host, const char *location, char **variable)
{
    AUTO_STRLIST struct strlist alternatives = {0};
    strlist_split(&alternatives, location, "|");
    if (variable)
        *variable = NULL;
    STRLIST_EACH (alternative, &alternatives) {
        size_t length = strcspn(alternative, "/");
        AUTO_FREE char *name = *alternative == '$' ? copy_bytes(alternative + 1, length - 1) : NULL;
        const char *base = name ? strlist_get(&host->environment, name) : host->home;
        if (!base || base[0] != '/')
            continue;
        /* Of a list such as GOPATH, the first entry counts. */
        int base_length = (int)strcspn(base, name ? ":" : "");
        AUTO_FREE char *path = format_string("%.*s%s", base_length, base, alternative + length);
        if (variable)
            *variable = TAKE(name);
        return path_normalize(path);
    }
    return NULL;
}

void known_tools_locate(const struct host *host, size_t column, struct strlist *paths)
{
    AUTO_STRLIST struct strlist locations = {0};
    AUTO_FREE char *caches = location_path(host, "$XDG_CACHE_HOME", NULL);
    KNOWN_TOOL_EACH (tool)
        strlist_split(&locations, words_of(tool, column), " ");
    STRLIST_EACH (location, &locations) {
        char *path = location_path(host, location, NULL);
        if (path)
            strlist_add_owned(paths, path);
        /* What is usually in ~/.cache may be in both places. */
        if (caches && starts_with(location, "~/.cache/"))
            strlist_add_owned(paths, path_join(caches, location + strlen("~/.cache/")));
    }
}
