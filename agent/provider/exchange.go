package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"larb/policy/governor/usage"
)

const (
	maxErrorBody = 64 << 10
	maxStream    = 64 << 20
)

var (
	errCut     = errors.New("the reply was cut off")
	errSilent  = errors.New("the reply stalled")
	errTooLong = fmt.Errorf("the reply is longer than %d MiB", maxStream>>20)
)

// exchange is the transport of one attempt. It sits under the SDK, so that what
// is charged depends on the wire alone, and no SDK can redirect or repeat a request.
type exchange struct {
	next    http.RoundTripper
	meter   usage.Meter
	silence time.Duration

	used      bool
	connected atomic.Bool // without a connection, nothing can have been sent
	status    int
	header    http.Header
	refusal   []byte // the body, if the status is not 200
}

func (x *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	if x.used {
		r.Body.Close()
		return nil, errors.New("a second request was made under one reservation")
	}
	x.used = true
	ctx, cancel := context.WithCancelCause(r.Context())
	body := &stream{meter: &x.meter, silence: x.silence, cancel: cancel, timer: time.AfterFunc(x.silence, func() { cancel(errSilent) })}
	// Only a transport that reports its search for a connection is believed to have found none.
	x.connected.Store(true)
	var got atomic.Bool
	response, err := x.next.RoundTrip(r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { x.connected.Store(got.Load()) },
		GotConn: func(httptrace.GotConnInfo) { got.Store(true); x.connected.Store(true) },
	})))
	if err != nil {
		body.stop()
		return nil, err
	}
	x.connected.Store(true)
	x.status, x.header, body.ReadCloser = response.StatusCode, response.Header, response.Body
	if x.status != http.StatusOK {
		defer body.Close()
		x.refusal, _ = io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
		return nil, errors.New(response.Status)
	}
	response.Body = body
	return response, nil
}

// stream is a reply's body, metered and bounded in size and in silence.
type stream struct {
	io.ReadCloser
	meter   *usage.Meter
	size    int
	silence time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
}

func (s *stream) Read(p []byte) (int, error) {
	s.timer.Reset(s.silence)
	n, err := s.ReadCloser.Read(p)
	if s.size += n; s.size > maxStream {
		return 0, errTooLong
	}
	_, _ = s.meter.Write(p[:n])
	return n, err
}

func (s *stream) stop() {
	s.timer.Stop()
	s.cancel(nil)
}

func (s *stream) Close() error {
	defer s.stop()
	return s.ReadCloser.Close()
}
