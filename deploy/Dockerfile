# From the repository's root:
#   docker build -f deploy/Dockerfile -t varisource:cpu .
#   docker build -f deploy/Dockerfile -t varisource:cuda --build-arg VARIANT=cuda .
FROM python:3.11-bookworm AS build
ARG VARIANT=cpu
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 VIRTUAL_ENV=/opt/varisource
WORKDIR /source
RUN pip install --no-cache-dir uv==0.14.0 && uv venv --python /usr/local/bin/python "$VIRTUAL_ENV"

# The dependencies come first, so that a change to the code doesn't download them again.
# PyTorch's default build brings the CUDA libraries, and needs only the host's driver.
COPY pyproject.toml constraints.txt README.md ./
RUN case "$VARIANT" in \
      cpu) set -- --torch-backend cpu ;; \
      cuda) set -- ;; \
      *) echo "VARIANT must be cpu or cuda." >&2; exit 1 ;; \
    esac \
    && uv pip install "$@" --constraint constraints.txt --requirement pyproject.toml --extra s3
COPY . .
RUN uv pip install --no-deps .

FROM python:3.11-slim-bookworm
# curl is for health checks, and the rest for Open3D.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl \
       libgl1 libegl1 libx11-6 libudev1 libusb-1.0-0 libidn2-0 libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 varisource \
    && useradd --uid 10001 --gid 10001 --home-dir /tmp --no-create-home varisource \
    && install --directory --owner 10001 --group 10001 /data /data/blobs
COPY --from=build /opt/varisource /opt/varisource
# A container's loopback is its own, hence the host. Only whoever publishes the port knows who can
# reach it, so `serve` and `api` need VARISOURCE_TLS_CERT and _KEY, or VARISOURCE_BEHIND_TLS_PROXY.
# The latter is also safe with a port on the host's loopback: docker run -p 127.0.0.1:8000:8000.
ENV PATH=/opt/varisource/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    VARISOURCE_HOST=0.0.0.0 \
    VARISOURCE_DATA_DIR=/data \
    VARISOURCE_DATA_DIR_LASTS=false
USER 10001:10001
WORKDIR /data
RUN python -B -c "import open3d, torch" && varisource --version
EXPOSE 8000 8001 8002
ENTRYPOINT ["varisource"]
CMD ["serve"]
