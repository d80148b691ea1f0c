package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sys/unix"

	"larb/internal/lease"
	"larb/internal/paths"
	"larb/policy/permission"
	"larb/runtime/sandbox"
)

// Obeyed reports whether tools on the host run or follow the project's file name,
// or one below it, without being asked.
func Obeyed(name string) bool {
	return slices.ContainsFunc(obeyed, func(path string) bool { return paths.Within(path, name) })
}

// Protected returns globs of what a draft must never bring into the project:
// what is read-only or hidden here, and what would be if it existed.
func (w *Workspace) Protected() []string {
	list := slices.Clone(w.protected)
	for target, m := range w.mounts {
		if m.Guarded {
			list = append(list, target)
		}
	}
	globs := slices.Concat(w.request.Protect, w.request.Withhold)
	for _, path := range list {
		if name, ok := strings.CutPrefix(path, w.request.Project.Path+"/"); ok {
			globs = append(globs, permission.EscapeGlob(name))
		}
	}
	return globs
}

// confineDraft lays a mask between the project and the draft. What a Write glob
// could come to match must be writable, so the change set is checked as well.
func (w *Workspace) confineDraft(root *os.Root, dir string) error {
	c := w.request.Confine
	var writable []string
	for _, glob := range c.Write {
		name, _ := doublestar.SplitPattern(glob + "/*")
		for ; name != "."; name = filepath.Dir(name) {
			if _, _, err := sandbox.Identify(w.inProject(name)); err == nil {
				break
			}
		}
		writable = append(writable, name)
	}
	if err := w.mask(root, divide(root, slices.Concat(c.Read, c.Write), append(slices.Clone(writable), dir))); err != nil {
		return err
	}
	if err := w.bindEach(root, []string{"."}, sandbox.ReadOnly); err != nil {
		return err
	}
	for _, name := range slices.Sorted(slices.Values(writable)) {
		if !w.mounts.writable(w.inProject(name)) { // a needless mount would stop renames across it
			if err := w.bindEach(root, []string{name}, sandbox.Writable); err != nil {
				return err
			}
		}
	}
	return nil
}

// mask makes a layer of overlayfs's whiteouts, one for each path that is to be absent.
func (w *Workspace) mask(root *os.Root, d division) (err error) {
	if len(d.rest) == 0 {
		return nil
	}
	if w.frame, err = lease.New(filepath.Join(w.request.Own.Cache, "frames")); err != nil {
		return err
	}
	w.Plan.Draft.Mask = w.frame.Path
	for _, name := range d.passed {
		err = errors.Join(err, os.Mkdir(filepath.Join(w.frame.Path, name), 0o700))
	}
	for _, name := range d.rest {
		err = errors.Join(err, unix.Mknod(filepath.Join(w.frame.Path, name), unix.S_IFCHR, 0))
	}
	for _, name := range slices.Backward(d.passed) { // the sandbox sees these directories' modes
		info, statErr := root.Lstat(name)
		if statErr != nil {
			return statErr
		}
		dir := filepath.Join(w.frame.Path, name)
		err = errors.Join(err, os.Lchown(dir, w.Plan.UID, w.Plan.GID), os.Chmod(dir, info.Mode()))
	}
	return err
}
