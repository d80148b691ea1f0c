package app

import (
	"errors"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"larb/internal/problem"
	"larb/internal/text"
	"larb/runtime/console"
	"larb/runtime/launch"
	"larb/runtime/sandbox"
)

func (p Program) runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run a command in the sandbox",
		UsageText: "larb run [flags] [--] COMMAND [ARG...]",
		Description: "The command sees the project, the system's programs and your toolchains, and nothing else.\n" +
			"The exit status is its own, or 124 timed out, 125 larb failed, 126 refused, 127 not found.\n\n" + Examples(
			"larb run -- go test ./...",
			"larb run --allow @npm -- npm ci",
			"larb run --draft -- make install",
			"larb run --git-write -- git commit -am 'Fix the parser'",
			"larb run --read .env --env DEBUG=1 -- npm start",
			"larb run --trust read-only --timeout 10m -- make check"),
		Flags: runFlags(),
		Action: func(c *cli.Context) error {
			if !c.Args().Present() {
				return problem.With(errors.New("larb run needs a command"), "for example: larb run -- make test")
			}
			return p.run(c, c.Args().Slice())
		},
	}
}

func (p Program) shellCommand() *cli.Command {
	return &cli.Command{
		Name:        "shell",
		Usage:       "start your shell in the sandbox",
		UsageText:   "larb shell [flags]",
		Description: Examples("larb shell", "larb shell --git-write --read ~/datasets"),
		Flags:       runFlags(),
		Before:      AtMost(0),
		Action:      func(c *cli.Context) error { return p.run(c, nil) },
	}
}

func runFlags() []cli.Flag {
	return append(append(SandboxFlags(), gatewayFlags()...), SwitchFlag("json", "end with a report on stderr, as one line of JSON"))
}

// run is the whole way: trust, settings, start, report. No args means the user's shell.
func (p Program) run(c *cli.Context, args []string) error {
	request, err := RequestFor(c, args)
	if err != nil {
		return err
	}
	closeGateway, err := p.openGateway(c, &request)
	if err != nil {
		return err
	}
	defer closeGateway()
	terminal, err := console.Open(request.Own.Guest)
	if err != nil {
		return err
	}
	if request.Config.Network.Ask {
		if request.AskHost = HostAsker(terminal.Lend); request.AskHost == nil {
			Say("there is no terminal to ask on, so hosts that are not allowed will be blocked")
		}
	}
	box, err := Start(c, request)
	if err != nil {
		return err
	}
	if args == nil {
		args = []string{box.Workspace.Shell}
	}

	result, failure := terminal.Run(c.Context, box.Sandbox, sandbox.Command{Args: args, Timeout: request.Config.Sandbox.Timeout})
	status := result.Exit.Status()
	if failure != nil {
		status = StatusOf(failure)
		failure = box.Workspace.ExplainStart(args[0], failure)
		Complain(failure)
	}

	report, err := box.Finish(status, failure)
	if c.Command.Name == "shell" {
		result.Tail = "" // it is the user's whole session, not a failure's output
	}
	report.Hint = box.Explain(result.Exit, result.Tail)
	if err != nil {
		Complain(err) // the command has run, so its status still stands
	}
	PrintReport(report, c.Bool("json"))
	return ExitStatus(status)
}

func PrintReport(report launch.Report, asJSON bool) {
	if asJSON {
		_ = PrintJSON(os.Stderr, report)
		return
	}
	if report.Hint != "" {
		Say(report.Hint)
	}
	if !report.Quiet {
		printFlows(report.Network)
	}
	printSpending(report.Model)
	if report.Draft != nil {
		printDraft(report.Draft.ID, report.Draft.Set)
	}
	var changes []string
	for _, change := range report.Changes {
		changes = append(changes, change.Kind+" "+text.Word(change.Path))
	}
	if len(changes) > 0 {
		Say("the command "+strings.Join(changes, ", "), "tools on your machine run or obey these; look before you use git or an editor here")
	}
}
