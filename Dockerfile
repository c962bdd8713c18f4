# A Perdure worker that serves the licence audit. Debian, not Alpine: Temporal's native core needs glibc.
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN node scripts/build.mjs && npm prune --omit=dev --ignore-scripts --no-save

FROM node:22-bookworm-slim
# The native core reads the system's certificates, not Node's, to reach a server over TLS.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o node -g node /app /var/lib/perdure \
 && ln -s /app/dist/cli/main.js /usr/local/bin/perdure
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json /app/package-lock.json ./
COPY --from=build /app/dist dist
COPY --from=build /app/examples examples
ENV PERDURE_HOME=/var/lib/perdure
USER node
CMD ["perdure", "worker", "examples/licence-audit/workflow.ts"]
