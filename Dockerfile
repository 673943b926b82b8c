# Any Debian-like base will do whose `python3` is 3.11 or later, and has venv.
ARG BASE=docker.io/library/python:3.11-slim

FROM $BASE AS build
RUN python3 -m venv /opt/oddmeter
COPY . /source
RUN /opt/oddmeter/bin/pip install --no-cache-dir '/source[azuread,google-iam,oauth2,sigv4]'

FROM $BASE
RUN groupadd --gid 65532 oddmeter \
    && useradd --uid 65532 --gid 65532 --create-home --skel /dev/null --home-dir /var/lib/oddmeter oddmeter
COPY --from=build /opt/oddmeter /opt/oddmeter
# All that is written goes to the two volumes, so the root can be read-only. numba's cache is among it: its
# kernels are compiled for the processor at hand, once for each volume. If that volume is not writable,
# numba turns to XDG_CACHE_HOME.
ENV PATH=/opt/oddmeter/bin:$PATH \
    HOME=/var/lib/oddmeter \
    NUMBA_CACHE_DIR=/var/lib/oddmeter/.cache \
    XDG_CACHE_HOME=/tmp/.cache \
    ODDMETER_CONFIG=/etc/oddmeter/oddmeter.yaml \
    ODDMETER_STORAGE=/var/lib/oddmeter/data \
    ODDMETER_LISTEN=:9740
VOLUME ["/var/lib/oddmeter", "/tmp"]
WORKDIR /var/lib/oddmeter
USER 65532:65532
EXPOSE 9740
ENTRYPOINT ["oddmeter"]
CMD ["run"]
