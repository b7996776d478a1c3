#include "cli/upload.h"

#include "cli/progress.h"
#include "cli/transfer.h"
#include "common/errors.h"
#include "common/scope.h"

#include <fcntl.h>
#include <poll.h>

enum {
    /* 1 January 2000. A zip file, such as a Python wheel, cannot hold a time before 1980. */
    FIXED_TIME = 946684800
};

/* One pass over a directory, which feeds either a checksum or a call. */
typedef struct {
    const Upload *upload;
    const Ignore *ignore;
    GChecksum *checksum;
    Progress *progress;
    Call *call;
    GError *error;
} KeyUse;

static TreeChoice choose(const char *name, struct stat *status, void *context)
{
    const KeyUse *pass = context;

    if (S_ISFIFO(status->st_mode))
        return TREE_SKIP;
    *status = (struct stat){.st_mode = status->st_mode,
                            .st_size = status->st_size,
                            .st_nlink = 1,
                            .st_mtime = FIXED_TIME};
    return pass->ignore && g_str_has_prefix(name, "./") ? ignore_match(pass->ignore, name + 2)
                                                        : TREE_TAKE;
}

static int take(const void *data, size_t length, void *context)
{
    KeyUse *pass = context;
    struct pollfd cancel = {pass->upload->cancel_fd ?: -1, POLLIN, 0};

    if (pass->call)
        return call_send(pass->call, data, length, &pass->error) ? 0 : -EIO;
    g_checksum_update(pass->checksum, data, length);
    progress_add_bytes(pass->progress, length);
    return poll(&cancel, 1, 0) <= 0 || fail(&pass->error, ERROR_CANCELLED, "interrupted") ? 0
                                                                                          : -EIO;
}

static bool pack(KeyUse *pass, const char *path, GError **error)
{
    TreeError problem;

    if (tree_pack_chosen(path, ".", choose, take, pass, &problem) == 0)
        return true;
    if (!pass->error)
        return fail(error, ERROR_FAILED, "in %s: %s", path, problem.message);
    g_propagate_error(error, pass->error);
    return false;
}

static char *compute_digest(const Upload *upload, const char *path, const Ignore *ignore,
                            GError **error)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(Progress) progress = progress_start(upload->activity);
    KeyUse pass = {upload, ignore, .checksum = checksum, .progress = progress};

    return pack(&pass, path, error) ? g_strdup(g_checksum_get_string(checksum)) : NULL;
}

static Call *start_call(const Upload *upload)
{
    return call_new(upload->client, &(Request){.method = "POST",
                                               .route = {"archives"},
                                               .query = {{"tenant", upload->tenant}},
                                               .streamed = true,
                                               .activity = upload->activity,
                                               .cancel_fd = upload->cancel_fd});
}

static char *digest_in(json_object *answer)
{
    return answer ? g_strdup(message_string(answer, "digest", "")) : NULL;
}

/* Any other failure of the lookup also fails the upload, which then reports it. */
static bool daemon_has(const Upload *upload, const char *digest)
{
    Request lookup = {.route = {"archives", digest},
                      .query = {{"tenant", upload->tenant}},
                      .cancel_fd = upload->cancel_fd};

    return client_tell(upload->client, &lookup, NULL);
}

char *upload_directory(const Upload *upload, const char *path, const Ignore *ignore, GError **error)
{
    g_autofree char *digest = compute_digest(upload, path, ignore, error);

    if (!digest || daemon_has(upload, digest))
        return g_steal_pointer(&digest);

    g_autoptr(Call) call = start_call(upload);
    KeyUse pass = {upload, ignore, .call = call};
    auto_json json_object *answer = pack(&pass, path, error) ? call_answer(call, error) : NULL;
    return digest_in(answer);
}

char *upload_file(const Upload *upload, const char *path, GError **error)
{
    auto_fd int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        fail_errno(error, "cannot read %s", path);
        return NULL;
    }

    g_autoptr(Call) call = start_call(upload);
    auto_json json_object *answer = transfer_upload(call, fd, path, error);
    return digest_in(answer);
}

char *upload_bytes(const Upload *upload, GBytes *archive, GError **error)
{
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, archive);

    if (daemon_has(upload, digest))
        return g_steal_pointer(&digest);

    g_autoptr(Call) call = start_call(upload);
    bool sent = call_send(call, g_bytes_get_data(archive, NULL), g_bytes_get_size(archive), error);
    auto_json json_object *answer = sent ? call_answer(call, error) : NULL;
    return digest_in(answer);
}
