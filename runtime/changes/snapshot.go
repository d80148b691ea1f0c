package changes

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// The limits of snapshots.
const (
	// MaxFileSize is the size of the largest file that a snapshot copies.
	MaxFileSize = 10 << 20
	// maxTreeBytes bounds the copy of the project as it is.
	maxTreeBytes = 2 << 30
	// maxSteps and maxHistoryBytes bound what is kept beside that copy.
	maxSteps        = 500
	maxHistoryBytes = 1 << 30
)

type budget struct {
	steps int
	bytes int64
}

// snapshots is a Store's state from the first Begin until Close.
type snapshots struct {
	// using is a shared lock that keeps other processes from pruning the copies that root names.
	using *os.File
	root  *folder
	// written counts the bytes copied since the last prune.
	written   int64
	uncovered []Left

	open           int // Begins not yet ended
	session, label string
}

// Begin takes a snapshot before the agent may change files. It reads only the
// files whose times or sizes have changed. Calls may overlap; each End then
// returns what changed since the one before.
func (s *Store) Begin(session, label string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := &s.snapshots
	if session == "" {
		return errors.New("a snapshot needs a session")
	}
	if n.open == 0 {
		first := n.root == nil
		if first {
			if err := s.use(); err != nil {
				return err
			}
		}
		if _, err := s.scan(true); err != nil {
			return err
		}
		if first { // the costly one, which a crash should not lose
			if err := s.locked(s.saveIndex); err != nil {
				return err
			}
		}
	}
	n.open, n.session, n.label = n.open+1, session, label
	return nil
}

func (s *Store) locked(work func() error) error {
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	return work()
}

func (s *Store) use() error {
	return s.locked(func() (err error) {
		if s.snapshots.using, err = lockDir(s.path("objects"), unix.LOCK_SH); err == nil {
			s.snapshots.root = s.loadIndex()
		}
		return err
	})
}

// End returns what has changed since Begin, by whatever means, and records it as
// a Step unless it is empty. Dependency and build directories are not looked into.
func (s *Store) End() (Set, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end()
}

func (s *Store) end() (Set, error) {
	n := &s.snapshots
	if n.open == 0 {
		return Set{}, errors.New("a snapshot was ended that had not begun")
	}
	n.open--
	found, scanErr := s.scan(false)
	set := newSet(found.changes, s.objects(), s.objects())
	if set.Empty() && len(found.lost) == 0 {
		return set, scanErr
	}
	for i, c := range set.Changes {
		if c.Before.Type == File && c.Before.Hash == "" && !c.Before.sameContent(c.After) {
			set.Changes[i].Flags = []Flag{NotKept}
		}
	}
	if project, err := s.openProject(false); err == nil {
		set.flag(project)
		project.Close()
	}
	step := Step{Origin: FromAgent, Session: n.session, Label: n.label, Lost: slices.Sorted(slices.Values(found.lost)),
		Uncovered: n.uncovered[:min(len(n.uncovered), 100)]}
	return set, cmp.Or(s.locked(func() error {
		if err := s.writeStep(&step, set.Changes, false); err != nil {
			return err
		}
		if n.written > s.budget.bytes/4 || step.Number%(s.budget.steps/4+1) == 0 {
			return s.prune()
		}
		return nil
	}), scanErr)
}

// Uncovered names what the last snapshot did not copy.
func (s *Store) Uncovered() []Left {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.snapshots.uncovered)
}

// Close ends a step that is still open, saves what makes the next process's first snapshot quick, and prunes old steps.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.snapshots.root == nil {
		return nil
	}
	var err error
	if s.snapshots.open > 0 {
		_, err = s.end()
	}
	err = errors.Join(err, s.locked(s.prune))
	s.snapshots.using.Close()
	s.snapshots = snapshots{}
	return err
}

// prune drops the oldest steps that are over the budget, but never the newest. Their
// copies go once no other process is taking snapshots. The caller holds both locks.
func (s *Store) prune() error {
	n := &s.snapshots
	root := n.root
	if root == nil {
		root = s.loadIndex()
	} else if err := s.saveIndex(); err != nil {
		return err
	}
	n.written = 0
	wanted := map[string]bool{}
	root.each(".", func(_ string, it *item) { wanted[it.entry.Hash] = true })
	numbers, err := s.numbers()
	if err != nil {
		return err
	}
	var size int64
	for i, number := range slices.Backward(numbers) {
		_, list, err := s.readStep(number, true)
		if err != nil {
			return err
		}
		var own []string
		for _, c := range list {
			if c.Before.Hash != "" && !wanted[c.Before.Hash] {
				wanted[c.Before.Hash], own, size = true, append(own, c.Before.Hash), size+c.Before.Size
			}
		}
		if age := len(numbers) - i; age > 1 && (age > s.budget.steps || size > s.budget.bytes) {
			for _, hash := range own {
				delete(wanted, hash)
			}
			for _, old := range numbers[:i+1] {
				if err := os.Remove(s.stepPath(old)); err != nil {
					return err
				}
			}
			break
		}
	}
	return s.sweep(wanted)
}

func (s *Store) sweep(wanted map[string]bool) error {
	if using := s.snapshots.using; using != nil {
		_ = unix.Flock(int(using.Fd()), unix.LOCK_UN)
		defer unix.Flock(int(using.Fd()), unix.LOCK_SH) //nolint:errcheck // only a holder of the caller's lock could be in the way
	}
	alone, err := lockDir(s.path("objects"), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil
	} else if err != nil {
		return err
	}
	defer alone.Close()
	return s.objects().sweep(wanted)
}
