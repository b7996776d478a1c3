#!/bin/bash
# Builds an image from the sandbox's BusyBox, and runs it.
set -eu

cd "$(mktemp -d)"
cp /bin/busybox .
cat >Containerfile <<'END'
FROM scratch
COPY busybox /bin/sh
RUN echo podman adds up to $((1 + 2 + 3 + 4 + 5 + 6 + 7 + 8 + 9 + 10)) >/sum
CMD read -r line </sum && echo "$line"
END
podman build --tag sum . >&2
podman run --rm sum
