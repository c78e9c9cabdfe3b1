package e2etest

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"etlctl/internal/testdb"
)

func TestHiddenValuesReachNothing(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		p.Source.Exec(t, "CREATE TABLE t (id integer PRIMARY KEY, v text, pin text, mail text, name text NOT NULL, pay integer)",
			"INSERT INTO t VALUES (1, 'a', 'hidden-pin', 'hidden-mail', 'hidden-name', 424242)")
		p.Write("etlctl.yaml", `
defaults:
  exclude-column: [pin]
  column: {v: value}
  mask: {mail: hash, name: null, pay: "constant:0"}
`)
		p.Run("sync").Exits(2, "ETLCTL_MASK_KEY")
		p.CLI = p.With("ETLCTL_MASK_KEY=hidden-key")
		p.OK("snapshot")
		state := allState(t, p)
		p.OK("apply")
		p.Source.Exec(t, "UPDATE t SET pin = 'hidden-2', name = 'hidden-3'")
		p.OK("sync").Has("updated=0")
		p.Source.Exec(t, "UPDATE t SET mail = 'hidden-4'")
		p.OK("sync", "--verify-every", "0").Has("updated=1")
		mac := hmac.New(sha256.New, []byte("hidden-key"))
		mac.Write([]byte("hidden-4"))
		p.TargetHas("SELECT * FROM t", fmt.Sprintf("1|a|%x|%s|0", mac.Sum(nil), testdb.Null))
		if strings.Contains(state+allState(t, p), "hidden-") {
			t.Error("a hidden value is in the state")
		}

		p.With("ETLCTL_MASK_KEY=another").Run("sync").Exits(3, "--mask differs")
		p.Source.Exec(t, "ALTER TABLE t ADD ssn varchar(20) DEFAULT 'hidden-ssn'")
		p.Run("sync").Exits(3, "ssn is new")
		p.OK("sync", "--exclude-column", "pin,ssn")
		// A run that forgets the rules must not send what they hid.
		p.Write("etlctl.yaml", "")
		p.Run("sync").Exits(3, "paused")
		p.Run("sync", "--accept-change").Exits(3, "lacks the --exclude-column")
		p.Run("sync", "--accept-change", "--exclude-column", "").Exits(3, "lacks the --mask")
		if strings.Contains(allState(t, p), "hidden-") {
			t.Error("a hidden value is in the state")
		}
		p.OK("sync", "--accept-change", "--exclude-column", "", "--mask", "")
		p.OK("sync")
		p.Same("SELECT id, v, pin, mail, name, pay, ssn FROM t")
	})
}

func TestRowThatLeavesTheFilterIsDeleted(t *testing.T) {
	ring(t, func(t *testing.T, p *pair) {
		stamped(t, p.Source, 4)
		p.CLI = p.With("ETLCTL_WHERE=v <> 'out' OR id = 4 -- a comment", "ETLCTL_INCLUDE_COLUMN=id,v,updated_at")
		p.OK("sync")
		edit(t, p, "1", "out")
		p.Source.Exec(t, "UPDATE t SET v = NULL, updated_at = '2001-01-01 00:00:00' WHERE id = 2", "ALTER TABLE t ADD unwanted text")
		p.OK(hot()...).Has("deleted=1")
		p.OK(warm()...).Has("deleted=1")
		p.TargetHas("SELECT id FROM t", "3", "4")
	})
}

func TestDeletesKeptAsMarkedRows(t *testing.T) {
	everyTarget(t, func(t *testing.T, p *pair) {
		const marks = "SELECT id, v, CASE WHEN gone_at IS NULL THEN 'live' ELSE 'gone' END FROM t"
		plain(t, p.Source, 3)
		p.CLI = p.With("ETLCTL_MARK_DELETED=gone_at")
		p.OK("sync")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 1")
		p.OK("sync").Has("deleted=1")
		p.OK("sync", "--verify-every", "0").Has("applied=0")
		p.Source.Exec(t, "DELETE FROM t WHERE id = 2")
		p.OK("snapshot", "--apply")
		p.TargetHas(marks, "1|v1|gone", "2|v2|gone", "3|v3|live")
		p.Source.Exec(t, "INSERT INTO t VALUES (1, 'back')")
		p.OK("sync")
		p.TargetHas(marks, "1|back|live", "2|v2|gone", "3|v3|live")
	})
}

func TestFoldedDifferenceIsNoChange(t *testing.T) {
	p := one(t, "pg", "sqlite")
	plain(t, p.Source, 2)
	p.CLI = p.With("ETLCTL_FOLD=v=trim+case")
	p.OK("sync")
	p.Source.Exec(t, "UPDATE t SET v = CASE id WHEN 1 THEN ' V1 ' ELSE 'other' END")
	p.OK("sync").Has("updated=1")
	p.TargetHas(rowsOfT, "1|v1", "2|other")
}
