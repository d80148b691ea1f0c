package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"larb/agent/tools"
	"larb/internal/paths"
	"larb/internal/problem"
	"larb/netproxy"
	"larb/policy/config"
	"larb/policy/hosts"
	"larb/policy/permission"
	"larb/policy/secret"
	"larb/runtime/guest"
	"larb/runtime/launch"
	"larb/runtime/sandbox"
	"larb/runtime/workspace"
)

// maxTraffic is all that a server may send from the start of one call to the start of the next.
const maxTraffic = 8 << 20

var errFlood = errors.New("it sent over 8 MiB")

// link is the way to one running server.
type link struct {
	transport sdk.Transport
	// end cuts it at once, which also frees whatever waits on it. It may be called again.
	end func()
	// clues, after end, says what else is known of a failure.
	clues   func() []string
	traffic atomic.Int64
}

// metered ends the link when the server has sent too much.
type metered struct {
	io.ReadCloser
	link *link
}

func (m metered) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	if m.link.traffic.Add(int64(n)) > maxTraffic {
		go m.link.end()
		return 0, errFlood
	}
	return n, err
}

// plan is the sandbox that an entry asks for. What it does not name of the project is absent.
func plan(session launch.Request, entry config.MCPServer) (launch.Request, error) {
	// Another command or other grants under the same name get another home.
	confine := workspace.Confinement{Home: fmt.Sprintf("mcp-%s-%.16s", entry.Name, digest(entry))}
	project := session.Project.Path
	var missing error
	divide := func(list []string) (inside, outside []string) {
		for _, spelled := range list {
			path := session.Own.Expand(spelled, project)
			if _, err := os.Stat(path); err != nil {
				missing = problem.With(fmt.Errorf("its entry names %s: %w", spelled, errors.Unwrap(err)), "create it first, or correct the path")
			}
			if real := paths.Real(path); !paths.Within(path, project) && paths.Within(real, project) {
				path = real
			}
			if name, _ := filepath.Rel(project, path); paths.Within(path, project) {
				inside = append(inside, permission.EscapeGlob(name))
			} else {
				outside = append(outside, path)
			}
		}
		return inside, outside
	}
	var read, write []string
	confine.Read, read = divide(entry.Read)
	confine.Write, write = divide(entry.Write)
	r := session.Apart("mcp:"+entry.Name, confine)
	r.Command = entry.Command
	r.Config.Sandbox.Read, r.Config.Sandbox.Write, r.Config.Sandbox.Env = read, write, entry.Env
	r.Config.Network.Allow, r.Config.Network.Secrets = entry.Allow, entry.Secrets
	return r, missing
}

// startProcess starts a server in a sandbox of its own.
func startProcess(ctx context.Context, r launch.Request) (*link, error) {
	run, err := launch.Start(context.WithoutCancel(ctx), r) // it outlives this call
	if err != nil {
		return nil, err
	}
	p, err := run.Exec(ctx, sandbox.Command{Args: r.Command, Streams: [3]guest.Stream{guest.Pipe, guest.Pipe, guest.Pipe}})
	if err != nil {
		err = run.Workspace.ExplainStart(r.Command[0], err)
		_, finishErr := run.Finish(125, err)
		return nil, errors.Join(err, finishErr)
	}
	l := &link{}
	l.transport = &sdk.IOTransport{Reader: metered{p.Pipes[1], l}, Writer: p.Pipes[0]}
	complaint := make(chan string, 1)
	go func() {
		var last tail
		redacted := secret.Process().Redactor().Writer(&last) // before the cut, which could split a secret
		_, _ = io.Copy(redacted, metered{p.Pipes[2], l})
		redacted.Close()
		p.Pipes[2].Close()
		complaint <- strings.TrimSpace(string(last))
	}()
	var clues []string
	l.clues = func() []string { return clues }
	l.end = sync.OnceFunc(func() {
		p.Pipes[0].Close() // the protocol's way to ask it to leave
		grace, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
		defer cancel()
		exit, err := p.Wait(grace)
		if err == nil && exit.Status() != 0 {
			clues = append(clues, fmt.Sprint("it ended with status ", exit.Status()))
		}
		report, err := run.Finish(exit.Status(), err)
		p.Pipes[1].Close()
		if last := <-complaint; last != "" {
			clues = append(clues, "its last words: "+last)
		}
		for _, flow := range report.Network.Since(nil) {
			clues = append(clues, flow.Lines()[0]+"; its entry's allow names the hosts that it may reach")
		}
		tell(r, report, err)
	})
	return l, nil
}

