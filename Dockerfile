FROM python:3.11-slim AS build
RUN python -m venv /opt/oddmeter
ENV PATH=/opt/oddmeter/bin:$PATH PIP_NO_CACHE_DIR=1
COPY . /source
RUN pip install '/source[azuread,google-iam,oauth2,sigv4]'

FROM python:3.11-slim
RUN useradd --uid 65532 --create-home --home-dir /var/lib/oddmeter oddmeter
COPY --from=build /opt/oddmeter /opt/oddmeter
# All that is written goes to the two volumes, so the root can be read-only. numba's cache is among it: its
# kernels are compiled for the processor at hand, once for each volume. USER serves a uid that has no name.
ENV PATH=/opt/oddmeter/bin:$PATH \
    USER=oddmeter \
    HOME=/var/lib/oddmeter \
    NUMBA_CACHE_DIR=/var/lib/oddmeter/.cache \
    ODDMETER_CONFIG=/etc/oddmeter/oddmeter.yaml \
    ODDMETER_STORAGE=/var/lib/oddmeter/data \
    ODDMETER_LISTEN=:9740
VOLUME ["/var/lib/oddmeter", "/tmp"]
WORKDIR /var/lib/oddmeter
USER 65532:65532
EXPOSE 9740
ENTRYPOINT ["oddmeter"]
CMD ["run"]
