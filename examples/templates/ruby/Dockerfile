# Ruby.
#
#   hutch template build ruby examples/templates/ruby --allow apt
#   hutch run -t ruby examples/templates/ruby/hello.rb
FROM base

USER root
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
 && apt-get install -y --no-install-recommends ruby \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
USER user

LABEL hutch.run.rb="ruby"
