package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"larb/internal/lease"
	"larb/internal/paths"
	"larb/internal/problem"
	"larb/runtime/sandbox"
)

// Confinement narrows a sandbox to a part of the project. It only ever takes
// away: trust, hidden files and deny rules still hold, git's data is never
// writable, and a Request's own Read and Write reach nothing in the project.
type Confinement struct {
	// Home names a private home, apart from the project's two.
	Home string
	// Read and Write hold globs relative to the project. One that matches a directory
	// covers all in it, and what may be written may be read. The rest is absent.
	// Outside a draft, only what exists at the start can be covered.
	Read, Write []string
	// Stage, if set, brings in code and takes the other programs away.
	Stage *Stage
}

// Covers reports whether a glob matches name, which is relative to the project, or a directory above it.
func Covers(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		for at := name; at != "."; at = path.Dir(at) {
			if doublestar.MatchUnvalidated(glob, at) {
				return true
			}
		}
		return glob == "." || glob == "**" || glob == "**/*"
	})
}

// mayHold reports whether glob could match something under the directory dir.
func mayHold(glob, dir string) bool {
	base, rest := doublestar.SplitPattern(glob)
	if !strings.Contains(rest, "**") && strings.Count(dir, "/") >= strings.Count(glob, "/") {
		return false
	}
	return base == "." || paths.Within(dir, base) || paths.Within(base, dir)
}

func (c *Confinement) check() error {
	if !filepath.IsLocal(c.Home) || c.Home == "." || strings.Contains(c.Home, "/") {
		return fmt.Errorf("%q cannot name a private home", c.Home)
	}
	for _, glob := range slices.Concat(c.Read, c.Write) {
		if !doublestar.ValidatePattern(glob) || !filepath.IsLocal(glob) || path.Clean(glob) != glob {
			return problem.With(fmt.Errorf("%q is not a glob inside the project", glob), "write it from the project's root, as in docs/**")
		}
	}
	return nil
}

// division sorts the project's paths, each as near the root as can be.
type division struct {
	covered []string
	// passed are the directories that lead to something covered, parents first.
	passed []string
	rest   []string
}

// divide follows no link. It passes through the directories in keep, whatever they hold.
func divide(root *os.Root, globs, keep []string) division {
	if Covers(globs, ".") {
		return division{covered: []string{"."}}
	}
	var d division
	var walk func(dir string)
	walk = func(dir string) {
		var entries []fs.DirEntry
		if file, err := root.Open(dir); err == nil { // nothing is covered in one that cannot be read
			entries, _ = file.ReadDir(-1)
			file.Close()
		}
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			kept := slices.ContainsFunc(keep, func(k string) bool { return paths.Within(k, name) })
			switch {
			case Covers(globs, name):
				d.covered = append(d.covered, name)
			case entry.IsDir() && (kept || slices.ContainsFunc(globs, func(glob string) bool { return mayHold(glob, name) })):
				before := d
				d.passed = append(d.passed, name)
				if walk(name); !kept && len(d.covered) == len(before.covered) {
					d = before
					d.rest = append(d.rest, name)
				}
			default:
				d.rest = append(d.rest, name)
			}
		}
	}
	walk(".")
	return d
}

// confine replaces the mount of the whole project.
func (w *Workspace) confine() error {
	c, project := w.request.Confine, w.request.Project.Path
	if c == nil {
		return nil
	}
	w.Plan.Confined = true
	root, err := os.OpenRoot(project)
	if err != nil {
		return err
	}
	defer root.Close()
	dir, _ := filepath.Rel(project, w.request.Dir)
	if w.request.Draft != nil {
		return w.confineDraft(root, dir)
	}
	var writable []string
	if w.request.Writable {
		writable = divide(root, c.Write, nil).covered
	}
	readable := divide(root, slices.Concat(c.Read, c.Write), []string{dir})
	if err := w.showOnly(root, readable); err != nil {
		return err
	}
	return w.bindEach(root, writable, sandbox.Writable)
}

// bindEach leaves out links, which cannot be mounted.
func (w *Workspace) bindEach(root *os.Root, names []string, access sandbox.Access) error {
	for _, name := range names {
		if info, err := root.Lstat(name); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
			continue
		}
		if err := w.mounts.bind(w.inProject(name), w.inProject(name), access); err != nil {
			return err
		}
	}
	return nil
}

// showOnly puts a frame of empty directories in the project's place, and mounts
// what is covered on it. So a file that appears in the project later is absent too.
func (w *Workspace) showOnly(root *os.Root, d division) (err error) {
	if !slices.Contains(d.covered, ".") {
		if w.frame, err = lease.New(filepath.Join(w.request.Own.Cache, "frames")); err != nil {
			return err
		}
		for _, name := range append([]string{"."}, d.passed...) {
			dir := filepath.Join(w.frame.Path, name)
			err = errors.Join(err, os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755))
		}
		for _, name := range d.covered {
			place := filepath.Join(w.frame.Path, name)
			switch info, statErr := root.Lstat(name); {
			case statErr != nil:
			case info.IsDir():
				err = errors.Join(err, os.Mkdir(place, 0o755))
			case info.Mode().IsRegular():
				err = errors.Join(err, os.WriteFile(place, nil, 0o644))
			case info.Mode()&fs.ModeSymlink != 0:
				target, linkErr := root.Readlink(name)
				err = errors.Join(err, linkErr, os.Symlink(target, place))
			}
		}
		if err = errors.Join(err, w.mounts.bind(w.frame.Path, w.request.Project.Path, sandbox.ReadOnly)); err != nil {
			return err
		}
	}
	return w.bindEach(root, d.covered, sandbox.ReadOnly)
}

// unguardFrame spares the watch on mounts that lie on the frame, where the host replaces nothing.
func (w *Workspace) unguardFrame() error {
	for target, m := range w.mounts {
		if above, _ := w.mounts.covering(filepath.Dir(target)); w.frame != nil && above.Source == w.frame.Path {
			m.Guarded = false
			w.mounts[target] = m
		}
	}
	return nil
}

// showsGit reports whether git's data, which holds every file's history, may be seen.
func (w *Workspace) showsGit() bool {
	c := w.request.Confine
	return c == nil || Covers(slices.Concat(c.Read, c.Write), ".git")
}
