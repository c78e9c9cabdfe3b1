package postgres

import (
	"bufio"
	"context"
	"net"
	"sync/atomic"
	"time"
)

// socket reads in large pieces. The server sends rows 8 kB at a time and the log a message at a time, and waking up for
// each piece costs both sides more than decoding it. So once an answer has proved long, a socket lets pieces gather.
type socket struct {
	net.Conn
	buffered *bufio.Reader
	// pieces counts the reads of the network since the last write.
	pieces atomic.Int32
	// drained says that the last such read found little.
	drained bool
}

const (
	socketBuffer = 512 << 10
	longAnswer   = 32
	gathering    = 500 * time.Microsecond
)

func dialSocket(ctx context.Context, dialer *net.Dialer, network, address string) (net.Conn, error) {
	c, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: c, buffered: bufio.NewReaderSize(c, socketBuffer)}, nil
}

func (s *socket) Read(p []byte) (int, error) {
	if s.buffered.Buffered() > 0 {
		return s.buffered.Read(p)
	}
	// A Unix socket holds too little: the server would stall.
	if _, tcp := s.Conn.(*net.TCPConn); s.pieces.Add(1) > longAnswer && s.drained && tcp {
		time.Sleep(gathering)
	}
	n, err := s.buffered.Read(p)
	s.drained = n+s.buffered.Buffered() < socketBuffer/8
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.pieces.Store(0)
	return s.Conn.Write(p)
}
