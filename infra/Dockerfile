# From the project's root:
#   docker build -f infra/Dockerfile -t kube-ripple .
#   docker build -f infra/Dockerfile --target playbook -t kube-ripple-playbook .
ARG BASE=node:24-trixie-slim

FROM ${BASE} AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts
COPY tsconfig.json ./
COPY shared shared
COPY functions functions
COPY infra infra
RUN npm run build
RUN npm prune --omit=dev --ignore-scripts

FROM ${BASE} AS product
ENV NODE_ENV=production HOME=/tmp
COPY LICENSE package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
EXPOSE 8080
ENTRYPOINT ["node", "/app/dist/cli.js"]
CMD ["run", "--host=0.0.0.0"]

# Debian's ansible package holds the kubernetes.core collection. Add your playbooks under /opt/ansible.
FROM product AS playbook
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ansible ca-certificates python3-kubernetes \
  && rm -rf /var/lib/apt/lists/*
ENV LANG=C.UTF-8
WORKDIR /opt/ansible
USER 1000:1000

FROM product
USER 1000:1000
