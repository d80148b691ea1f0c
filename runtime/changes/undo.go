package changes

import (
	"errors"
	"fmt"
	"slices"

	"larb/internal/problem"
)

// ErrNothingToUndo is returned when no step is left to take back.
var ErrNothingToUndo = errors.New("there is nothing to undo")

// Undo plans to take back the newest step that still stands. With a session, it looks only at that one's.
func (s *Store) Undo(session string) (Plan, error) {
	steps, err := s.Steps()
	if err != nil {
		return Plan{}, err
	}
	var spent []int // steps of which nothing is left, as of a draft that was applied within a turn
	for _, step := range slices.Backward(steps) {
		if step.Undone || step.Origin == FromUndo || session != "" && step.Session != session {
			continue
		}
		if p, err := s.reverse([]Step{step}); err != nil || !p.Empty() || len(p.Left) > 0 {
			p.step.Reverts = append(p.step.Reverts, spent...)
			return p, err
		}
		spent = append(spent, step.Number)
	}
	return Plan{}, ErrNothingToUndo
}

// Rollback plans to take back step number and the agent's steps after it. Rolling back an undo redoes.
func (s *Store) Rollback(number int) (Plan, error) {
	steps, err := s.Steps()
	if err != nil {
		return Plan{}, err
	}
	at := slices.IndexFunc(steps, func(step Step) bool { return step.Number == number })
	if at < 0 {
		return Plan{}, problem.With(fmt.Errorf("this project has no snapshot %d", number), "list them with: larb rollback")
	}
	// A draft that the person applied is their own work, unless they are rolling back from one.
	agents := steps[at].Session != ""
	return s.reverse(slices.DeleteFunc(steps[at:], func(step Step) bool { return agents && step.Session == "" }))
}

// rewound is a path on its way back through the steps.
type rewound struct {
	now, wanted Entry
	// stopped says that the user's own change has been reached.
	stopped bool
}

func (s *Store) reverse(steps []Step) (Plan, error) {
	project, err := s.openProject(true)
	if err != nil {
		return Plan{}, err
	}
	defer project.Close()
	p := Plan{Steps: steps, store: s, step: Step{Origin: FromUndo, Session: steps[0].Session, Label: fmt.Sprint("back to before ", steps[0].Number)}}
	all := map[string]*rewound{}
	for _, step := range slices.Backward(steps) {
		p.step.Reverts = append(p.step.Reverts, step.Number)
		_, list, err := s.readStep(step.Number, true)
		if err != nil {
			return Plan{}, err
		}
		for _, name := range step.Lost {
			p.Left = append(p.Left, Left{name, NotKept.Meaning()})
		}
		for _, c := range list {
			r := all[c.Path]
			if r == nil {
				now, _, err := project.entry(c.Path)
				if err != nil {
					return Plan{}, err
				}
				if now = project.comparable(c.Path, now, c.After); now.Size <= MaxFileSize {
					now = project.hashed(c.Path, now)
				}
				r = &rewound{now: now, wanted: now}
				all[c.Path] = r
			}
			switch {
			case r.stopped, r.wanted.same(c.Before):
			case r.wanted.same(c.After), c.halfway(r.wanted) && (r.wanted.Type == Dir || s.interrupted(steps)):
				r.wanted = c.Before
			default:
				r.stopped, p.Left = true, append(p.Left, Left{c.Path, "you have changed it since"})
			}
		}
	}
	var list []Change
	for name, r := range all {
		switch c := change(name, r.now, r.wanted); {
		case r.now.same(r.wanted):
		case r.wanted.Type == Special, r.wanted.Type == File && !c.modeOnly() && !s.objects().has(r.wanted):
			p.Left = append(p.Left, Left{name, NotKept.Meaning()})
		default:
			list = append(list, c)
		}
	}
	p.Set = newSet(list, project.place, s.objects())
	p.flag(project)
	return p, p.leaveObstructed(project)
}

// interrupted reports whether a restore, since the first of steps, was stopped between removing a path and making it.
func (s *Store) interrupted(steps []Step) bool {
	all, _ := s.Steps()
	return slices.ContainsFunc(all, func(step Step) bool { return step.Unfinished && step.Number >= steps[0].Number })
}
