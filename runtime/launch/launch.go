// Package launch is the one way to start a sandbox: it checks the request
// against trust, has it planned, records it, and hands it to a backend.
//
// It trusts the settings that it is given, which are the user's and what the
// user accepted. If the record cannot be written, nothing starts.
package launch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"larb/internal/lease"
	"larb/internal/paths"
	"larb/internal/problem"
	"larb/internal/text"
	"larb/netproxy"
	"larb/policy/audit"
	"larb/policy/config"
	"larb/policy/hosts"
	"larb/policy/trust"
	"larb/runtime/changes"
	"larb/runtime/guest"
	"larb/runtime/sandbox"
	"larb/runtime/workspace"
)

// ErrRefused is wrapped by the error for a request that trust or policy forbids.
var ErrRefused = errors.New("refused")

// Request asks for a sandbox. The zero value is refused.
type Request struct {
	Own     paths.Own
	Project trust.Project
	Trust   trust.Level
	// AcceptedLosses are the guarantees that the user knew to be missing when they
	// gave that trust. DecidedNow says that they gave it for this very run.
	AcceptedLosses []string
	DecidedNow     bool
	// Dir is the working directory, a real path inside the project.
	Dir string
	// Config is the settings in force. Its relative paths are relative to the project.
	Config config.Config
	// Confine, if set, narrows the sandbox to a part of the project and gives it a home of its own.
	Confine *workspace.Confinement
	// ContinueDraft is the ID of a draft to run in, or changes.Newest. Without it, Config.Sandbox.Draft makes a new one.
	ContinueDraft string
	// NoStandingHosts leaves out the hosts that permissions.allow and the project's grants name.
	NoStandingHosts bool
	// Untrusted are further directories from which no program may be taken.
	Untrusted []string
	// Actor and Command say, for the record, who wants the sandbox and for what.
	Actor   string
	Command []string
	// Say tells the person what takes time, such as a pull. It may be nil.
	Say func(first string, more ...string)
	// AskHost asks the person about a host, when the settings say to. With none, the answer is no.
	AskHost func(context.Context, hosts.Target) netproxy.Answer
	// Gateway, if set, is served on the sandbox's loopback.
	Gateway netproxy.Gateway
}

// Run is a started sandbox and its place in the audit log.
type Run struct {
	*sandbox.Sandbox
	ID        string
	Workspace *workspace.Workspace
	Egress    *netproxy.Egress
	// Draft, if there is one, can be asked for its changes at any time, and applied or discarded after Finish.
	Draft *changes.Draft
	// Obstacle is why the best backend was passed over, if it was.
	Obstacle error

	request Request
	started time.Time
	listing *lease.Dir

	releaseImage func()
	networkOff   bool
}

// Start returns a sandbox that is ready for commands. The caller must call Finish.
func Start(ctx context.Context, r Request) (*Run, error) {
	run := &Run{ID: strings.ToLower(rand.Text()[:10]), request: r, started: time.Now()}
	err := run.start(ctx)
	if errors.Is(err, workspace.ErrTooWide) {
		err = Refusal(err)
	}
	if err != nil {
		return nil, r.Refuse(err)
	}
	return run, nil
}

// Trust is that with which the sandbox was started.
func (run *Run) Trust() trust.Level { return run.request.Trust }

// Refusal makes another package's error an ErrRefused.
func Refusal(err error) error { return refusal{err} }

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrRefused} }

// Refuse records that the request did not run, if it can, and returns reason.
func (r Request) Refuse(reason error) error {
	_ = r.record(audit.Record{Event: audit.Refuse, Command: r.Command, Trust: r.Trust.String(), Reason: reason.Error()})
	return reason
}

func (r Request) record(record audit.Record) error {
	record.Project, record.Actor = r.Project.Path, r.Actor
	return audit.Log{Dir: r.Own.State}.Append(record)
}

func (run *Run) start(ctx context.Context) (err error) {
	r := run.request
	if err := r.admit(); err != nil {
		return err
	}
	wanted := r.workspace()
	if err := r.obeyRules(&wanted); err != nil {
		return err
	}
	network, err := r.Network()
	if err == nil {
		err = network.shape(&wanted)
	}
	if err != nil {
		return err
	}
	if wanted.Image, run.releaseImage, err = r.image(ctx); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			run.releaseImage()
		}
	}()
	if err := run.openDraft(&wanted); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_, _ = run.endDraft() // a new one vanishes
		}
	}()
	const attempts = 3
	for range attempts {
		if run.Workspace, err = workspace.Build(wanted); err != nil {
			return err
		}
		plan, settings := run.Workspace.Plan, r.Config.Sandbox
		plan.Limits = guest.Limits{Memory: int64(settings.Memory), Pids: settings.Pids, CPUs: settings.CPUs}
		plan.Egress, plan.Forwarding = !network.Off, network.forwards()
		var candidates []Candidate
		if candidates, err = run.beginDraft(Candidates(r.Own, settings, r.UntrustedDirs())); err == nil {
			err = run.startBest(ctx, candidates)
		}
		if err != nil {
			run.Workspace.Close()
		}
		if !errors.Is(err, sandbox.ErrChanged) {
			break
		}
	}
	if err != nil {
		return err
	}
	if err := run.openNetwork(ctx, network); err != nil {
		run.release()
		return err
	}
	err = r.record(audit.Record{
		Event: audit.Run, Sandbox: run.ID, Command: r.Command, Trust: r.Trust.String(), Grants: append(r.grants(), network.grants()...),
		Backend: run.Isolation.Backend, Isolation: string(run.Isolation.Level), Lost: run.Isolation.LostNames(),
	})
	if err == nil {
		run.listing, err = list(r.Own, Live{
			ID: run.ID, PID: os.Getpid(), Project: r.Project.Path, Command: r.Command,
			Backend: run.Isolation.Backend, Started: run.started,
		})
	}
	if err != nil {
		_, _ = run.Egress.Close() // nothing has used it
		run.release()
	}
	return err
}

