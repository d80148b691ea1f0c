package app

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"larb/internal/paths"
	"larb/internal/text"
	"larb/runtime/doctor"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:        "doctor",
		Usage:       "try what larb needs on this machine, and say how to fix what fails",
		Description: "It uses an empty project of its own, and exits 1 if a check fails.\n\n" + Examples("larb doctor", "larb doctor --json"),
		Flags:       []cli.Flag{JsonFlag()},
		Before:      AtMost(0),
		Action:      runDoctor,
	}
}

func runDoctor(c *cli.Context) error {
	own, err := paths.Find()
	if err != nil {
		return err
	}
	report := doctor.Examine(c.Context, own)
	if c.Bool("json") {
		err = PrintJSON(os.Stdout, report)
	} else {
		printChecks(report.Checks)
	}
	if err == nil && !report.OK {
		return ExitStatus(ExitCheckFailed)
	}
	return err
}

func printChecks(checks []doctor.Check) {
	colours := map[doctor.Status]Colour{doctor.Passed: Green, doctor.Failed: Red, doctor.Noted: Yellow}
	for _, check := range checks {
		status := Paint(os.Stdout, colours[check.Status], fmt.Sprintf("%-4s", check.Status))
		fmt.Printf("%s  %-11s %s\n", status, check.Name, text.Escape(check.Detail))
		for _, line := range check.Fix {
			fmt.Printf("%18s%s\n", "", text.Escape(line))
		}
	}
}
