#!/bin/sh
# Creates Temporal's two databases, or brings their schemas up to date. It runs at every `docker compose up`.
set -eu

set_up() {
  database=$1
  schema=$2
  for action in create "setup-schema -v 0.0" "update-schema -d /etc/temporal/schema/postgresql/v12/$schema/versioned"; do
    # shellcheck disable=SC2086 # An action is several words.
    temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u temporal --db "$database" $action
  done
}

set_up temporal temporal
set_up temporal_visibility visibility
