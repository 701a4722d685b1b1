# `stepgraph serve` in a container. Build it from the repository's root; docs/server.md has the commands.
FROM node:22-bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv && rm -rf /var/lib/apt/lists/*
# The packages that steps can import.
RUN python3 -m venv /venv && /venv/bin/pip install --no-cache-dir numpy pandas matplotlib

COPY . /stepgraph
RUN cd /stepgraph && npm ci && npm link && install -d -o node /state

USER node
EXPOSE 8000
CMD ["stepgraph", "serve", "--host", "0.0.0.0", "--port", "8000", "--state", "/state", "--python", "/venv", "--no-sandbox"]
