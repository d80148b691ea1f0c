package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// privateHome differs for read-only runs, so that one cannot plant a file for a
// run that may write.
func (w *Workspace) privateHome() string {
	if w.request.Writable {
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
	if err != nil {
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
	return root.Lchown(name, w.Plan.UID, w.Plan.GID)
}
