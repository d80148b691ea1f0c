package tools

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"larb/agent/hooks"
	"larb/policy/permission"
	"larb/policy/trust"
	"larb/runtime/guest"
	"larb/runtime/launch"
	"larb/runtime/sandbox"
)

// Box is a sandbox that lasts from call to call. If it is stopped, the next call gets a new one.
type Box struct {
	// Request is what each sandbox is started from.
	Request launch.Request
	// Start is launch.Start, or a function that also tells the user about the isolation.
	Start func(context.Context, launch.Request) (*launch.Run, error)

	mu  sync.Mutex
	run *launch.Run
	// earlier holds what stopped sandboxes had to report.
	earlier launch.Report
}

// Open starts the sandbox in which a model is to work behind gate, and tells the gate what that came to be.
func Open(ctx context.Context, r launch.Request, gate *permission.Gate, start func(context.Context, launch.Request) (*launch.Run, error)) (*Box, *hooks.Runner, error) {
	settings := &r.Config.Sandbox
	settings.Draft, settings.ModelAPI = settings.Draft || r.ContinueDraft != "", ""
	if gate.ReviewOnly {
		r.Trust, r.ContinueDraft, settings.Write, settings.GitWrite, settings.Draft = min(r.Trust, trust.ReadOnly), "", nil, false, false
	}
	runner, err := hooks.New(r.Config.Hooks, r.Own, r.Project.Path, r.UntrustedDirs())
	if err != nil {
		return nil, nil, err
	}
	b := &Box{Request: r, Start: start}
	run, err := b.Sandbox(ctx)
	if err != nil {
		return nil, nil, err
	}
	if run.Trust() < r.Trust { // the user was asked again, and gave less
		b.Request.Trust, gate.Trust = run.Trust(), run.Trust()
	}
	// A sandbox that takes this one's place must be as good, since the gate relies on it.
	b.Request.Config.Sandbox.Backend = run.Isolation.Backend
	gate.Container, gate.Draft = run.Isolation.Level == sandbox.Container, settings.Draft
	return b, runner, nil
}

// Sandbox returns the running sandbox.
func (b *Box) Sandbox(ctx context.Context) (run *launch.Run, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.run != nil && b.run.Ended() {
		if b.earlier, err = b.finish(125, errors.New("the sandbox was stopped")); err != nil {
			return nil, err
		}
	}
	if b.run == nil {
		b.run, err = b.Start(context.WithoutCancel(ctx), b.Request) // it outlives this call
	}
	return b.run, err
}

func (b *Box) finish(status int, failure error) (launch.Report, error) {
	if b.run == nil {
		return b.earlier, nil
	}
	report, err := b.run.Finish(status, failure)
	report.Changes, report.Network = slices.Concat(b.earlier.Changes, report.Changes), slices.Concat(b.earlier.Network, report.Network)
	if b.run, b.Request.ContinueDraft = nil, ""; report.Draft != nil { // an empty one has vanished
		b.Request.ContinueDraft = report.Draft.ID
	}
	return report, err
}

// Close ends the sandbox and everything in it.
func (b *Box) Close(status int) (launch.Report, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.finish(status, nil)
}

// Beside returns a Box for another sandbox in the same project, which publishes no port.
func (b *Box) Beside(actor string) *Box {
	request := b.Request
	request.Actor, request.Config.Network.Publish, request.ContinueDraft = actor, nil, ""
	return &Box{Request: request, Start: launch.Start}
}

// file has the guest do a file operation, with no more rights than a command has.
func (b *Box) file(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	run, err := b.Sandbox(ctx)
	if err != nil {
		return nil, err
	}
	program := guest.ProgramPath
	if run.Isolation.Level != sandbox.Container {
		program = b.Request.Own.Guest
	}
	p, err := run.Exec(ctx, sandbox.Command{Args: append([]string{program, guest.CommandFile}, args...),
		Streams: [3]guest.Stream{guest.Pipe, guest.Pipe, guest.Pipe}, Timeout: defaultTimeout})
	if err != nil {
		return nil, err
	}
	closeAll := func() {
		for _, pipe := range p.Pipes {
			pipe.Close()
		}
	}
	defer closeAll()
	defer context.AfterFunc(ctx, closeAll)()
	go func() {
		_, _ = io.Copy(p.Pipes[0], bytes.NewReader(input)) // the guest says why it stopped reading
		p.Pipes[0].Close()
	}()
	out, _ := io.ReadAll(io.LimitReader(p.Pipes[1], guest.MaxFile))
	p.Pipes[1].Close()
	complaint, _ := io.ReadAll(io.LimitReader(p.Pipes[2], 4096))
	exit, err := p.Wait(ctx)
	if err != nil || exit.Status() == 0 {
		return out, err
	}
	message := args[1] + ": " + strings.TrimSpace(strings.TrimPrefix(string(complaint), "larb-guest: "))
	if hint := run.Explain(exit, message); hint != "" {
		message += "\n" + hintPrefix + hint
	}
	return nil, errors.New(message)
}
