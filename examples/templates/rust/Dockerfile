# Rust.
#
#   hutch template build rust examples/templates/rust --allow apt
#   hutch run -t rust examples/templates/rust/hello.rs
FROM base

USER root
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install -y --no-install-recommends rustc \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

COPY --chmod=755 <<'SCRIPT' /usr/local/bin/run-rust
#!/bin/sh -e
program=$(mktemp -d)/main
rustc --edition 2021 -O --crate-name main -o "$program" "$1"
shift
exec "$program" "$@"
SCRIPT
USER user

LABEL hutch.run.rs="run-rust"
