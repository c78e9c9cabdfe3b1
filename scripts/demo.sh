#!/bin/sh
# Shows etlctl at work on two SQLite files in a temporary folder. It needs only Go: run it with `make demo`.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
binary=${ETLCTL:-$root/bin/etlctl}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
(cd "$root" && CGO_ENABLED=0 GOFLAGS="-trimpath ${GOFLAGS:-}" go build -o "$work/litesql" ./internal/testdb/litesql)
cd "$work"

# The demo must not reach the databases of whoever runs it.
for name in $(env | sed -n 's/^\(ETLCTL_[A-Z_]*\)=.*/\1/p'); do unset "$name"; done

say() { printf '\n# %s\n' "$1"; }

sql() {
	printf '$ sqlite3 %s "%s"\n' "$1" "$2"
	./litesql "$1" "$2"
}

# exits CODE ARGUMENTS runs etlctl, and ends the demo if it gives another exit code.
exits() {
	want=$1 code=0
	shift
	echo "\$ etlctl $*"
	"$binary" "$@" || code=$?
	if [ "$code" != "$want" ]; then
		echo "demo: etlctl exited with $code, not $want" >&2
		exit 1
	fi
	if [ "$code" != 0 ]; then echo "(exit code $code)"; fi
}

say "A shop with 10,000 orders."
sql shop.db "CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL, cents INTEGER NOT NULL, updated_at DATETIME NOT NULL);
  CREATE INDEX orders_updated ON orders (updated_at);
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
  INSERT INTO orders SELECT i, 'new', 500 + i % 9000, datetime('2024-01-01', i || ' minutes') FROM n"
echo '$ export ETLCTL_SOURCE=sqlite:shop.db ETLCTL_TARGET=sqlite:copy.db'
export ETLCTL_SOURCE=sqlite:shop.db ETLCTL_TARGET=sqlite:copy.db

say "What does the source offer, and what would a sync do? This creates nothing."
exits 0 probe

say "The first sync loads the table aside, reads it back, and only then makes it current."
exits 0 sync

say "An ordinary edit, an edit that leaves updated_at alone, and a delete."
sql shop.db "UPDATE orders SET status = 'paid', updated_at = datetime('now') WHERE id = 1"
sql shop.db "UPDATE orders SET cents = 0 WHERE id = 2"
sql shop.db "DELETE FROM orders WHERE id = 3"

say "diff compares the two sides exactly, and needs no state."
exits 1 diff

say "The cursor finds the first change, and the wheel finds the two that no cursor can see."
exits 0 sync
sql copy.db "SELECT id, status, cents FROM orders WHERE id <= 4"

say "They match again."
exits 0 diff
exits 0 status
