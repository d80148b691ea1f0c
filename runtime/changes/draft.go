package changes

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"larb/internal/problem"
	"larb/internal/text"
	"larb/runtime/sandbox"
)

// Draft is a layer over the project, which holds what commands wrote in its place.
// Its methods may be called from any goroutine.
type Draft struct {
	ID      string    `json:"id"`
	Created time.Time `json:"created"`
	Actor   string    `json:"actor"`
	Command []string  `json:"command"`

	store *Store
	mu    sync.Mutex
	state draftState
	held  *os.File // the lock, while this process runs or applies it
}

type draftState struct {
	Version int `json:"version"`
	// Since is when its last run began.
	Since time.Time `json:"since"`
	// Protected holds globs of what may never be applied. Each list in Write holds all that may.
	Protected []string   `json:"protected,omitempty"`
	Write     [][]string `json:"write,omitempty"`
	// Base holds, as Before, what the project had at each path when the draft first changed it.
	Base []record `json:"base,omitempty"`
}

type draftFile struct {
	*Draft
	*draftState
}

// ErrNoDraft is wrapped by the error for a draft that does not exist.
var ErrNoDraft = errors.New("no draft")

// Newest names the draft that ran last.
const Newest = "last"

func (s *Store) draftsDir() string { return filepath.Join(s.state, "drafts", s.project.Key()) }

func (d *Draft) path(name string) string { return filepath.Join(d.store.draftsDir(), d.ID, name) }

// Overlay is what a backend needs to mount the draft.
func (d *Draft) Overlay() sandbox.Overlay {
	return sandbox.Overlay{Lower: d.store.project.Path, Layer: d.path("layer")}
}

func (d *Draft) upper() place { return place{d.Overlay().Upper(), true} }

func (d *Draft) save() error {
	return replace(d.path("draft.json"), jsonLine(draftFile{d, &d.state}), false)
}

func (d *Draft) load(into *Draft) error {
	content, err := os.ReadFile(d.path("draft.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return problem.With(fmt.Errorf("this project has %w %s", ErrNoDraft, text.Word(d.ID)), "list them with: larb drafts")
	} else if err != nil {
		return err
	}
	d.state = draftState{}
	err = json.Unmarshal(content, &draftFile{into, &d.state})
	return checkFormat(d.path(""), d.state.Version, err)
}

// Drafts lists the project's drafts, in the order in which they last ran.
func (s *Store) Drafts() ([]*Draft, error) {
	entries, err := os.ReadDir(s.draftsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var drafts []*Draft
	for _, entry := range entries {
		d := &Draft{ID: entry.Name(), store: s}
		if err := d.load(d); err == nil {
			drafts = append(drafts, d)
		} else if !errors.Is(err, ErrNoDraft) { // one that is being made or removed
			return nil, err
		}
	}
	slices.SortFunc(drafts, func(a, b *Draft) int { return a.state.Since.Compare(b.state.Since) })
	return drafts, nil
}

// Draft opens the draft with that ID, or the Newest.
func (s *Store) Draft(id string) (*Draft, error) {
	if id != Newest {
		if id == "" || strings.ContainsAny(id, "/.") {
			return nil, problem.With(fmt.Errorf("this project has %w %s", ErrNoDraft, text.Word(id)), "list them with: larb drafts")
		}
		d := &Draft{ID: id, store: s}
		return d, d.load(d)
	}
	drafts, err := s.Drafts()
	if err != nil {
		return nil, err
	} else if len(drafts) == 0 {
		return nil, problem.With(fmt.Errorf("this project has %w", ErrNoDraft), "make one with: larb run --draft -- COMMAND")
	}
	return drafts[len(drafts)-1], nil
}

// NewDraft makes an empty draft for a run. The caller must call Begin and End.
func (s *Store) NewDraft(actor string, command []string) (*Draft, error) {
	d := &Draft{ID: strings.ToLower(rand.Text()[:6]), Created: time.Now(), Actor: actor, Command: command, store: s, state: draftState{Version: version}}
	var root unix.Stat_t
	if err := unix.Stat(s.project.Path, &root); err != nil {
		return nil, err
	}
	err := errors.Join(os.MkdirAll(s.draftsDir(), 0o700), os.Mkdir(d.path(""), 0o700))
	if err != nil {
		return nil, cannotKeep(err)
	}
	upper := d.upper().path // it lends the project's root its mode and owner
	if err = errors.Join(os.MkdirAll(upper, 0o700), unix.Chmod(upper, root.Mode&0o7777)); err == nil && os.Geteuid() == 0 {
		err = os.Chown(upper, int(root.Uid), int(root.Gid))
	}
	if err == nil {
		d.held, err = lockDir(d.path(""), unix.LOCK_EX)
	}
	if err != nil {
		return nil, errors.Join(cannotKeep(err), purge(d.path("")))
	}
	return d, nil
}

// Continue takes a draft for another run. The caller must call Begin and End.
func (s *Store) Continue(id string) (*Draft, error) {
	d, err := s.Draft(id)
	if err != nil {
		return nil, err
	}
	if err := d.hold(); err != nil {
		return nil, err
	}
	if _, err := d.settle(); err != nil { // what changed in the project since is judged before Since moves on
		d.release()
		return nil, err
	}
	return d, nil
}

// Begin notes that a run is about to start. protected holds globs, absolute or
// relative to the project, of what can never be applied. If confined, only what write covers can.
func (d *Draft) Begin(protected []string, confined bool, write []string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.state.Since = time.Now()
	d.state.Protected = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.state.Protected, protected))))
	if confined {
		d.state.Write = append(d.state.Write, write)
	}
	return d.save()
}

