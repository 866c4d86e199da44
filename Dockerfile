# docker build --target cpu -t ferry .      docker build --target gpu -t ferry-gpu .
# See docs/containers.md.

FROM python:3.11-bookworm AS build
WORKDIR /src
COPY . /src
RUN ./dev build && ./dev run cmake --install build --prefix /opt/ferry --strip

# For driver 580 and later. ferry needs only the libraries. After 1.28 there are no kernels for a B200.
FROM python:3.11-slim-bookworm AS nvidia
ARG ONNXRUNTIME="onnxruntime-gpu[cuda,cudnn]==1.28.*"
ARG TENSORRT=""
# The versions are in the arguments.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --no-compile --target /opt/nvidia "$ONNXRUNTIME" ${TENSORRT:+"$TENSORRT"} \
    && find /opt/nvidia -type f ! -name 'lib*.so*' ! -path '*.dist-info/*' -delete

FROM debian:12-slim AS base
COPY --from=build /opt/ferry /opt/ferry
ENV PATH=/opt/ferry/bin:$PATH FERRY_CACHE_DIR=/cache
RUN install -d -m 1777 /cache
WORKDIR /work
USER 10001:10001
ENTRYPOINT ["ferry"]
CMD ["doctor"]

FROM base AS gpu
COPY --from=nvidia /opt/nvidia /opt/nvidia
# There is no Python here: PYTHONPATH only tells ferry where pip's packages are.
ENV PYTHONPATH=/opt/nvidia NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM base AS cpu
