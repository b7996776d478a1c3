# Go.
#
#   hutch template build go examples/templates/go --allow apt
#   hutch run -t go examples/templates/go/hello.go
FROM base

USER root
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install -y --no-install-recommends golang-go \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

# `go run` would turn every exit status into 1.
COPY --chmod=755 <<'SCRIPT' /usr/local/bin/run-go
#!/bin/sh -e
program=$(mktemp -d)/main
go build -o "$program" "$1"
shift
exec "$program" "$@"
SCRIPT
USER user

LABEL hutch.run.go="run-go"
