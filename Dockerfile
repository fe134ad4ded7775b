FROM python:3.11-slim AS build

# PyTorch's index of CPU builds. Without it the image can use a GPU, and is several gigabytes larger.
ARG TORCH_INDEX=
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/crowdlink/bin:$PATH
WORKDIR /source

COPY requirements.txt .
RUN python -m venv /opt/crowdlink
RUN [ -z "$TORCH_INDEX" ] || pip install --no-deps --index-url "$TORCH_INDEX" "$(grep ^torch== requirements.txt)"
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
