#!/usr/bin/env bash
# Checks that etlctl survives a crash, a normal change, a back-dated edit, a delete and lost state. Copy it into your CI.
#
#   smoke.sh                          two SQLite files in a temporary folder
#   smoke.sh SOURCE_URL TARGET_URL    your own test databases
#
# It makes one table, etlctl_smoke_*, on each side and drops it again, so both accounts must be able to write. The
# databases' own clients judge the result: sqlite3, psql, and mariadb or mysql. ETLCTL names the binary to try.
# Exit codes: 0 passed, 1 failed, 2 wrong usage.
set -euo pipefail
if [ $# != 0 ] && [ $# != 2 ]; then
	echo "usage: $0 [SOURCE_URL TARGET_URL]" >&2
	exit 2
fi
unset "${!ETLCTL_@}"
work=$(mktemp -d)
source=${1:-sqlite:$work/source.db} target=${2:-sqlite:$work/target.db}
table=etlctl_smoke_$$_$RANDOM
settings=(--config /dev/null --source "$source" --target "$target" --table "$table" --state "$work/state")
binary=${ETLCTL:-etlctl} step=setup loader=

decode() {
	local text=${1//\\/\\\\}
	printf %b "${text//%/\\x}"
}

mysql_sql() {
	local form='^[a-z]+://([^:/]*)(:([^/]*))?@(\[([^]]*)\]|[^:/]*)(:([0-9]+))?/([^?]*)\??(.*)$' client option
	[[ $1 =~ $form ]] || fail "write the URL as mysql://USER:PASSWORD@HOST:PORT/DATABASE"
	local part=("${BASH_REMATCH[@]}") parameters
	local options=(--no-defaults --batch --skip-column-names "--user=$(decode "${part[1]}")" "--database=$(decode "${part[8]}")")
	[[ ${part[9]} == *socket=* ]] || options+=(--protocol=tcp "--host=${part[5]:-${part[4]}}" "--port=${part[7]:-3306}")
	IFS='&' read -ra parameters <<<"${part[9]:-&}"
	for option in "${parameters[@]}"; do
		case $option in socket=* | ssl-ca=* | ssl-cert=* | ssl-key=*) options+=("--$(decode "$option")") ;; esac
	done
	client=$(command -v mariadb || echo mysql)
	MYSQL_PWD=$(decode "${part[3]}")
	MYSQL_PWD=${MYSQL_PWD:-$given_password} "$client" "${options[@]}"
}
given_password=${MYSQL_PWD:-}

# sql URL STATEMENTS prints the rows, with tabs between their cells.
sql() {
	case $1 in
	sqlite:*) sqlite3 -init /dev/null -batch -bail -separator $'\t' -cmd '.timeout 10000' "${1#sqlite:}" ;;
	postgres:* | postgresql:*) psql -XqAt -F $'\t' -v ON_ERROR_STOP=1 "$1" ;;
	mysql:* | mariadb:*) mysql_sql "$1" ;;
	*) fail "a URL must start with sqlite:, postgres:// or mysql://" ;;
	esac <<<"$2;"
}

fail() {
	echo "$1" >&2
	exit 1
}

finish() {
	local code=$?
	set +e
	if [ -n "$loader" ]; then kill -9 "$loader" && wait "$loader"; fi 2>/dev/null
	(sql "$source" "DROP TABLE IF EXISTS $table") 2>/dev/null
	(sql "$target" "DROP TABLE IF EXISTS $table; DELETE FROM _etlctl_ledger WHERE table_name = '$table'") 2>/dev/null
	rm -rf "$work"
	if [ $code != 0 ]; then fail "FAIL $step"; fi
}
trap finish EXIT

# expect CODE ARGUMENTS runs etlctl, and fails unless it exits with that code.
expect() {
	local code=0
	"$binary" "${@:2}" "${settings[@]}" >"$work/log" 2>&1 || code=$?
	[ $code = "$1" ] || fail "etlctl ${*:2} exited with $code, not $1: $(cat "$work/log")"
}

same() {
	sql "$source" "SELECT id, note FROM $table ORDER BY id" >"$work/source.txt"
	sql "$target" "SELECT id, note FROM $table ORDER BY id" >"$work/target.txt"
	[ -s "$work/source.txt" ] || fail "the source has no rows"
	diff "$work/source.txt" "$work/target.txt" >"$work/log" || fail "the target differs from the source: $(head -n 6 "$work/log")"
	echo "ok   $step"
}

case $source in postgres*) time_type=timestamp ;; *) time_type=datetime ;; esac
rows=$(for ((id = 1; id <= 3000; id++)); do printf "($id, 'row $id', '%d-01-01 00:00:00')," $((2010 + id / 300)); done)
sql "$source" "CREATE TABLE $table (id integer PRIMARY KEY, note varchar(40) NOT NULL, updated_at $time_type NOT NULL);
	CREATE INDEX ${table}_updated ON $table (updated_at); INSERT INTO $table VALUES ${rows%,}"

step="a crash during the first load"
# Slowed down, so that it is killed after its first batch and long before its last.
"$binary" sync "${settings[@]}" --max-rows-per-second 100 --batch-rows 20 >"$work/log" 2>&1 &
loader=$!
until [ "$(sql "$target" "SELECT count(*) FROM _etlctl_ledger l WHERE table_name = '$table' AND l.sequence > 0" 2>"$work/client")" = 1 ]; do
	kill -0 $loader 2>/dev/null || fail "etlctl ended before it could be killed: $(cat "$work/log" "$work/client")"
	sleep 0.2
done
{ kill -9 $loader && wait $loader; } 2>/dev/null && fail "etlctl ended before it could be killed"
loader=
if sql "$target" "SELECT 1 FROM $table LIMIT 1" >/dev/null 2>&1; then fail "readers can see a half-loaded table"; fi
expect 0 sync
same

step="a normal change"
sql "$source" "UPDATE $table SET note = 'changed', updated_at = CURRENT_TIMESTAMP WHERE id = 1;
	INSERT INTO $table VALUES (3001, 'new', CURRENT_TIMESTAMP)"
expect 0 sync
same

step="a back-dated edit"
sql "$source" "UPDATE $table SET note = 'back-dated', updated_at = '2001-01-01 00:00:00' WHERE id = 2"
expect 0 sync
same

step="a delete"
sql "$source" "DELETE FROM $table WHERE id = 3"
expect 0 sync
same

step="lost state"
rm -r "$work/state"
sql "$source" "UPDATE $table SET note = 'meanwhile' WHERE id = 4; DELETE FROM $table WHERE id = 5"
expect 3 sync
expect 0 sync --adopt
same
