package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"syscall"

	"larb/images"
	"larb/internal/problem"
	"larb/runtime/sandbox"
)

// maxMounts is far above what a project with many submodules needs, and keeps a
// hostile one from making the start slow.
const maxMounts = 2000

// mounts is the table being planned, by target. A later mount replaces an earlier one.
type mounts map[string]sandbox.Mount

func (t mounts) bind(source, target string, access sandbox.Access) error {
	m, err := sandbox.Bind(source, target, access)
	if err != nil {
		return err
	}
	return t.add(m)
}

func (t mounts) add(m sandbox.Mount) error {
	if len(t) >= maxMounts {
		return problem.With(fmt.Errorf("the sandbox would need over %d mounts (the next is %s)", maxMounts, m.Target),
			"hide whole directories, as dir/**, in place of many files")
	}
	t[m.Target] = m
	return nil
}

func (t mounts) bindAll(binds []images.Bind) error {
	for _, b := range binds {
		if err := t.bind(b.Source, b.Target, sandbox.ReadOnly); err != nil {
			return err
		}
	}
	return nil
}

// covering returns the mount through which the sandbox sees path.
func (t mounts) covering(path string) (sandbox.Mount, bool) {
	for ; path != "/"; path = filepath.Dir(path) {
		if m, ok := t[path]; ok {
			return m, true
		}
	}
	return sandbox.Mount{}, false
}

// shows reports whether the sandbox sees the host's own file at path.
func (t mounts) shows(path string) bool {
	m, ok := t.covering(path)
	return ok && m.Source == m.Target
}

// writable reports whether the sandbox can change the host's own file at path.
func (t mounts) writable(path string) bool {
	m, _ := t.covering(path)
	return m.Source == m.Target && m.Access == sandbox.Writable
}

// guard makes a real path read-only, if it exists and would be writable.
func (t mounts) guard(path string) error {
	if !t.writable(path) {
		return nil
	}
	m, err := sandbox.Bind(path, path, sandbox.ReadOnly)
	if absent(err) {
		return nil
	} else if err != nil {
		return err
	}
	m.Guarded = true
	return t.add(m)
}

// pinGuarded binds each writable directory above a guarded mount onto itself. A
// mount point cannot be renamed; otherwise a command could move the directory
// away and build an unprotected one in its place.
func (t mounts) pinGuarded() error {
	for _, m := range t.ordered() {
		for dir := filepath.Dir(m.Target); m.Guarded && dir != "/"; dir = filepath.Dir(dir) {
			if _, pinned := t[dir]; !pinned && t.writable(dir) {
				if err := t.bind(dir, dir, sandbox.Writable); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// ordered puts a directory before what lies in it, and leaves out what a hidden one covers.
func (t mounts) ordered() []sandbox.Mount {
	var list []sandbox.Mount
	for _, target := range slices.Sorted(maps.Keys(t)) {
		if above, _ := t.covering(filepath.Dir(target)); above.Access == sandbox.Hidden {
			delete(t, target)
			continue
		}
		list = append(list, t[target])
	}
	return list
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }
