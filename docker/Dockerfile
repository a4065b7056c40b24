# PyTorch's Linux wheels bring their own CUDA libraries, so one image serves the CPU and the GPU.
FROM python:3.11-slim-bookworm

RUN --mount=type=bind,target=/src \
    pip install --no-cache-dir --constraint /src/constraints.txt /src

RUN useradd --uid 1000 --create-home lacq \
    && install -d -o lacq -g lacq /workspace /home/lacq/.cache

USER 1000:1000
WORKDIR /home/lacq
ENV LACQ_WORKSPACE=/workspace
CMD ["lacq", "worker"]
