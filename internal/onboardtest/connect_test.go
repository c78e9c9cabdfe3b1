package onboardtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"etlctl/internal/clitest"
	"etlctl/internal/testdb"
)

// certify writes NAME-ca.pem into the server's folder, with NAME.pem and NAME.key that it signed for 127.0.0.1 alone.
func certify(t *testing.T, s *testdb.Server, name string) (authority, certificate, key string) {
	t.Helper()
	folder, err := os.Stat(filepath.Join(s.Dir, "data"))
	must(t, err)
	write := func(suffix, kind string, content []byte, err error) string {
		path := filepath.Join(s.Dir, name+suffix)
		must(t, err)
		must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		must(t, os.Chown(path, int(folder.Sys().(*syscall.Stat_t).Uid), -1))
		return path
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	until := time.Now().Add(time.Hour)
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "server"}, NotAfter: until, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	content, err := x509.CreateCertificate(rand.Reader, root, root, private.Public(), private)
	authority = write("-ca.pem", "CERTIFICATE", content, err)
	content, err = x509.CreateCertificate(rand.Reader, leaf, root, private.Public(), private)
	certificate = write(".pem", "CERTIFICATE", content, err)
	content, err = x509.MarshalPKCS8PrivateKey(private)
	return authority, certificate, write(".key", "PRIVATE KEY", content, err)
}

// syncTwice loads t and then follows a change, from and to the URLs that route makes of the databases' own.
func syncTwice(t *testing.T, s *testdb.Server, route func(db *testdb.DB) string) *pair {
	t.Helper()
	p := &pair{Source: s.NewDB(t), Target: s.NewDB(t)}
	p.CLI = clitest.New(t).With("ETLCTL_SOURCE="+route(p.Source), "ETLCTL_TARGET="+route(p.Target), "ETLCTL_RETRIES=0")
	plain(t, p.Source, "t", 3)
	p.OK("sync")
	p.Source.Exec(t, "UPDATE t SET v = 'new' WHERE id = 1")
	p.OK("incr", "--apply", "--cycle", map[testdb.Family]string{testdb.Postgres: "1ms", testdb.MySQL: "1000h"}[s.Family])
	p.Same(rowsOfT)
	return p
}

func TestVerifiedTLS(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"pg", "mysql", "mariadb"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := testdb.Start(t, name)
			authority, certificate, key := certify(t, s, "right")
			stranger, _, _ := certify(t, s, "wrong")
			verified := "?sslmode=verify-full&sslrootcert="
			if s.Family == testdb.Postgres {
				s.Restart(t, "ssl=on", "ssl_cert_file="+certificate, "ssl_key_file="+key)
			} else {
				s.Restart(t, "ssl-cert="+certificate, "ssl-key="+key)
				verified = "?ssl-mode=verify-identity&ssl-ca="
			}
			p := syncTwice(t, s, func(db *testdb.DB) string {
				if s.Family == testdb.Postgres {
					return db.URL + verified + authority
				}
				// The server then refuses the account any connection in the clear, that of the log too.
				account := db.Account(t, "ALL ON *.*")
				db.Exec(t, "ALTER USER "+account.User+" REQUIRE SSL")
				return account.URL + verified + authority
			})
			for _, wrong := range []string{p.Source.URL + verified + stranger, strings.Replace(p.Source.URL, "127.0.0.1", "localhost", 1) + verified + authority} {
				for _, side := range []string{"--source", "--target"} {
					if r := p.Run("sync", side, wrong).Exits(2, "certificate"); strings.Contains(r.Stdout+r.Stderr, s.Password) {
						t.Errorf("the password shows in %s", r)
					}
				}
			}
		})
	}
}

func TestUnixSockets(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, s *testdb.Server) {
		syncTwice(t, s, func(db *testdb.DB) string {
			option := "socket=" + url.QueryEscape(filepath.Join(s.Dir, "socket"))
			if s.Family == testdb.Postgres {
				option = fmt.Sprintf("host=%s&port=%d", url.QueryEscape(s.Dir), s.Port)
			}
			return strings.Replace(db.URL, s.Addr(), "", 1) + "?" + option
		})
	}, testdb.Postgres, testdb.MySQL)
}

func TestAwkwardPasswords(t *testing.T) {
	t.Parallel()
	const awkward = `Xq7 @:/?#%41&=+'"$HOME${X}é;`
	encoded := strings.ReplaceAll(url.QueryEscape(awkward), "+", "%20")
	testdb.Each(t, func(t *testing.T, s *testdb.Server) {
		p := &pair{CLI: clitest.New(t), Source: s.NewDB(t), Target: testdb.Get(t, "sqlite").NewDB(t)}
		plain(t, p.Source, "t", 2)
		reader, clause, variable := p.Source.Reader(t), " IDENTIFIED BY '", "MYSQL_PWD="
		if s.Family == testdb.Postgres {
			clause, variable = " PASSWORD '", "PGPASSWORD="
		}
		p.Source.Exec(t, "ALTER USER "+reader.User+clause+strings.ReplaceAll(awkward, "'", "''")+"'")
		with := func(secret string) string { return strings.Replace(reader.URL, ":"+reader.Password, secret, 1) }
		shown := p.Run("probe", "--source", with(":"+awkward)).Exits(2, "percent-encode").Stderr +
			p.Run("probe", "--source", with(":"+encoded+"x")).Exits(2).Stderr +
			p.Run("init", "--source", with(":"+encoded), "--target", p.Target.URL).Exits(0).Stdout + read(t, p.Path("etlctl.yaml"))
		if strings.Contains(shown, "Xq7") || strings.Contains(shown, "HOME") {
			t.Errorf("the password shows in %s", shown)
		}
		p.With("SOURCE_PASSWORD=" + encoded).OK("sync")
		p.Same(rowsOfT)
		clitest.New(t).With(variable+awkward).OK("probe", "--source", with("")).Has("rows=2")
	}, testdb.Postgres, testdb.MySQL)
}