// End waits until the run's sandbox has gone, and returns the draft's changes. A draft with none is removed.
func (d *Draft) End() (Set, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.release()
	if err := d.awaitEngine(); err != nil {
		return Set{}, err
	}
	return d.settleOrRemove()
}

// awaitEngine returns once no process can write the layer.
func (d *Draft) awaitEngine() error {
	lock, err := lockDir(d.Overlay().Layer, unix.LOCK_EX)
	if err != nil {
		return err
	}
	return lock.Close()
}

// hold makes the draft this process's alone, and reads its state afresh.
func (d *Draft) hold() error {
	lock, err := lockDir(d.path(""), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return problem.With(fmt.Errorf("the draft %s is in use", d.ID), "wait for its run to end; larb ps lists it")
	}
	if loadErr := d.load(&Draft{}); loadErr != nil || err != nil {
		lock.Close()
		return cmp.Or(loadErr, err)
	}
	d.held = lock
	if err = d.awaitEngine(); err != nil {
		d.release()
	}
	return err
}

func (d *Draft) release() {
	d.held.Close()
	d.held = nil
}

// Changes compares the draft, running or not, with the project as it is now. It
// reads only the paths that the draft has touched. A draft that has gone has none.
func (d *Draft) Changes() (Set, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.held == nil {
		if err := d.load(&Draft{}); errors.Is(err, ErrNoDraft) {
			return newSet(nil, nil, nil), nil
		} else if err != nil {
			return Set{}, err
		}
	}
	set, _, err := d.compare(false)
	return set, err
}

func (d *Draft) settle() (Set, error) {
	set, base, err := d.compare(true)
	if err == nil {
		d.state.Base = base
	}
	return set, err
}

func (d *Draft) settleOrRemove() (Set, error) {
	set, err := d.settle()
	switch {
	case err != nil:
		return set, err
	case set.Empty():
		return set, d.remove()
	}
	return set, d.save()
}

// Discard removes the draft, unless it is running. One that has gone already is no error.
func (d *Draft) Discard() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.hold(); errors.Is(err, ErrNoDraft) {
		return nil
	} else if err != nil {
		return err
	}
	defer d.release()
	return d.remove()
}

// remove takes the record first, so that half a draft is never offered.
func (d *Draft) remove() error {
	if err := os.Remove(d.path("draft.json")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return purge(d.path(""))
}
