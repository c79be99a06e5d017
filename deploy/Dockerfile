# Build from the repository's root: docker build --file deploy/Dockerfile --tag waypost:0.1.0 .
# MinAtar is GPL, so it is left out. To bundle it: --build-arg EXTRAS=minari,minatar
ARG BASE=docker.io/library/python:3.11-slim-bookworm
FROM $BASE AS build
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ARG EXTRAS=minari
ENV PATH=/opt/waypost/bin:$PATH
RUN python -m venv /opt/waypost \
    && pip install --no-cache-dir --index-url "$TORCH_INDEX" torch==2.13.0
WORKDIR /source
COPY pyproject.toml README.md ./
COPY clients clients
COPY services services
RUN pip install --no-cache-dir ".[$EXTRAS]"

FROM $BASE
COPY --from=build /opt/waypost /opt/waypost
# Only /tmp needs to be writable.
ENV PATH=/opt/waypost/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
RUN useradd --uid 10001 --user-group --no-create-home waypost
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["waypost"]
CMD ["--help"]
