# Podman, to build and run containers inside a sandbox. Commands run as root.
#
#   hutch template build podman examples/templates/podman --allow apt
#   hutch run -t podman examples/templates/podman/hello.sh
FROM base

USER root
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install -y --no-install-recommends podman crun fuse-overlayfs busybox-static \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb

# A sandbox has no systemd. Containers share its network, and so its network policy.
COPY <<CONF /etc/containers/containers.conf
[containers]
netns = "host"
log_driver = "k8s-file"

[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
CONF

# The root is an overlay already, on which the kernel lays no writable second one.
COPY <<CONF /etc/containers/storage.conf
[storage]
driver = "overlay"
runroot = "/run/containers/storage"
graphroot = "/var/lib/containers/storage"

[storage.options.overlay]
mount_program = "/usr/bin/fuse-overlayfs"
CONF

LABEL hutch.run.sh="bash"
