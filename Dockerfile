FROM python:3.11-slim AS build

# cpu, or cuda for an NVIDIA GPU. PyPI's torch brings the CUDA libraries: several gigabytes.
ARG TORCH=cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/crowdlink/bin:$PATH
WORKDIR /source

COPY requirements.txt .
RUN python -m venv /opt/crowdlink
RUN case "$TORCH" in \
      cpu) pip install --no-deps --index-url https://download.pytorch.org/whl/cpu "$(grep ^torch== requirements.txt)" ;; \
      cuda) ;; \
      *) echo "TORCH must be cpu or cuda." >&2; exit 1 ;; \
    esac
RUN pip install --requirement requirements.txt

COPY . .
RUN pip install ".[s3]"


FROM python:3.11-slim

RUN useradd --uid 10001 --create-home crowdlink && install -d -o crowdlink -g crowdlink -m 700 /data /cache
COPY --from=build /opt/crowdlink /opt/crowdlink
ENV PATH=/opt/crowdlink/bin:$PATH PYTHONUNBUFFERED=1 \
    CROWDLINK_DATA=/data CROWDLINK_CACHE=/cache/vectors HF_HOME=/cache/models

USER 10001
WORKDIR /data
VOLUME /data /cache
EXPOSE 8000
ENTRYPOINT ["crowdlink"]
CMD ["serve", "--host", "0.0.0.0"]
