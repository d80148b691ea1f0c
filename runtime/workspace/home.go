package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"larb/internal/paths"
	"larb/internal/problem"
	"larb/policy/trust"
	"larb/runtime/sandbox"
)

// chooseUser picks the caller, or the project's owner when the caller is root.
func (w *Workspace) chooseUser() error {
	w.Plan.UID, w.Plan.GID = os.Geteuid(), os.Getegid()
	if w.Plan.UID != 0 {
		return nil
	}
	var stat syscall.Stat_t
	err := syscall.Stat(w.request.Project.Path, &stat)
	w.Plan.UID, w.Plan.GID = int(stat.Uid), int(stat.Gid)
	return err
}

// Homes is the directory of a project's private homes.
func Homes(own paths.Own, project trust.Project) string {
	return filepath.Join(own.Cache, "homes", project.Key())
}

func (w *Workspace) projectCache() string { return Homes(w.request.Own, w.request.Project) }

// privateHome differs for read-only runs and drafts, so that one cannot plant a file for a
// run that may write.
func (w *Workspace) privateHome() string {
	if c := w.request.Confine; c != nil {
		return filepath.Join(w.projectCache(), "confined", c.Home, "home")
	}
	if w.request.Writable && w.request.Draft == nil {
		return filepath.Join(w.projectCache(), "full")
	}
	return filepath.Join(w.projectCache(), "read-only")
}

// mountHome puts the private home at the real one's path, where toolchains expect to be.
func (w *Workspace) mountHome() error {
	home := w.privateHome()
	if err := errors.Join(os.MkdirAll(home, 0o700), os.Chmod(home, 0o700), os.Lchown(home, w.Plan.UID, w.Plan.GID)); err != nil {
		return problem.With(fmt.Errorf("cannot make the private home: %w", err), "make that directory writable, or set XDG_CACHE_HOME to one that is")
	}
	if spelled := filepath.Clean(os.Getenv("HOME")); spelled != w.request.Own.Home {
		w.Plan.Links[spelled] = w.request.Own.Home
	}
	return w.mounts.bind(home, w.request.Own.Home, sandbox.Writable)
}

// furnishHome makes the mount points and links that lie in the private home. An
// earlier command may have left anything at those names, such as a link that
// would send a mount elsewhere.
func (w *Workspace) furnishHome() error {
	root, err := os.OpenRoot(w.privateHome())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := w.leaseHome(root); err != nil {
		return err
	}
	home := w.request.Own.Home
	inHome := func(path string) (string, bool) {
		above, _ := w.mounts.covering(filepath.Dir(path))
		return strings.TrimPrefix(path, home+"/"), above.Target == home
	}
	for target, m := range w.mounts {
		if name, ok := inHome(target); ok && m.IsDir {
			err = errors.Join(err, w.homeDir(root, name))
		} else if ok {
			err = errors.Join(err, w.homeEntry(root, name, func(info fs.FileInfo) bool { return info.Mode().IsRegular() },
				func() error { return root.WriteFile(name, nil, 0o600) }))
		}
	}
	for path, target := range w.Plan.Links {
		if name, ok := inHome(path); ok && !w.mounts.holdsTarget(path) {
			err = errors.Join(err, w.homeEntry(root, name, func(fs.FileInfo) bool {
				current, _ := root.Readlink(name)
				return current == target
			}, func() error { return root.Symlink(target, name) }))
		}
		if _, covered := w.mounts.covering(path); covered || w.mounts.holdsTarget(path) {
			delete(w.Plan.Links, path)
		}
	}
	if err = errors.Join(err, w.noteMade()); err != nil {
		return problem.With(fmt.Errorf("cannot prepare the private home: %w", err), "it holds only caches; delete "+w.privateHome())
	}
	return nil
}

// holdsTarget reports whether a mount lies at or under path.
func (t mounts) holdsTarget(path string) bool {
	for target := range t {
		if paths.Within(target, path) {
			return true
		}
	}
	return false
}

func (w *Workspace) homeDir(root *os.Root, name string) error {
	if name == "." {
		return nil
	}
	return w.homeEntry(root, name, func(info fs.FileInfo) bool {
		return info.IsDir() && (info.Mode()&0o700 == 0o700 || root.Chmod(name, 0o700) == nil)
	}, func() error { return root.Mkdir(name, 0o755) })
}

func (w *Workspace) homeEntry(root *os.Root, name string, fits func(fs.FileInfo) bool, create func() error) error {
	if err := w.homeDir(root, filepath.Dir(name)); err != nil {
		return err
	}
	if info, err := root.Lstat(name); err == nil {
		if fits(info) {
			return nil
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
	}
	if err := create(); err != nil && !errors.Is(err, fs.ErrExist) { // another run may be at the same work
		return err
	}
	w.made = append(w.made, name)
	return root.Lchown(name, w.Plan.UID, w.Plan.GID)
}

// madeList names the mount points and links that were made in the private home,
// parents first, each ended by a NUL byte.
func (w *Workspace) madeList() string { return w.privateHome() + ".made" }

func (w *Workspace) noteMade() error {
	if len(w.made) == 0 {
		return nil
	}
	list, err := os.OpenFile(w.madeList(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = list.WriteString(strings.Join(w.made, "\x00") + "\x00")
	return errors.Join(err, list.Close())
}

// leaseHome marks the private home as in use until Close. If it was not, the
// mount points that this run has no use for are removed first: one left by
// --read ~/file would pass for that file, empty. Removing one that is in use
// would take its mount away.
func (w *Workspace) leaseHome(root *os.Root) (err error) {
	if w.lease, err = os.OpenFile(w.privateHome()+".lock", os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	if syscall.Flock(int(w.lease.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		list, _ := os.ReadFile(w.madeList())
		names := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
		unused := func(name string) bool {
			path := filepath.Join(w.request.Own.Home, name)
			return !w.mounts.holdsTarget(path) && w.Plan.Links[path] == ""
		}
		if slices.ContainsFunc(names, unused) {
			for _, name := range slices.Backward(names) {
				if info, err := root.Lstat(name); err == nil && unused(name) && (info.Size() == 0 || !info.Mode().IsRegular()) {
					_ = root.Remove(name) // fails for a directory that a command has filled
				}
			}
			w.made, err = slices.DeleteFunc(names, unused), os.Remove(w.madeList())
		}
	}
	return errors.Join(err, syscall.Flock(int(w.lease.Fd()), syscall.LOCK_SH))
}

// Close releases the private home, once the sandbox has ended.
func (w *Workspace) Close() error {
	if w.frame != nil {
		w.frame.Close()
	}
	return w.lease.Close()
}
