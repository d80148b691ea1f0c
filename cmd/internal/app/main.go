// Package app is the command line that larb and larb-agent share. It holds flags,
// prompts, printing and wiring; the decisions are made elsewhere.
package app

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"larb/images"
	"larb/internal/paths"
	"larb/internal/problem"
	"larb/runtime/guest"
	"larb/runtime/launch"
)

// Exit statuses of larb's own.
const (
	ExitCheckFailed = 1
	exitFailed      = 125
	exitRefused     = 126
	exitNotFound    = 127
)

// ExitStatus is an error that has been reported already, or needs no report.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Program is what larb-agent adds. The zero value is larb.
type Program struct {
	Commands []*cli.Command
	// Gateway gives a request its model gateway, and done is called after the run.
	Gateway func(*launch.Request) (done func(), err error)
}

// Main runs the command line, and exits.
func (p Program) Main() {
	if len(os.Args) > 1 && os.Args[1] == "run" {
		images.Prefetch() // it reads only the system's own directories
	}
	app := p.NewApp()
	var err error
	if p.Commands == nil && needsAll(app, os.Args[1:]) {
		err = handOver()
	} else {
		err = Run(app, os.Args)
	}
	if _, reported := errors.AsType[ExitStatus](err); err != nil && !reported {
		Complain(err)
	}
	os.Exit(StatusOf(err))
}

// Run runs a command line, whose flags may follow its arguments.
func Run(app *cli.App, args []string) error { return app.Run(reorder(app, args)) }

// needsAll reports whether args name a command that app lacks, or ask about all commands.
func needsAll(app *cli.App, args []string) bool {
	return len(args) == 0 || args[0] == "completion" || app.Command(args[0]) == nil && args[0] != "--version"
}

// handOver runs the same command line in larb-agent, and returns only if it cannot.
func handOver() error {
	own, err := paths.Programs()
	if err != nil {
		return err
	}
	return problem.With(fmt.Errorf("the installation is incomplete: %s: %w", own.Agent, syscall.Exec(own.Agent, os.Args, os.Environ())), paths.InstallAll)
}

func StatusOf(err error) int {
	if status, ok := errors.AsType[ExitStatus](err); ok {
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

// NewApp returns the program's commands and flags.
func (p Program) NewApp() *cli.App {
	cli.VersionFlag = &cli.BoolFlag{Name: "version", Usage: "print the version", DisableDefaultText: true}
	app := &cli.App{
		Name:    "larb",
		Usage:   "run a stranger's repository without handing it your files, keys or network",
		Version: Version(),
		Description: Examples(
			"larb trust                   decide about the project you are in",
			"larb run -- go test ./...    run a command in the sandbox",
			"larb shell                   or a shell",
			"larb agent                   or a coding agent",
			"larb doctor                  see what works on this machine"),
		Commands: slices.Concat([]*cli.Command{
			trustCommand(), p.runCommand(), p.shellCommand(),
			draftsCommand(), diffCommand(), applyCommand(), discardCommand(), undoCommand(), rollbackCommand(),
		}, p.Commands, []*cli.Command{
			policyCommand(), auditCommand(), imageCommand(), configCommand(), doctorCommand(), psCommand(), engineCommand(), completionCommand(),
		}),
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
	return Misuse(c, fmt.Errorf("%s has no command %q", c.Command.HelpName, c.Args().First()))
}

// Misuse points from a wrong command line to the help.
func Misuse(c *cli.Context, err error) error {
	return problem.With(err, "see "+c.Command.HelpName+" --help")
}

// release is set by the linker in a package build.
var release string

func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "development"
}
