# Finishes a test image, whether its base is a stock image or was made by one
# of the scripts in this folder.
ARG BASE=buildpack-deps:bookworm-scm
FROM ${BASE}

# The account is written by hand because Debian and BusyBox share no command
# that adds one.
RUN echo dev:x:1000:1000::/home/dev:/bin/sh >>/etc/passwd \
 && echo dev:x:1000: >>/etc/group \
 && mkdir -p /home/dev \
 && chown 1000:1000 /home/dev

# DevPod's injected helper reads this from the image, not from the host.
ENV DEVPOD_DISABLE_TELEMETRY=true
CMD ["/bin/sh"]
