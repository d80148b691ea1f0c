package launch

import (
	"errors"
	"slices"

	"larb/internal/problem"
	"larb/runtime/changes"
	"larb/runtime/containerd"
	"larb/runtime/workspace"
)

// DraftReport is what a run left in its draft.
type DraftReport struct {
	ID string `json:"id"`
	changes.Set
}

func (r Request) drafted() bool { return r.Config.Sandbox.Draft || r.ContinueDraft != "" }

// openDraft points wanted at a new or continued draft, if the request is for one.
func (run *Run) openDraft(wanted *workspace.Request) (err error) {
	r := run.request
	if !r.drafted() {
		return nil
	}
	store := changes.Open(r.Own.State, r.Project)
	if r.ContinueDraft != "" {
		run.Draft, err = store.Continue(r.ContinueDraft)
	} else {
		run.Draft, err = store.NewDraft(r.Actor, r.Command)
	}
	if err == nil {
		wanted.Draft = new(run.Draft.Overlay())
	}
	return err
}

// beginDraft records what the planned sandbox protects, and keeps the backends that can mount a draft.
func (run *Run) beginDraft(candidates []Candidate) ([]Candidate, error) {
	if run.Draft == nil {
		return candidates, nil
	}
	r := run.request
	candidates = slices.DeleteFunc(candidates, func(c Candidate) bool { return c.Name != containerd.Name })
	if len(candidates) == 0 {
		return nil, problem.With(errors.New("the "+r.Config.Sandbox.Backend+" backend cannot provide a draft"),
			"drafts need larb's own engine: use --backend containerd, and see larb doctor")
	}
	var write []string
	if r.Confine != nil {
		write = r.Confine.Write
	}
	return candidates, run.Draft.Begin(run.Workspace.Protected(), r.Confine != nil, write)
}

// endDraft returns nil if there was no draft, or nothing is left in it.
func (run *Run) endDraft() (*DraftReport, error) {
	if run.Draft == nil {
		return nil, nil
	}
	set, err := run.Draft.End()
	if err != nil || set.Empty() {
		return nil, err
	}
	return &DraftReport{run.Draft.ID, set}, nil
}

// Denied returns the globs of the deny rules in force, for changes.Selection.Protected.
func (r Request) Denied() ([]string, error) {
	var wanted workspace.Request
	r.Command = nil
	err := r.obeyRules(&wanted)
	return slices.Concat(wanted.Protect, wanted.Withhold), err
}
