# Sourced by the other scripts: where programs are installed, and a PATH that finds them.
# The default must agree with testdb.CacheDir.
if [ -z "${TESTDB_CACHE:-}" ]; then
	if [ "$(id -u)" = 0 ]; then
		TESTDB_CACHE=/var/cache/etlctl-test
	else
		TESTDB_CACHE=$HOME/.cache/etlctl-test
	fi
fi
export TESTDB_CACHE

lint_version=2.12.2
lint_dir=$TESTDB_CACHE/golangci-lint-$lint_version
unpacked=$TESTDB_CACHE/debian

use_unpacked() {
	PATH=$PATH:/usr/sbin
	for dir in "$unpacked"/usr/lib/postgresql/*/bin "$unpacked"/usr/sbin "$unpacked"/usr/bin; do
		if [ -d "$dir" ]; then PATH=$PATH:$dir; fi
	done
	for dir in "$unpacked"/usr/lib/*-linux-gnu "$unpacked"/lib/*-linux-gnu; do
		if [ -d "$dir" ]; then export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$dir"; fi
	done
}
use_unpacked
