package launch

import (
	"context"
	"errors"
	"fmt"

	"larb/internal/paths"
	"larb/internal/problem"
	"larb/internal/text"
	"larb/policy/config"
	"larb/runtime/containerd"
	"larb/runtime/host"
	"larb/runtime/podman"
	"larb/runtime/sandbox"
)

// Candidate is a backend that the settings allow.
type Candidate struct {
	Name string
	sandbox.Backend
}

// Candidates returns the backend that the settings name or, for "auto", all of
// them, best first. No program is taken from the untrusted directories.
func Candidates(own paths.Own, settings config.Sandbox, untrusted []string) []Candidate {
	var chosen []Candidate
	for _, c := range []Candidate{
		{containerd.Name, containerd.Backend{Own: own, Runtime: settings.Runtime, Untrusted: untrusted}},
		{podman.Podman, podman.Backend{Own: own, Name: podman.Podman, Untrusted: untrusted}},
		{podman.Docker, podman.Backend{Own: own, Name: podman.Docker, Untrusted: untrusted}},
		{host.Name, host.Backend{Own: own}},
	} {
		if settings.Backend == c.Name || settings.Backend == "auto" {
			chosen = append(chosen, c)
		}
	}
	return chosen
}

// Offer is the best isolation to be had.
type Offer struct {
	sandbox.Isolation
	// Obstacle is why the first candidate does not work, if it does not.
	Obstacle error
}

// Probe tries the candidates in turn. With none that works, the level is None.
func Probe(ctx context.Context, candidates []Candidate) Offer {
	offer := Offer{Isolation: sandbox.Isolation{Level: sandbox.None, Summary: "none, so nothing will run"}}
	for _, c := range candidates {
		isolation, err := c.Probe(ctx)
		if err == nil {
			offer.Isolation = isolation
			break
		}
		if offer.Obstacle == nil {
			offer.Obstacle = err
		}
	}
	return offer
}

// ErrIsolationLower is wrapped by the refusal of less isolation than the user accepted.
var ErrIsolationLower = errors.New("this machine now gives less isolation than when you trusted the project")

// startBest passes over a backend only when it fails with no project at all.
// Otherwise a repository could choose a weaker one by making the start fail.
func (run *Run) startBest(ctx context.Context, candidates []Candidate) (err error) {
	for _, c := range candidates {
		if c.Name == host.Name {
			if err := run.admitReduced(ctx, c); err != nil {
				return err
			}
		}
		run.Sandbox, err = c.Start(ctx, run.Workspace.Plan)
		if err == nil || len(candidates) == 1 || errors.Is(err, sandbox.ErrChanged) {
			return err
		}
		_, unavailable := c.Probe(ctx)
		if unavailable == nil {
			return err
		}
		if run.Obstacle == nil {
			run.Obstacle = unavailable
		}
	}
	if run.Obstacle == nil {
		return errors.New("no backend was chosen")
	}
	return run.Obstacle
}

// admitReduced lets a backend drop guarantees only with the user's consent: a
// decision made with those losses shown, one made for this run, or the backend chosen by name.
func (run *Run) admitReduced(ctx context.Context, c Candidate) error {
	r := run.request
	isolation, err := c.Probe(ctx)
	var cause []string
	if run.Obstacle != nil {
		cause = append([]string{run.Obstacle.Error()}, problem.Next(run.Obstacle)...)
	}
	switch {
	case err != nil:
		return err
	case r.Config.Sandbox.RequireIsolation:
		return problem.With(fmt.Errorf("%w: isolation is required, and only the host fallback is to be had", ErrRefused), cause...)
	case r.Config.Sandbox.Backend == c.Name, r.DecidedNow, isolation.Within(r.AcceptedLosses):
		return nil
	}
	return problem.With(fmt.Errorf("%w: %w", ErrRefused, ErrIsolationLower),
		append(cause, "or see what you would lose, and accept it: larb trust "+text.Word(r.Project.Path))...)
}
