#!/bin/sh
# Creates the namespace, and the search attributes that Perdure sets. It runs at every `docker compose up`.
set -eu

namespace=${TEMPORAL_NAMESPACE:-default}

# The server opens its port before it can serve, and a new namespace takes some seconds to reach all its services.
retry() {
  tries=0
  until "$@"; do
    tries=$((tries + 1))
    if [ "$tries" -ge 60 ]; then
      echo "Gave up on: $*" >&2
      exit 1
    fi
    sleep 1
  done
}

create_namespace() {
  temporal operator namespace describe --namespace "$namespace" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$namespace" --retention 720h
}

retry create_namespace
retry temporal operator search-attribute create --namespace "$namespace" \
  --name PerdureStatus --type Keyword --name PerdureRoot --type Keyword --name PerdureTags --type KeywordList
