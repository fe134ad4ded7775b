# docker compose -f compose.yaml -f deploy/compose.gpu.yaml up --build --detach
services:
  training:
    build:
      args: {TORCH_INDEX: ""}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
