package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"larb/agent/hooks"
	"larb/agent/provider"
	"larb/agent/tools"
	"larb/agent/transcript"
	"larb/policy/config"
	"larb/policy/governor"
	"larb/policy/hosts"
	"larb/policy/permission"
	"larb/policy/secret"
	"larb/runtime/changes"
	"larb/runtime/launch"
	"larb/runtime/sandbox"
)

// Options are what a Session is made from.
type Options struct {
	// Request is for the agent's sandbox, and holds the settings.
	Request launch.Request
	// Start is launch.Start, and tells the user about the isolation.
	Start func(context.Context, launch.Request) (*launch.Run, error)
	Gate  *permission.Gate
	// Resume continues the conversation ResumeID or, if that is "", the last.
	Resume   bool
	ResumeID string
	// ModeGiven says that the user chose anew about drafts and review. Otherwise a resumed conversation keeps its own.
	ModeGiven bool
	// Unrecorded keeps the conversation out of those that can be resumed.
	Unrecorded bool
	// Emit is told each step, one at a time.
	Emit func(Event)
	// Confirm asks the user a question. It is nil when nobody is there.
	Confirm func(ctx context.Context, question string) bool
}

// Session is one conversation, in one sandbox.
type Session struct {
	Isolation sandbox.Isolation

	options      Options
	main         *loop
	box          *tools.Box
	files        *tools.Files
	hooks        *hooks.Runner
	network      launch.Network
	ledger       *governor.Ledger
	snapshots    *snapshots
	instructions string
	// closers run, last first, when the session ends.
	closers []func() error

	emitting  sync.Mutex
	offer     sync.Once
	reviewing sync.Mutex
	workers   atomic.Int32
}

// Open starts the sandbox and reads the project's notes. The caller must call Close.
func Open(ctx context.Context, o Options) (*Session, error) {
	s := &Session{options: o}
	for _, step := range []func(context.Context) error{s.openModel, s.openConversation, s.openSandbox, s.openTools, s.track, s.extend} {
		if err := step(ctx); err != nil {
			_, _ = s.Close(125)
			return nil, err
		}
	}
	s.emit(Event{Type: Started, Session: s.ID(), Text: s.main.model.Model() + " in " + s.Isolation.Summary})
	return s, nil
}

func (s *Session) emit(e Event) {
	s.emitting.Lock()
	defer s.emitting.Unlock()
	s.options.Emit(e)
}

func (s *Session) openModel(context.Context) (err error) {
	r := s.options.Request
	if s.network, err = r.Network(); err != nil {
		return err
	}
	if s.ledger, err = governor.Open(r.Own.State); err != nil {
		return err
	}
	s.closers = append(s.closers, s.ledger.Close)
	s.main = &loop{emit: s.emit, system: func() string { return s.instructions }, checks: s.checks}
	s.main.model, err = s.newModel(r.Config)
	return err
}

func (s *Session) newModel(settings config.Config) (*provider.Client, error) {
	model, err := provider.New(settings, secret.Process(), s.ledger)
	if err != nil {
		return nil, err
	}
	model.Transport = &http.Transport{ForceAttemptHTTP2: true, Proxy: func(r *http.Request) (*url.URL, error) {
		target, err := hosts.OfURL(r.URL.String())
		if err != nil {
			return nil, err
		}
		return s.network.Outside.Upstream(target)
	}}
	return model, nil
}

func (s *Session) openConversation(context.Context) (err error) {
	r := s.options.Request
	switch {
	case s.options.Unrecorded:
		s.main.talk = &transcript.Conversation{ID: rand.Text()}
	case s.options.Resume:
		s.main.talk, err = transcript.Resume(r.Own.State, r.Project, s.options.ResumeID)
	default:
		s.main.talk, err = transcript.New(r.Own.State, r.Project)
	}
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.main.talk.Close)
	s.main.account = governor.Account{Project: r.Project.Path, Session: s.ID(), Run: rand.Text(), Limits: r.Config.Limits}
	return nil
}

func (s *Session) openSandbox(ctx context.Context) (err error) {
	o := &s.options
	if !o.ModeGiven {
		s.keepMode()
	}
	if s.box, s.hooks, err = tools.Open(ctx, o.Request, o.Gate, o.Start); err != nil {
		return err
	}
	run, err := s.box.Sandbox(ctx)
	if err != nil {
		return err
	}
	o.Request, s.Isolation = s.box.Request, run.Isolation
	mode := transcript.Mode{ReviewOnly: o.Gate.ReviewOnly}
	if run.Draft != nil {
		mode.Draft = run.Draft.ID
	}
	return s.main.talk.SetMode(mode)
}

