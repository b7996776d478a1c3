#include "daemon/e2b/e2b.h"

void e2b_serve(Request *request, const E2b *e2b G_GNUC_UNUSED)
{
    request_reply_empty(request, 501);
}
