package changes

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"larb/internal/problem"
	"larb/internal/text"
	"larb/policy/audit"
	"larb/policy/trust"
)

// Plan is a change set that is ready to be made to the project: a draft's, or the reverse of some steps.
type Plan struct {
	Set
	// Left are the paths that stay as they are, though they were asked for.
	Left []Left `json:"left,omitempty"`
	// Steps are those that it takes back.
	Steps []Step `json:"steps,omitempty"`

	store *Store
	step  Step
	draft *Draft
	since time.Time // of the draft, when it was planned
}

// Left is a path that a Plan leaves alone.
type Left struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func byPath(a, b Left) int { return cmp.Compare(a.Path, b.Path) }

// leaveObstructed drops the changes that the rest of the project stands in the way of.
func (p *Plan) leaveObstructed(project *tree) error {
	left := map[string]bool{}
	leave := func(c Change, reason string) {
		left[c.Path], p.Left = true, append(p.Left, Left{c.Path, reason})
	}
	for _, c := range slices.Backward(p.Changes) {
		if c.Before.Type != Dir || c.After.Type == Dir {
			continue
		}
		names, err := project.list(c.Path)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(names, func(name string) bool { _, goes := p.find(name); return !goes || left[name] }) {
			leave(c, "it holds files that stay")
		}
	}
	for _, c := range p.Changes {
		dir := path.Dir(c.Path)
		if c.After.Type == Absent || dir == "." || left[c.Path] {
			continue
		}
		parent, changes := p.find(dir)
		if !changes || left[dir] {
			var err error
			if parent.After, _, err = project.entry(dir); err != nil {
				return err
			}
		}
		if parent.After.Type != Dir {
			leave(c, "its directory is gone, or is now a link or a file")
		}
	}
	p.Set = p.Filter(func(c Change) bool { return !left[c.Path] })
	slices.SortFunc(p.Left, byPath)
	return nil
}

// Do makes the changes, as a Step that can be taken back. It first keeps all that
// it will overwrite, and changes nothing if a path is no longer as the Plan found it.
func (p Plan) Do(level trust.Level) (Step, error) {
	if level != trust.Full {
		return Step{}, problem.With(fmt.Errorf("%w: changing the project needs full trust", ErrRefused),
			"allow changes with: larb trust "+text.Word(p.store.project.Path)+" --yes")
	}
	if p.draft != nil {
		return p.draft.do(p)
	}
	return p.restore()
}

func (p *Plan) restore() (Step, error) {
	s, step := p.store, p.step
	s.mu.Lock()
	defer s.mu.Unlock()
	lock, err := s.lock()
	if err != nil {
		return Step{}, err
	}
	defer lock.Close()
	project, err := s.openProject(true)
	if err != nil {
		return Step{}, err
	}
	defer project.Close()
	s.clearScratch(project)

	p.Changes = slices.Clone(p.Changes)
	for i := range p.Changes {
		if err := p.prepare(project, &p.Changes[i]); err != nil {
			return Step{}, problem.With(err, "nothing was changed; try again")
		}
	}
	entry := audit.Record{Event: audit.Undo, Project: s.project.Path, Target: step.Label, Count: len(p.Changes)}
	if step.Origin == FromApply {
		entry.Event = audit.Apply
	}
	if err := (audit.Log{Dir: s.state}).Append(entry); err != nil {
		return Step{}, err
	}
	step.Unfinished = true
	if err := s.writeStep(&step, p.Changes, true); err != nil {
		return Step{}, err
	}
	if err := cmp.Or(p.write(project), project.setModes()); err != nil {
		return step, problem.With(fmt.Errorf("stopped part of the way: %w", err),
			"run the same command to finish, or take it back with: larb rollback "+fmt.Sprint(step.Number))
	}
	step.Unfinished = false
	if err := s.writeStep(&step, p.Changes, true); err != nil {
		return step, err
	}
	return step, s.prune()
}

// clearScratch removes the file that the last restore was writing, if it was stopped.
func (s *Store) clearScratch(project *tree) {
	steps, _ := s.Steps()
	for _, step := range steps {
		if step.Unfinished && !step.Undone {
			_, list, _ := s.readStep(step.Number, true)
			for _, c := range list {
				_ = project.at("remove", c.Path, func(dir int, _ string) error { return unix.Unlinkat(dir, scratchName, 0) })
			}
		}
	}
}