func (s *Session) keepMode() {
	r, mode := &s.options.Request, s.main.talk.Mode
	switch {
	case mode.ReviewOnly:
		s.options.Gate.ReviewOnly = true
		s.main.notice("this conversation is a review; to let it change things, add --review-only=false")
	case mode.Draft != "":
		r.Config.Sandbox.Draft = true
		if _, err := changes.Open(r.Own.State, r.Project).Draft(mode.Draft); err == nil { // unless it was applied or discarded
			r.ContinueDraft = mode.Draft
		}
		s.main.notice("this conversation writes to a draft; to write to the project, add --draft=false")
	}
}

func (s *Session) openTools(ctx context.Context) error {
	r, gate := s.options.Request, *s.options.Gate
	if environment := r.Config.Permissions.Environment; environment != "" {
		gate.Classifier = classifier{s.main, environment}
	}
	gate.Rules.Allow = slices.Clone(gate.Rules.Allow)
	for _, host := range s.network.Rules { // with presets and flags
		if rule, err := permission.ParseRule("net("+host.String()+")", "the allow-list"); err == nil {
			gate.Rules.Allow = append(gate.Rules.Allow, rule)
		}
	}
	s.files = s.equip(s.main, &gate, s.box)
	kit := s.main.kit
	if r.Config.Network.Mode != "none" {
		kit.Add(tools.Fetch(r, s.network, kit.Gate()))
	}
	if !r.Config.Sandbox.Draft { // git and workers would see the project, and not the draft
		kit.Add(tools.Git(s.box), s.delegateTool())
	}
	s.instructions = manner + describe(r, s.network, gate.ReviewOnly) + projectNotes(ctx, s.files, kit, s.main.notice)
	return nil
}

// equip gives a loop the tools that every actor has.
func (s *Session) equip(l *loop, gate *permission.Gate, box *tools.Box) *tools.Files {
	l.kit, l.shell = tools.NewKit(gate, s.hooks), &tools.Shell{Box: box}
	files := &tools.Files{Box: box, Gate: l.kit.Gate()}
	l.kit.Add(slices.Concat(l.shell.Tools(), files.Tools())...)
	return files
}

// checks offers, once, the commands that the project's files suggest.
func (s *Session) checks(ctx context.Context) []string {
	commands := &s.options.Request.Config.Verify.Commands
	s.offer.Do(func() {
		if len(*commands) > 0 {
			return
		}
		suggested := suggestChecks(func(name string) string {
			path := filepath.Join(s.options.Request.Project.Path, name)
			if _, err := os.Lstat(path); err != nil {
				return ""
			}
			content, _ := s.files.Load(ctx, path)
			return string(content)
		})
		setting := `[verify] commands = ["` + strings.Join(suggested, `", "`) + `"]`
		switch {
		case len(suggested) == 0:
		case s.options.Confirm != nil && s.options.Confirm(ctx, "No verify commands are set. Check changes with "+strings.Join(suggested, " and ")+"?"):
			*commands = suggested
			s.main.notice("to keep that, put this in " + config.RepoFile + " and run larb trust --accept: " + setting)
		default:
			s.main.notice("to have changes verified, put this in your config: " + setting)
		}
	})
	return *commands
}

// ID names the conversation, for --resume.
func (s *Session) ID() string { return s.main.talk.ID }

// Gate is the agent's own. It may be changed between tasks.
func (s *Session) Gate() *permission.Gate { return s.main.kit.Gate() }

// Snapshots holds the changes that can be taken back.
func (s *Session) Snapshots() *changes.Store { return s.snapshots.store }

// Do works on one task, which is one run for the governor.
func (s *Session) Do(ctx context.Context, task string) Outcome {
	s.main.account.Run = rand.Text()
	o := s.main.do(ctx, task)
	spent, _ := s.Spent(governor.Run)
	o.Session, o.CostUSD, o.Tokens = s.ID(), spent.Cost.USD(), spent.Tokens
	return o
}

// Tell adds a note from larb to the conversation, for the model's next turn.
func (s *Session) Tell(note string) error { return s.main.say(provider.UserText("[larb] " + note)) }

// Compact puts a summary in place of the conversation.
func (s *Session) Compact(ctx context.Context) error {
	s.main.account.Run, s.main.task = rand.Text(), ""
	return s.main.compact(ctx)
}

// Spent returns what has been spent in a scope, and its limit.
func (s *Session) Spent(scope governor.Scope) (spent, limit governor.Amount) {
	spent, _ = s.ledger.Spent(s.main.account, scope) // a damaged ledger has already stopped the calls, with its own message
	return spent, s.main.account.Limit(scope)
}

// Close ends the sandbox and all that runs in it.
func (s *Session) Close(status int) (report launch.Report, err error) {
	if s.box != nil {
		report, err = s.box.Close(status)
	}
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return report, err
}
