package netproxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
)

const (
	maxHello     = 32 << 10
	tlsHandshake = 22 // the first byte that a TLS client sends
)

var errNotTLS = errors.New("not a TLS handshake")

// readServerName reads a TLS ClientHello from r, and returns the name in it and
// every byte that it read. crypto/tls does the parsing, so a hello that is split
// across records is understood, and one that names two servers is refused.
func readServerName(r io.Reader) (name string, read []byte, err error) {
	var seen bytes.Buffer
	err = errNotTLS
	_ = tls.Server(listenOnly{reader: io.TeeReader(io.LimitReader(r, maxHello), &seen)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name, err = hello.ServerName, nil
			return nil, io.EOF
		},
	}).HandshakeContext(context.Background())
	return name, seen.Bytes(), err
}

// listenOnly is a connection that says nothing.
type listenOnly struct {
	net.Conn
	reader io.Reader
}

func (c listenOnly) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (c listenOnly) Write([]byte) (int, error)  { return 0, io.ErrClosedPipe }
