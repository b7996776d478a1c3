/* One request to a guest, on a stream of its own. It belongs to one thread. */
#pragma once

#include "daemon/guest/guest.h"
#include "proto/link.h"

typedef struct Call Call;

void call_close(Call *call);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Call, call_close)

/* Sends data that the request takes. */
bool call_write(Call *call, const void *data, size_t length, GError **error);

/* Points DATA at the next bytes that the request yields, valid until the next call. Returns their
 * count, 0 once the guest has said that they are complete, or -1. */
gssize call_read(Call *call, const void **data, GError **error);

/* Waits for the guest's next record. Returns 1 once it is there, 0 at the deadline, or -1. */
int call_await(Call *call, Deadline deadline, GError **error);

/* Ends the data of call_write(), and waits until the guest has dealt with all of it. */
bool call_finish(Call *call, GError **error);

/* The rest is for the files in this directory. */

/* Lets CALL outlive the caller that opened it. */
void call_detach(Call *call);
Stream *call_stream(const Call *call);

/* A new object with those members of MESSAGE, which may be NULL, that are strings. */
json_object *call_strings_of(json_object *message);

/* A new request. The functions below that send one also release it. */
json_object *call_request(const char *op);
Call *call_open(Caller caller, json_object *request, GError **error);

/* The next message or data, valid until the next call. The guest's errors fail it. */
const Record *call_receive(Call *call, GError **error);
json_object *call_receive_message(Call *call, GError **error);
json_object *call_last_message(const Call *call);

/* A guest chooses among the errors that are about itself, never one about the host or sandbox. */
bool call_fail_from_reply(json_object *message, GError **error);

/* Opens a call, and returns it once its first message is there. */
Call *call_ask(Caller caller, json_object *request, GError **error);

/* The same for a call that ends with its link. */
Call *call_ask_on_link(Caller caller, json_object *request, GError **error);

/* The same for a request whose answer is only that it succeeded. */
bool call_once(Caller caller, json_object *request, GError **error);

/* Makes a request that a list answers, and turns each of its items into an element. */
GPtrArray *call_list(Caller caller, json_object *request, void *(*parse)(json_object *item),
                     GDestroyNotify free_element, GError **error);

/* For call.c. */
Link *guest_link(const Guest *guest);
int64_t guest_timeout(const Guest *guest);
bool guest_fail(int status, GError **error);
