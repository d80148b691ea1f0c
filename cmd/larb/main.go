// Command larb runs a stranger's repository in a sandbox. This package holds
// flags, prompts, printing and wiring; the decisions are made elsewhere.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/urfave/cli/v2"

	"larb/internal/problem"
	"larb/runtime/guest"
	"larb/runtime/launch"
)

// Exit statuses of larb's own.
const (
	exitCheckFailed = 1
	exitFailed      = 125
	exitRefused     = 126
	exitNotFound    = 127
)

// exitStatus is an error that has been reported already, or needs no report.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	app := newApp()
	err := app.Run(reorder(app, os.Args))
	if _, reported := errors.AsType[exitStatus](err); err != nil && !reported {
		complain(err)
	}
	os.Exit(statusOf(err))
}

func statusOf(err error) int {
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	failure, _ := errors.AsType[*guest.Failure](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, launch.ErrRefused), failure != nil && failure.Kind == guest.NotExecutable:
		return exitRefused
	case failure != nil && failure.Kind == guest.NotFound:
		return exitNotFound
	}
	return exitFailed
}

func newApp() *cli.App {
	cli.VersionFlag = &cli.BoolFlag{Name: "version", Usage: "print the version", DisableDefaultText: true}
	app := &cli.App{
		Name:    "larb",
		Usage:   "run a stranger's repository without handing it your files, keys or network",
		Version: version(),
		Description: examples(
			"larb trust                   decide about the project you are in",
			"larb run -- go test ./...    run a command in the sandbox",
			"larb shell                   or a shell",
			"larb doctor                  see what works on this machine"),
		Commands: []*cli.Command{
			trustCommand(), runCommand(), shellCommand(), agentCommand(), policyCommand(), auditCommand(), spendCommand(), statsCommand(), groundCommand(), hookCommand(), imageCommand(), configCommand(),
			draftsCommand(), diffCommand(), applyCommand(), discardCommand(), undoCommand(), rollbackCommand(),
			skillCommand(), mcpCommand(),
			doctorCommand(), psCommand(), engineCommand(), completionCommand(),
		},
		Action:                    noSuchCommand,
		OnUsageError:              usageError,
		ExitErrHandler:            func(*cli.Context, error) {}, // the default exits, skipping every defer
		DisableSliceFlagSeparator: true,
	}
	finishCommands(app.Commands)
	return app
}

func finishCommands(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = usageError
		command.HideHelpCommand = true // or `larb run -- help` would print larb's own
		if command.Action == nil {
			command.Action = noSuchCommand
		}
		finishCommands(command.Subcommands)
	}
}

func noSuchCommand(c *cli.Context) error {
	if !c.Args().Present() {
		if c.Command.Name == c.App.Name {
			return cli.ShowAppHelp(c)
		}
		return cli.ShowSubcommandHelp(c)
	}
	return misuse(c, fmt.Errorf("%s has no command %q", c.Command.HelpName, c.Args().First()))
}

// misuse points from a wrong command line to the help.
func misuse(c *cli.Context, err error) error {
	return problem.With(err, "see "+c.Command.HelpName+" --help")
}

// release is set by the linker in a package build.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development"
}
