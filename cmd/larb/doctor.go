package main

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
		Description: "It uses an empty project of its own, and exits 1 if a check fails.\n\n" + examples("larb doctor", "larb doctor --json"),
		Flags:       []cli.Flag{jsonFlag()},
		Before:      atMost(0),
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
		err = printJSON(os.Stdout, report)
	} else {
		printChecks(report.Checks)
	}
	if err == nil && !report.OK {
		return exitStatus(exitCheckFailed)
	}
	return err
}

func printChecks(checks []doctor.Check) {
	colours := map[doctor.Status]colour{doctor.Passed: green, doctor.Failed: red, doctor.Noted: yellow}
	for _, check := range checks {
		status := paint(os.Stdout, colours[check.Status], fmt.Sprintf("%-4s", check.Status))
		fmt.Printf("%s  %-11s %s\n", status, check.Name, text.Escape(check.Detail))
		for _, line := range check.Fix {
			fmt.Printf("%18s%s\n", "", text.Escape(line))
		}
	}
}
