# Trains on an NVIDIA GPU. The host needs a driver for CUDA 13 and the NVIDIA Container Toolkit.
services:
  trainer:
    image: varisource:cuda
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: {VARIANT: cuda}
    pull_policy: build
    environment:
      VARISOURCE_DEVICE: cuda # where `auto` would quietly use the CPU
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
