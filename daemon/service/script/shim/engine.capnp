# workerd's configuration. embed.py inlines the modules, and config.c fills in the words in @ signs.
using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  v8Flags = [
    # V8 collects garbage in time only if it knows its limit.
    "--max-old-space-size=@HEAP_MB@", "--max-semi-space-size=8",
    # The warm-up gives back its garbage, and keeps what it has compiled.
    "--expose-gc-as=__hutchCollect", "--no-flush-bytecode",
  ],

  logging = (stdoutPrefix = "\x01", stderrPrefix = "\x02"),

  sockets = [
    (name = "control", http = (style = proxy), service = (name = "shim", entrypoint = "control")),
    (name = "fetch", http = (style = proxy), service = "shim"),
  ],

  services = [
    (name = "shim", worker = .shim),
    (name = "bindings", external = (address = "@BINDINGS@", http = ())),
    (name = "egress", external = (address = "@EGRESS@", http = (style = proxy))),

    # Without this, workerd would make one that reaches every public address.
    (name = "internet", network = (allow = [])),
  ],
);

const shim :Workerd.Worker = (
  compatibilityDate = "2026-12-01",

  # The shim evaluates scripts and cells. The jail is the boundary, so the tenant may do so too.
  compatibilityFlags = ["allow_insecure_inefficient_logged_eval"],

  modules = [@SHIM@],
  moduleFallback = "@MODULES@",
  globalOutbound = "egress",

  durableObjectNamespaces = [
    (className = "ContextObject", ephemeralLocal = void, preventEviction = true),
  ],
  durableObjectStorage = (none = void),

  bindings = [
    (name = "CONTEXTS", durableObjectNamespace = "ContextObject"),
    (name = "HOST", service = "bindings"),
    (name = "SCRIPTS", service = (name = "shim", entrypoint = "scripts")),
  ],
);