// tell says what a server left behind.
func tell(r launch.Request, report launch.Report, err error) {
	if r.Say == nil {
		return
	}
	for _, change := range report.Changes {
		r.Say(r.Actor + " " + change.Kind + " " + change.Path + ", which tools on this machine run or obey")
	}
	if report.Draft != nil {
		r.Say(r.Actor+" wrote to a draft of its own", "see it with: larb diff "+report.Draft.ID)
	}
	if err != nil {
		r.Say(r.Actor + ": " + err.Error())
	}
}

// tail keeps the end of a stream.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 1000
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}

// dial prepares the way to a server's URL, and to no other host.
func dial(ctx context.Context, r launch.Request, gate *permission.Gate, entry config.MCPServer) (*link, error) {
	target, err := hosts.OfURL(entry.URL)
	if err != nil {
		return nil, fmt.Errorf("its url %w", err)
	}
	if r.Config.Network.Mode == "none" {
		return nil, errors.New("the network is set to none")
	}
	r.Config.Network.Allow = []string{target.Rule().String()}
	network, err := r.Network()
	if err != nil {
		return nil, err
	}
	address, _ := url.Parse(entry.URL) // OfURL has read it
	header, err := headers(ctx, gate, entry.Headers)
	if err != nil {
		return nil, err
	}
	if addr, literal := target.Host.Addr(); len(header) > 0 && address.Scheme != "https" && (!literal || !addr.IsLoopback()) {
		return nil, problem.With(errors.New("its headers would cross the network in the clear"), "use an https:// url")
	}
	dialer := netproxy.NewDialer(network.Policy, network.Outside, r.RecordFlow(""))
	life, cut := context.WithCancel(context.WithoutCancel(ctx))
	l := &link{}
	l.transport = &sdk.StreamableClientTransport{Endpoint: entry.URL, DisableStandaloneSSE: true, MaxRetries: -1,
		HTTPClient: &http.Client{Transport: carrier{life, dialer.Transport(), address, header, l}}}
	var clues []string
	l.clues = func() []string { return clues }
	l.end = sync.OnceFunc(func() {
		cut()
		flows, err := dialer.Close()
		for _, flow := range flows.Since(nil) {
			clues = append(clues, flow.Lines()...)
		}
		tell(r, launch.Report{}, err)
	})
	return l, nil
}

// headers fills in each $VARIABLE, whose value is redacted from then on.
func headers(ctx context.Context, gate *permission.Gate, list []string) (header http.Header, err error) {
	screen := permission.Gate{Trust: gate.Trust, Project: gate.Project, Rules: permission.Rules{Deny: gate.Rules.Deny}}
	header = http.Header{}
	for _, line := range list {
		name, value, _ := strings.Cut(line, ":")
		header.Add(name, os.Expand(strings.TrimSpace(value), func(variable string) string {
			value, set := secret.Process().Get(variable)
			if v := screen.Decide(ctx, permission.Request{Capability: permission.Secret, Subject: variable}); v.Effect == permission.Deny {
				err = tools.Refused(v)
			} else if !set {
				err = problem.With(fmt.Errorf("its header %s needs %s, which is not set", name, variable), "export it before you run larb")
			}
			return value.Expose()
		}))
	}
	return header, err
}

// carrier adds the headers, and keeps each request to the URL's origin and the link's life.
type carrier struct {
	life   context.Context
	next   http.RoundTripper
	origin *url.URL
	header http.Header
	link   *link
}

func (c carrier) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != c.origin.Scheme || r.URL.Host != c.origin.Host {
		return nil, errors.New("it redirects to another origin")
	}
	if err := c.life.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(r.Context())
	context.AfterFunc(c.life, cancel)
	r = r.Clone(ctx)
	for name, values := range c.header {
		r.Header[name] = values
	}
	response, err := c.next.RoundTrip(r)
	if err == nil {
		response.Body = metered{response.Body, c.link}
	}
	return response, err
}
