#include "cli/secrets.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "server/store/folder.h"

#define MADE_KEY_FILE "admin.key"

enum { WEAK_KEY_BYTES = 16, LONGEST_KEY_BYTES = 512 };

// A failure names the setting and not its value, which may be the secret itself, given by mistake.
static OfframpStatus read_secret(Secrets *secrets, const char *setting, const char *path, char **text) {
    if (access(path, R_OK) != 0)
        return FAIL(OFFRAMP_NOT_FOUND, "cannot read the file that %s names: %m", setting);
    return read_text(&secrets->region, path, text);
}

OfframpStatus secrets_open_tls(Secrets *secrets, const Tls **tls) {
    *tls = NULL;
    if (!secrets->certificate_file && !secrets->tls_key_file)
        return OFFRAMP_OK;
    if (!secrets->certificate_file || !secrets->tls_key_file)
        return FAIL(OFFRAMP_INVALID, "TLS needs both --tls-cert and --tls-key");
    char *certificate, *key;
    TRY(read_secret(secrets, "--tls-cert", secrets->certificate_file, &certificate));
    TRY(read_secret(secrets, "--tls-key", secrets->tls_key_file, &key));
    *tls = &secrets->tls;
    return tls_open(certificate, key, &secrets->tls);
}

static OfframpStatus adopt(Secrets *secrets, Keys *keys, Role role) {
    char setting[32], *key;
    snprintf(setting, sizeof setting, "--%s-key-file", role_name(role));
    TRY(read_secret(secrets, setting, secrets->key_files[role], &key));
    key = trim(key);
    bool fits_header = *key && strlen(key) <= LONGEST_KEY_BYTES;
    for (const char *c = key; *c; c++)
        fits_header &= isprint((unsigned char)*c) != 0;
    if (!fits_header)
        return FAIL(OFFRAMP_INVALID, "%s must hold one line of 1 to %d ASCII characters, the key",
                    secrets->key_files[role], LONGEST_KEY_BYTES);
    if (strlen(key) < WEAK_KEY_BYTES)
        LOG_WARNING("the %s key is short enough to guess; `openssl rand -hex 24` makes a good one",
                    role_name(role));
    return keys_adopt(keys, role, key);
}

bool secrets_have_key_file(const Secrets *secrets) {
    return secrets->key_files[ROLE_ADMIN] || secrets->key_files[ROLE_READ] || secrets->key_files[ROLE_DETECT];
}

OfframpStatus secrets_provide_keys(Secrets *secrets, Keys *keys, const char *state_dir) {
    for (Role role = ROLE_ADMIN; role <= ROLE_DETECT; role++)
        if (secrets->key_files[role])
            TRY(adopt(secrets, keys, role));
    const char *key;
    TRY(keys_ensure_admin(keys, &secrets->region, &key));
    if (!key)
        return OFFRAMP_OK;
    char line[LONGEST_KEY_BYTES], written[PATH_MAX], kept[PATH_MAX];
    const int size = snprintf(line, sizeof line, "%s\n", key);
    TRY(folder_save_file(state_dir, MADE_KEY_FILE ".", line, (size_t)size, written));
    if (!state_dir) {
        memcpy(secrets->temporary_key_file, written, PATH_MAX);
        LOG_WARNING(
            "with no --state-dir or --admin-key-file, keys last only for this run; the admin key is in %s",
            written);
        return OFFRAMP_OK;
    }
    snprintf(kept, sizeof kept, "%s/" MADE_KEY_FILE, state_dir);
    if (rename(written, kept) != 0)
        return FAIL(OFFRAMP_SYSTEM, "cannot write %s: %m", kept);
    LOG_INFO("the node has made its admin key, and does not need the file again; the admin key is in %s",
             kept);
    return OFFRAMP_OK;
}

void secrets_close(Secrets *secrets) {
    if (*secrets->temporary_key_file)
        unlink(secrets->temporary_key_file);
    tls_close(&secrets->tls);
    region_free(&secrets->region);
}