func (run *Run) release() {
	run.Close()
	run.Workspace.Close()
}

func (r Request) admit() error {
	settings, allow := r.Config.Sandbox, "larb trust "+text.Word(r.Project.Path)
	switch {
	case r.Trust == trust.None:
		return problem.With(fmt.Errorf("%w: %s is not trusted", ErrRefused, r.Project.Path), "decide with: "+allow)
	case r.Trust != trust.Full && (settings.GitWrite && !r.drafted() || len(settings.Write) > 0):
		return problem.With(fmt.Errorf("%w: --write and --git-write need full trust, and this run has read-only trust", ErrRefused),
			"allow changes with: "+allow+" --yes")
	}
	return nil
}

func (r Request) workspace() workspace.Request {
	settings := r.Config.Sandbox
	absolute := func(list []string) []string {
		list = slices.Clone(list)
		for i, path := range list {
			list[i] = r.Own.Expand(path, r.Project.Path)
		}
		return list
	}
	if !workspace.IsProfile(settings.Seccomp) {
		settings.Seccomp = r.Own.Expand(settings.Seccomp, r.Own.Config)
	}
	return workspace.Request{
		Own: r.Own, Project: r.Project, Dir: r.Dir, Writable: r.Trust == trust.Full, GitWrite: settings.GitWrite,
		Read: absolute(settings.Read), Write: absolute(settings.Write), Hide: settings.Hide, Env: settings.Env, Seccomp: settings.Seccomp,
		Confine: r.Confine,
	}
}

// grants lists what the sandbox gets beyond the default. A variable's value is left out.
func (r Request) grants() []string {
	settings := r.Config.Sandbox
	var grants []string
	for _, path := range settings.Read {
		grants = append(grants, "read "+path)
	}
	for _, path := range settings.Write {
		grants = append(grants, "write "+path)
	}
	for _, variable := range settings.Env {
		name, _, _ := strings.Cut(variable, "=")
		grants = append(grants, "env "+name)
	}
	if r.Confine != nil {
		grants = append(grants, fmt.Sprintf("confined as %s to read %q and write %q", r.Confine.Home, r.Confine.Read, r.Confine.Write))
	} else if settings.GitWrite && !r.drafted() {
		grants = append(grants, "git-write")
	}
	if r.drafted() {
		grants = append(grants, "draft")
	}
	if settings.Image != "system" {
		grants = append(grants, "image "+settings.Image)
	}
	if settings.Seccomp != "default" {
		grants = append(grants, "seccomp "+settings.Seccomp)
	}
	return grants
}

// Finish ends the sandbox and records its exit status, with the failure behind it if there was one.
func (run *Run) Finish(status int, failure error) (Report, error) {
	run.release()
	run.releaseImage()
	run.listing.Close()
	report := Report{
		ID: run.ID, ExitCode: status, DurationMS: time.Since(run.started).Milliseconds(),
		Isolation: run.Isolation, Changes: run.Workspace.Changes(),
	}
	var err error
	report.Network, err = run.Egress.Close()
	report.Model = run.spending()
	draft, draftErr := run.endDraft()
	report.Draft, err = draft, errors.Join(err, draftErr)
	report.Quiet = run.networkOff && status == 0
	for _, change := range report.Changes {
		err = errors.Join(err, run.request.record(audit.Record{Event: audit.Change, Sandbox: run.ID, Target: change.Path, Reason: change.Kind}))
	}
	exit := audit.Record{Event: audit.Exit, Sandbox: run.ID, ExitCode: &status, DurationMS: report.DurationMS}
	if failure != nil {
		exit.Reason = failure.Error()
	}
	return report, errors.Join(err, run.request.record(exit))
}

// Explain returns one line if a limit ended the command or the sandbox is the
// likely cause of its failure, or else "". output is the end of what it wrote.
func (run *Run) Explain(exit guest.Exit, output string) string {
	settings := run.request.Config.Sandbox
	switch {
	case exit.TimedOut:
		return fmt.Sprintf("stopped the command at its time limit of %s; raise it with --timeout", settings.Timeout)
	case exit.Limit == guest.MemoryLimit:
		return fmt.Sprintf("stopped the command at its memory limit of %s; raise it with --memory", settings.Memory)
	case exit.Limit == guest.PidsLimit:
		return fmt.Sprintf("stopped the command at its limit of %d processes and threads; raise it with --pids", settings.Pids)
	case run.Isolation.Level != sandbox.Container, // it has no mounts, and its notice has said the rest
		len(run.Egress.Summary().Since(nil)) > 0: // a blocked host is the likelier cause
		return ""
	}
	return run.Workspace.Explain(exit, output)
}

// Report is what there is to say about a finished sandbox.
type Report struct {
	ID         string             `json:"id"`
	ExitCode   int                `json:"exit_code"`
	DurationMS int64              `json:"duration_ms"`
	Isolation  sandbox.Isolation  `json:"isolation"`
	Changes    []workspace.Change `json:"changes,omitempty"`
	Network    netproxy.Summary   `json:"network,omitempty"`
	// Model is set if the run had a gateway.
	Model *netproxy.Spending `json:"model,omitempty"`
	// Draft is set if the run had one and there are changes in it.
	Draft *DraftReport `json:"draft,omitempty"`
	// Quiet says that the command did well without a network, so its lookups need no mention.
	Quiet bool `json:"-"`
	// Hint is one line, when the sandbox is the likely cause of a failure.
	Hint string `json:"hint,omitempty"`
}
