package postgres

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"etlctl/internal/fault"
	"etlctl/internal/testdb"
)

func TestOverTLS(t *testing.T) {
	t.Parallel()
	s := testdb.Start(t, "pg")
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	data := filepath.Join(s.Dir, "data")
	info, err := os.Stat(data)
	must(t, err)
	for name, block := range map[string]*pem.Block{"server.crt": {Type: "CERTIFICATE", Bytes: certificate}, "server.key": {Type: "PRIVATE KEY", Bytes: private}} {
		must(t, os.WriteFile(filepath.Join(data, name), pem.EncodeToMemory(block), 0o600))
		must(t, os.Chown(filepath.Join(data, name), int(info.Sys().(*syscall.Stat_t).Uid), -1))
	}
	s.Restart(t, "ssl=on")
	db := s.NewDB(t)
	db.Exec(t, "CREATE TABLE t (id int PRIMARY KEY)")

	_, err = open(t, db.URL+"?sslmode=verify-full").List(t.Context())
	wantFault(t, err, fault.Failed, "certificate")
	p := newTap(t, db, db.URL+"?sslmode=verify-full&channel_binding=require&sslrootcert="+filepath.Join(data, "server.crt"), "t")
	p.at = p.subscribe().Start
	db.Exec(t, "INSERT INTO t SELECT generate_series(1, 20000)")
	must(t, p.follow())
	equal(t, "events and rows", []int{len(p.events), read(t, p.e, p.sub.Feeds[0].Table).Len()}, []int{20000, 20000})
}
