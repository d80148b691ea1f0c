package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"larb/internal/problem"
	"larb/internal/text"
	"larb/policy/audit"
	"larb/policy/config"
	"larb/policy/trust"
	"larb/runtime/launch"
	"larb/runtime/sandbox"
	"larb/runtime/workspace"
)

func trustCommand() *cli.Command {
	return &cli.Command{
		Name:      "trust",
		Usage:     "decide whether a project's commands may run",
		UsageText: "larb trust [DIR] [flags]",
		Description: "With no DIR, the project is the nearest enclosing directory with a decision or a .git.\n\n" + Examples(
			"larb trust                   see what it would allow, and answer",
			"larb trust . --read-only     commands run but cannot change the project",
			"larb trust --yes --accept    full trust, and the repository's proposals",
			"larb trust --revoke"),
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Usage: "give full trust without asking", DisableDefaultText: true},
			SwitchFlag("read-only", "give read-only trust without asking"),
			SwitchFlag("accept", "also accept what "+config.RepoFile+" proposes"),
			SwitchFlag("status", "show the decision"),
			SwitchFlag("list", "list every decision"),
			SwitchFlag("revoke", "take the decision back"),
			JsonFlag(),
		},
		Before: AtMost(1),
		Action: trustAction,
	}
}

func trustAction(c *cli.Context) error {
	deciding := c.Bool("yes") && !c.Bool("revoke") || c.Bool("read-only") || c.Bool("accept")
	modes := []bool{deciding, c.Bool("status"), c.Bool("list"), c.Bool("revoke")}
	if len(slices.DeleteFunc(modes, func(set bool) bool { return !set })) > 1 {
		return Misuse(c, errors.New("give only one of a decision, --status, --list and --revoke"))
	}
	dir := c.Args().First()
	switch {
	case c.Bool("list"):
		return listTrust(c)
	case c.Bool("revoke"):
		return revokeTrust(c, dir)
	}
	p, err := OpenProject(dir, dir != "" && !c.Bool("status"))
	if err != nil {
		return err
	}
	if c.Bool("status") {
		return printTrust(c, p)
	}
	level := trust.None
	switch {
	case c.Bool("read-only"):
		level = trust.ReadOnly
	case c.Bool("yes"):
		level = trust.Full
	case c.Bool("accept"):
		level = p.Decision.Level
	}
	ask := OpenPrompter()
	if c.Bool("yes") {
		ask = nil
	}
	if err := decide(c.Context, p, ask, level, c.Bool("accept")); err != nil || !c.Bool("json") {
		return err
	}
	return printTrust(c, p)
}

// decide shows what trust would allow, asks unless level is given, and stores the answer.
func decide(ctx context.Context, p *Project, ask *Prompter, level trust.Level, accept bool) error {
	if err := workspace.CheckProject(p.Own, p.Path); err != nil {
		return launch.Refusal(err)
	}
	user, repo, err := p.files()
	if err != nil {
		return err
	}
	settings := config.Merge(user, repo, p.Decision.Accepted)
	isolation := launch.Probe(ctx, launch.Candidates(p.Own, settings.Sandbox, []string{p.Path}))
	screen := os.Stderr
	if (level == trust.None || accept) && ask != nil {
		screen = ask.Out
	}
	fmt.Fprintln(screen, Paint(screen, Bold, text.Escape(p.Path)))
	if err := PrintTable(screen, offer(p.Path, isolation, settings, level)); err != nil {
		return err
	}

	if level == trust.None {
		if ask == nil {
			return problem.With(fmt.Errorf("%w: there is no terminal to ask on", launch.ErrRefused),
				"decide with: larb trust "+text.Word(p.Path)+map[bool]string{true: " --accept"}[accept]+" --yes (or --read-only)")
		}
		level = map[string]trust.Level{"yes": trust.Full, "full": trust.Full, "read-only": trust.ReadOnly}[ask.Choose(
			"Trust it? [y]es, [r]ead-only or [N]o:", "yes", "full", "read-only", "no")]
		if level == trust.None {
			return declined(p)
		}
		accept = accept || len(settings.Pending) > 0
	}
	if accept && len(settings.Pending) > 0 && ask != nil { // they may have changed since the user last looked
		accept = ask.Choose("Accept its proposals too? [y/N]:", "yes", "no") == "yes"
	}

	decision := trust.Decision{Project: p.Project, Level: level, Isolation: string(isolation.Level), Lost: isolation.LostNames(), Accepted: p.Decision.Accepted, Time: time.Now()}
	record := audit.Record{Event: audit.Trust, Project: p.Path, Actor: "person", Trust: level.String(), Isolation: decision.Isolation, Lost: decision.Lost}
	if accept {
		decision.Accepted = repo.Digest()
		for _, proposal := range repo.Proposals() {
			record.Grants = append(record.Grants, proposal.Key+" = "+proposal.Value)
		}
	}
	if err := p.log().Append(record); err != nil {
		return err
	}
	if err := p.store().Put(decision); err != nil {
		return err
	}
	p.Decision = decision
	if len(settings.Pending) > 0 && !accept {
		Say("gave "+level.String()+" trust, without the proposals", "take them with: larb trust "+text.Word(p.Path)+" --accept")
	} else {
		Say("gave " + level.String() + " trust" + map[bool]string{true: ", and accepted the proposals"}[len(settings.Pending) > 0])
	}
	return nil
}

func declined(p *Project) error {
	if p.Decision.Level != trust.None {
		return problem.With(fmt.Errorf("%w: the earlier decision (%s trust) stands", launch.ErrRefused, p.Decision.Level),
			"take it back with: larb trust --revoke "+text.Word(p.Path))
	}
	return problem.With(fmt.Errorf("%w: not trusted, so nothing will run", launch.ErrRefused), "decide again with: larb trust "+text.Word(p.Path))
}

// offer is the rows of the trust prompt.
func offer(dir string, isolation launch.Offer, settings config.Effective, level trust.Level) [][]string {
	var rows [][]string
	add := func(label string, lines ...string) {
		for _, line := range lines {
			rows, label = append(rows, []string{"", label, line}), ""
		}
	}
	project := "this directory (writable, but for .git and .larb)"
	if level == trust.ReadOnly {
		project = "this directory (read-only)"
	}
	hidden := strings.Join(append([]string{"your home", "your environment", ".env files at its root"}, settings.Sandbox.Hide...), ", ")
	if isolation.Level == sandbox.Reduced {
		isolation.Summary, hidden = "REDUCED ISOLATION: "+isolation.Summary, hidden+" (but for the losses above)"
	}
	add("isolation", append([]string{isolation.Summary}, describeIsolation(isolation)...)...)
	visible := []string{project + ", system programs, toolchains on PATH"}
	if granted := slices.Concat(settings.Sandbox.Read, settings.Sandbox.Write); len(granted) > 0 {
		visible = append(visible, "from your settings: "+strings.Join(granted, ", "))
	}
	add("visible", visible...)
	add("hidden", hidden)
	add("network", describeNetwork(dir, settings.Network)...)
	proposals := []string{"nothing new"}
	if len(settings.Pending) > 0 {
		proposals = nil
	}
	for _, proposal := range settings.Pending {
		proposals = append(proposals, proposal.Key+" = "+proposal.Value)
	}
	add("proposes", proposals...)
	add("warning", settings.Warnings...)
	return rows
}
