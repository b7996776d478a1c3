/*
 * Decides how closely hutch-egress looks at one connection, and answers its question about each
 * request: first by the rules, and then with the secrets. Any thread may call.
 */
#pragma once

#include "daemon/service/network/authority.h"
#include "daemon/service/network/proxy-connection.h"
#include "daemon/service/network/reporter.h"
#include "daemon/service/sandbox-api.h"

/* Where the requests of a sandbox get their secrets. */
typedef struct {
    /* Whether it has any for DESTINATION, with or without TLS. */
    bool (*covers)(Sandbox *sandbox, const Destination *destination, bool tls);

    /* helpers/egress/protocol.h describes QUESTION and the answer. */
    json_object *(*answer)(Sandbox *sandbox, const Destination *destination, json_object *question);
} SecretSource;

typedef struct {
    Sandbox *sandbox;
    Reporter *reporter; /* it must last as long as SANDBOX */
    Authority *authority;
    const SecretSource *secrets;

    const DialPlan *plan; /* it has connected, unless the connection is for a worker */

    /* The client is an isolate's fetch(). It speaks plain HTTP, so every request is read. */
    bool is_fetch;

    /* A worker answers. Every request is read and gets no secret, and of the rules only the
     * sandbox's own denials apply. */
    bool is_for_worker;
} InspectorSpec;

typedef struct Inspector Inspector;

/* EFFECTIVE is the policy at this moment. Call inspector_review() with each later one. */
Inspector *inspector_new(const InspectorSpec *spec, const EffectivePolicy *effective);
void inspector_unref(Inspector *inspector);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inspector, inspector_unref)

/* Fills in what SPEC and its zeroed interceptor say about inspecting the connection. */
bool inspector_describe(Inspector *inspector, ProxyConnectionSpec *spec, GError **error);

/* Applies EFFECTIVE from the next request on. Returns false if the connection must be cut: it is
 * no longer allowed, needs a closer look than it gets, or could be in the middle of a request that
 * is now denied. Does not block. */
bool inspector_review(Inspector *inspector, const EffectivePolicy *effective);

/* The verdict on a look-up or a connection that a worker is to answer. */
Verdict inspector_verdict_for_worker(const EffectivePolicy *effective,
                                     const Destination *destination);
