#include "daemon/front/e2b/routes.h"

FileRef e2b_file(const Context *context, const char *path, const char *user)
{
    return (FileRef){path, user ?: context->session->user, .privileged = true};
}

uint64_t e2b_upload_limit(const Context *context)
{
    return (uint64_t)context->e2b->row->disk_mb << 20;
}
