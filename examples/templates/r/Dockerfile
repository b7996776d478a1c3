# R.
#
#   hutch template build r examples/templates/r --allow apt
#   hutch run -t r examples/templates/r/hello.R
FROM base

USER root
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install -y --no-install-recommends r-base-core \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
USER user

LABEL hutch.run.r="Rscript"
