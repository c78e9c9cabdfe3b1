package mysql

import (
	"bufio"
	"context"
	"database/sql/driver"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	gomysql "github.com/go-sql-driver/mysql"

	"etlctl/internal/row"
	"etlctl/internal/source"
)

// valuesSQL is what the meaning of a literal depends on.
const valuesSQL = "SET NAMES utf8mb4, time_zone = '+00:00', " +
	"sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'"

// sessionSQL overrides whatever the server's defaults could do to a value or to the number of rows.
const sessionSQL = valuesSQL + ", " +
	"sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0, sql_auto_is_null = 0, " +
	"unique_checks = 1, sql_notes = 1, sql_quote_show_create = 1, explicit_defaults_for_timestamp = 1, completion_type = 0, " +
	"max_sort_length = 8192, net_write_timeout = 3600, net_read_timeout = 600, wait_timeout = 28800, " +
	"lock_wait_timeout = 10, innodb_lock_wait_timeout = 30, /*!80030 show_gipk_in_create_table_and_information_schema = 1, */ "

// role is what a connection is set up for.
type role bool

const (
	reading role = false
	writing role = true
)

// settings returns the assignments for the role. Each of the two servers reads only the comment that is meant for it.
// A writer is always in a transaction, which saves the round trip of BEGIN.
func (r role) settings(isolation string) string {
	readOnly := "1"
	if r == writing {
		readOnly = "0"
	}
	return "autocommit = " + readOnly + " /*M! , tx_read_only = " + readOnly + ", tx_isolation = '" + isolation + "' */" +
		" /*!80000 , transaction_read_only = " + readOnly + ", transaction_isolation = '" + isolation + "' */"
}

// pool holds the connections. database/sql's is of no use here, as it could not hand out one that has the wanted role.
type pool struct {
	config    *gomysql.Config
	connector driver.Connector
	writable  bool
	// preview is source.Options.Preview.
	preview bool
	slots   chan struct{}
	// server is nil until the first connection has been made.
	server atomic.Pointer[server]

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

func newPool(config *gomysql.Config, o source.Options) (*pool, error) {
	config.Logger, config.DialFunc = &gomysql.NopLogger{}, dial
	config.ClientFoundRows, config.MaxAllowedPacket = true, 1<<30
	connector, err := gomysql.NewConnector(config)
	return &pool{config: config, connector: connector, writable: o.Writable, preview: o.Preview, slots: make(chan struct{}, max(1, o.Connections))}, err
}

type socket interface {
	net.Conn
	syscall.Conn
}

// bufferedSocket saves the system call that the driver would make for every 4 KB of rows.
type bufferedSocket struct {
	socket
	in *bufio.Reader
}

func (s bufferedSocket) Read(p []byte) (int, error) { return s.in.Read(p) }

func dial(ctx context.Context, network, addr string) (net.Conn, error) {
	c, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return bufferedSocket{c.(socket), bufio.NewReaderSize(c, 128<<10)}, nil
}

// reserve waits until one more connection may be in use.
func (p *pool) reserve(ctx context.Context) error {
	select {
	case p.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// acquire returns a connection that the caller must release.
func (p *pool) acquire(ctx context.Context, r role) (*conn, error) {
	if err := p.reserve(ctx); err != nil {
		return nil, err
	}
	c := p.takeIdle(ctx, r)
	if c == nil {
		var err error
		if c, err = p.connect(ctx); err != nil {
			<-p.slots
			return nil, err
		}
	}
	if c.role != r {
		isolation := "REPEATABLE-READ"
		// InnoDB refuses to write at READ COMMITTED where statements are logged as text.
		if r == writing && p.server.Load().variables["binlog_format"] != "STATEMENT" {
			isolation = "READ-COMMITTED"
		}
		if _, err := c.Exec(ctx, "SET "+r.settings(isolation)); err != nil {
			c.discard()
			return nil, err
		}
		c.role = r
	}
	return c, nil
}

// takeIdle returns a live connection, of the role if there is one, or nil.
func (p *pool) takeIdle(ctx context.Context, r role) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		i := max(0, slices.IndexFunc(p.idle, func(c *conn) bool { return c.role == r }))
		c := p.idle[i]
		if p.idle = slices.Delete(p.idle, i, i+1); c.wire.ResetSession(ctx) == nil {
			return c
		}
		_ = c.wire.Close()
	}
	return nil
}

func (p *pool) connect(ctx context.Context) (*conn, error) {
	handshake, cancel := context.WithTimeout(ctx, p.config.Timeout)
	defer cancel()
	raw, err := p.connector.Connect(handshake)
	if err != nil {
		return nil, p.connectError(ctx, err)
	}
	c := &conn{wire: raw.(wire), pool: p}
	_, err = c.Exec(ctx, sessionSQL+reading.settings("REPEATABLE-READ"))
	if err == nil && p.server.Load() == nil {
		var s *server
		if s, err = c.readServer(ctx); err == nil {
			p.server.CompareAndSwap(nil, s)
		}
	}
	if err != nil {
		_ = raw.Close()
		return nil, err
	}
	return c, nil
}

// release gives back a connection that is in no transaction.
func (c *conn) release() {
	p := c.pool
	p.mu.Lock()
	if c.wire.IsValid() && !p.closed {
		p.idle = append(p.idle, c)
	} else {
		_ = c.wire.Close()
	}
	p.mu.Unlock()
	<-p.slots
}

// discard closes the connection, which makes the server roll back, and frees its slot.
func (c *conn) discard() {
	_ = c.wire.Close()
	<-c.pool.slots
}

// rollBack ends the transaction and releases the connection, also after the caller's context has ended.
func (c *conn) rollBack() {
	ctx, cancel := context.WithTimeout(context.Background(), c.pool.config.Timeout)
	defer cancel()
	if _, err := c.Exec(ctx, "ROLLBACK"); err != nil {
		c.discard()
		return
	}
	c.release()
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		_ = c.wire.Close()
	}
	p.idle, p.closed = nil, true
}

// Query implements sqlbase.Driver.
func (p *pool) Query(ctx context.Context, sql string, columns row.Columns, emit source.Emit) error {
	c, err := p.acquire(ctx, reading)
	if err != nil {
		return err
	}
	defer c.release()
	return c.Query(ctx, sql, columns, emit)
}
