package app

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"larb/internal/problem"
	"larb/internal/text"
	"larb/policy/trust"
	"larb/runtime/launch"
	"larb/runtime/sandbox"
)

// Start starts a sandbox, asking again if isolation is lower than was accepted,
// and says what the user must know about it.
func Start(c *cli.Context, request launch.Request) (*launch.Run, error) {
	box, err := launch.Start(c.Context, request)
	var ask *Prompter
	if errors.Is(err, launch.ErrIsolationLower) {
		ask = OpenPrompter()
	}
	if ask != nil {
		Say(launch.ErrIsolationLower.Error())
		var p *Project
		if p, err = OpenProject(request.Project.Path, true); err == nil {
			err = decide(c.Context, p, ask, trust.None, false)
		}
		if err == nil {
			request.Trust, request.AcceptedLosses = min(request.Trust, p.Decision.Level), p.Decision.Lost
			box, err = launch.Start(c.Context, request)
		}
	}
	if err != nil {
		return nil, err
	}
	if box.Isolation.Level != sandbox.Container { // no flag or setting silences this
		fmt.Fprintln(os.Stderr, Paint(os.Stderr, Red, "larb: REDUCED ISOLATION:"), "the command runs as "+box.Isolation.Summary)
		for _, line := range describeIsolation(launch.Offer{Isolation: box.Isolation, Obstacle: box.Obstacle}) {
			fmt.Fprintln(os.Stderr, "      "+text.Escape(line))
		}
	}
	for _, warning := range box.Workspace.Warnings {
		Say(warning)
	}
	return box, nil
}

// describeIsolation lists what is lost, and how to get it back.
func describeIsolation(offer launch.Offer) []string {
	var lines []string
	for _, guarantee := range offer.Lost {
		lines = append(lines, "- "+string(guarantee)+": "+guarantee.Loss())
	}
	lines = append(lines, offer.Notes...)
	if offer.Obstacle != nil {
		lines = slices.Concat(lines, []string{"larb's own engine cannot run: " + offer.Obstacle.Error()}, problem.Next(offer.Obstacle))
	}
	return lines
}
