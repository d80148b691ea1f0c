package app

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"larb/internal/problem"
	"larb/internal/text"
	"larb/policy/config"
	"larb/policy/trust"
	"larb/runtime/launch"
	"larb/runtime/workspace"
)

func SandboxFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		&cli.StringFlag{Name: "trust", Usage: "decide for this run only: `read-only|full`"},
		SwitchFlag("draft", "write to a draft, and leave the project as it is until larb apply"),
		&cli.StringFlag{Name: "continue-draft", Usage: "write to the existing draft `ID`, or to the newest with last"},
		SwitchFlag("git-write", "let git write objects, refs and the index"),
		listFlag("read", "show the host's `PATH`, read-only; also shows a hidden file such as .env"),
		listFlag("write", "show the host's `PATH`, writable"),
		listFlag("env", "pass the variable `NAME[=VALUE]`"),
	}, networkFlags(), []cli.Flag{
		&cli.StringFlag{Name: "seccomp", Usage: "the system-call filter: `default|strict|debug|FILE`"},
		&cli.StringFlag{Name: "timeout", Usage: "stop the command after `DURATION`, such as 90s or 10m"},
		&cli.StringFlag{Name: "memory", Usage: "stop it when it uses more than `SIZE`, such as 512m or 4g"},
		&cli.StringFlag{Name: "pids", Usage: "stop it when it has more than `N` processes and threads"},
		&cli.StringFlag{Name: "cpus", Usage: "give it `N` CPUs"},
		&cli.StringFlag{Name: "image", Usage: "run in the OCI image `REF`, not on this machine's programs"},
		&cli.StringFlag{Name: "backend", Usage: "what runs it: `auto|containerd|podman|docker|host`"},
		SwitchFlag("require-isolation", "refuse to run without a container"),
	})
}

// RequestFor settles trust, and only then reads the repository's settings and lays the flags over them.
func RequestFor(c *cli.Context, command []string) (launch.Request, error) {
	p, err := OpenProject(".", false)
	if err != nil {
		return launch.Request{}, err
	}
	request := launch.Request{Own: p.Own, Project: p.Project, Dir: p.Dir, Actor: "person", Command: command, Say: Say}
	if err := applyFlags(c, p, &config.Config{}); err != nil { // a typo should not wait behind a prompt
		return request, err
	}
	if request.Trust, err = trustFor(c, p); err != nil {
		return request, request.Refuse(err)
	}
	request.AcceptedLosses, request.DecidedNow = p.Decision.Lost, c.IsSet("trust")
	settings, err := p.Settings()
	if err != nil {
		return request, err
	}
	if len(settings.Pending) > 0 && p.Decision.Accepted != "" {
		Say("the repository's proposals have changed, and are off until you accept them again: larb trust --accept")
	}
	for _, name := range []string{"allow", "ask", "secret", "publish", "host-port"} {
		if c.String("network") == "none" && c.IsSet(name) {
			Say("--network none overrides --" + name)
		}
	}
	request.Config, request.ContinueDraft = settings.Config, c.String("continue-draft")
	return request, applyFlags(c, p, &request.Config)
}

func trustFor(c *cli.Context, p *Project) (trust.Level, error) {
	if c.IsSet("trust") {
		level, err := trust.ParseLevel(c.String("trust"))
		if err != nil || level == trust.None {
			return trust.None, BadFlag(c, "trust", "must be read-only or full")
		}
		return level, nil
	}
	if p.Decision.Level != trust.None {
		return p.Decision.Level, nil
	}
	if err := workspace.CheckProject(p.Own, p.Path); err != nil {
		return trust.None, launch.Refusal(err)
	}
	if ask := OpenPrompter(); ask != nil {
		err := decide(c.Context, p, ask, trust.None, false)
		return p.Decision.Level, err
	}
	return trust.None, NotTrusted(p)
}

func NotTrusted(p *Project) error {
	reason := "is not trusted"
	if p.Decision.Replaced {
		reason = "is not the directory that you trusted at this path"
	}
	return problem.With(fmt.Errorf("%w: %s %s, so nothing was run", launch.ErrRefused, p.Path, reason),
		"decide with: larb trust "+text.Word(p.Path), "with no terminal, add --yes or --read-only to that, or run with --trust read-only|full")
}

func applyFlags(c *cli.Context, p *Project, settings *config.Config) error {
	s := &settings.Sandbox
	for name, list := range map[string]*[]string{"read": &s.Read, "write": &s.Write} {
		for _, path := range c.StringSlice(name) {
			if path == "" {
				return Misuse(c, fmt.Errorf("--%s needs a path", name))
			}
			*list = append(*list, p.Own.Expand(path, p.Dir))
		}
	}
	for _, variable := range c.StringSlice("env") {
		if name, _, _ := strings.Cut(variable, "="); name == "" || strings.ContainsAny(name, " \t\n") {
			return Misuse(c, fmt.Errorf("--env %s: must be NAME or NAME=VALUE", text.Word(name)))
		}
		s.Env = append(s.Env, variable)
	}
	if c.IsSet("draft") {
		s.Draft = c.Bool("draft")
	}
	if c.IsSet("continue-draft") {
		if s.Draft = true; c.String("continue-draft") == "" {
			return BadFlag(c, "continue-draft", "must be a draft's ID, or last")
		}
	}
	if s.Draft && c.Bool("git-write") {
		return problem.With(errors.New("--git-write cannot be used in a draft, where git's data is read-only"), "apply the draft, and then run git with --draft=false")
	}
	if c.IsSet("git-write") {
		s.GitWrite = c.Bool("git-write")
	}
	if c.IsSet("seccomp") {
		if s.Seccomp = c.String("seccomp"); !workspace.IsProfile(s.Seccomp) {
			s.Seccomp = p.Own.Expand(s.Seccomp, p.Dir)
			if _, err := os.Stat(s.Seccomp); err != nil {
				return BadFlag(c, "seccomp", "must be default, strict, debug or a file that exists")
			}
		}
	}
	s.RequireIsolation = s.RequireIsolation || c.Bool("require-isolation")
	return cmp.Or(
		applyNetworkFlags(c, &settings.Network),
		ParseFlag(c, "timeout", &s.Timeout, config.ParseDuration),
		ParseFlag(c, "memory", &s.Memory, config.ParseSize),
		ParseFlag(c, "pids", &s.Pids, Like("sandbox.pids", strconv.Atoi)),
		ParseFlag(c, "cpus", &s.CPUs, Like("sandbox.cpus", func(s string) (float64, error) { return strconv.ParseFloat(s, 64) })),
		ParseFlag(c, "image", &s.Image, Like("sandbox.image", AsIs)),
		ParseFlag(c, "backend", &s.Backend, Like("sandbox.backend", AsIs)),
	)
}

// Like gives a flag the check of the configuration's key.
func Like[T any](key string, parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (value T, err error) {
		if err := config.Check(key, s); err != nil {
			return value, err
		}
		if value, err = parse(s); err != nil {
			err = errors.New("must be a number")
		}
		return value, err
	}
}

func AsIs(s string) (string, error) { return s, nil }

func ParseFlag[T any](c *cli.Context, name string, into *T, parse func(string) (T, error)) (err error) {
	if !c.IsSet(name) {
		return nil
	}
	if *into, err = parse(c.String(name)); err != nil {
		return BadFlag(c, name, err.Error())
	}
	return nil
}

func BadFlag(c *cli.Context, name, why string) error {
	return Misuse(c, fmt.Errorf("--%s %s: %s", name, text.Word(c.String(name)), why))
}
