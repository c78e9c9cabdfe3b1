#!/bin/sh
# Runs a command with the programs that install.sh put in the cache directory on its PATH.
set -eu
. "$(dirname "$0")/env.sh"
PATH=$lint_dir/bin:$PATH
exec "$@"