func unmoved(project *tree, c Change) error {
	now, _, err := project.entry(c.Path)
	if err == nil && !now.same(c.Before) {
		err = fmt.Errorf("%s has %w", c.Path, ErrConflict)
	}
	return err
}

// modeOnly is a change to the mode of a file of which there is no copy.
func (c Change) modeOnly() bool {
	return c.After.Type == File && c.After.Hash == "" && c.Before.sameContent(c.After)
}

// prepare keeps what c overwrites, and completes its hashes.
func (p *Plan) prepare(project *tree, c *Change) error {
	if err := unmoved(project, *c); err != nil || c.modeOnly() {
		return err
	}
	if c.Before.Type == File {
		f, err := project.file(c.Path)
		if err != nil {
			return err
		}
		defer f.Close()
		if c.Before.Hash, err = p.store.objects().keep(f, c.Before.Size, true); err != nil {
			return err
		}
	}
	if c.After.Type != File {
		return nil
	}
	f, err := p.after.content(c.Path, c.After)
	if err != nil {
		return err
	}
	defer f.Close()
	if c.After.Hash == "" {
		c.After.Hash, err = hashOf(f, c.After.Size)
	}
	return err
}

// write removes from the leaves up, and then makes from the root down.
func (p *Plan) write(project *tree) error {
	removes := func(c Change) bool {
		return c.Kind == Deleted || c.Kind == Replaced && (c.Before.Type == Dir || c.After.Type == Dir)
	}
	for _, c := range slices.Backward(p.Changes) {
		if !removes(c) {
			continue
		}
		flags := 0
		if c.Before.Type == Dir {
			flags = unix.AT_REMOVEDIR
		}
		if err := unmoved(project, c); err != nil {
			return err
		}
		if err := project.at("remove", c.Path, func(dir int, base string) error { return unix.Unlinkat(dir, base, flags) }); err != nil {
			return err
		}
		delete(project.modes, c.Path)
	}
	for _, c := range p.Changes {
		if removes(c) {
			c.Before = Entry{}
		}
		if c.After.Type == Absent {
			continue
		}
		if err := unmoved(project, c); err != nil {
			return err
		}
		if err := p.make(project, c); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) make(project *tree, c Change) error {
	if c.After.Type == Dir || c.modeOnly() {
		if c.Before.Type == Absent {
			err := project.at("make", c.Path, func(dir int, base string) error {
				if err := unix.Mkdirat(dir, base, uint32(c.After.Mode)|0o700); err != nil {
					return err
				}
				return inheritOwner(dir, base)
			})
			if err != nil {
				return err
			}
		}
		project.modes[c.Path] = uint32(c.After.Mode) // once all in it is made
		return nil
	}
	err := project.at("write", c.Path, func(dir int, base string) (err error) {
		if c.After.Type == Link {
			err = unix.Symlinkat(string(c.After.Target), dir, scratchName)
		} else {
			err = p.writeScratch(dir, c)
		}
		if err == nil {
			err = inheritOwner(dir, scratchName)
		}
		if err == nil {
			err = unix.Renameat(dir, scratchName, dir, base)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, scratchName, 0)
		}
		return err
	})
	if err == nil {
		delete(project.modes, c.Path)
	}
	return err
}

func (p *Plan) writeScratch(dir int, c Change) error {
	from, err := p.after.content(c.Path, c.After)
	if err != nil {
		return err
	}
	defer from.Close()
	fd, err := unix.Openat(dir, scratchName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	to := os.NewFile(uintptr(fd), c.Path)
	hash, err := copyHashing(to, from, c.After.Size)
	if err == nil && hash != c.After.Hash {
		err = errors.New("larb's copy of it is damaged")
	}
	var stat unix.Stat_t
	if err == nil && p.draft != nil && unix.Fstat(int(from.Fd()), &stat) == nil { // so that what a draft built is up to date
		err = unix.UtimesNanoAt(dir, scratchName, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil && c.Before.Type == File {
		err = to.Sync()
	}
	return errors.Join(err, to.Chmod(c.After.Mode), to.Close())
}

// inheritOwner keeps root from leaving its own files in another user's project.
func inheritOwner(dir int, base string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	var stat unix.Stat_t
	if err := unix.Fstat(dir, &stat); err != nil {
		return err
	}
	return unix.Fchownat(dir, base, int(stat.Uid), int(stat.Gid), unix.AT_SYMLINK_NOFOLLOW)
}
