package workspace

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"larb/internal/paths"
	"larb/internal/problem"
	"larb/runtime/sandbox"
)

// obeyDenials runs after the grants are mounted, and overrides them.
func (w *Workspace) obeyDenials() error {
	w.denied = map[string]bool{}
	noting := func(obey func(string) error) func(string) error {
		return func(path string) error {
			w.denied[path] = true
			return obey(path)
		}
	}
	for _, pattern := range w.request.Protect {
		if err := w.eachMatch(pattern, noting(w.makeReadOnly)); err != nil {
			return err
		}
	}
	for _, pattern := range w.request.Withhold {
		if err := w.eachMatch(pattern, noting(w.withhold)); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workspace) makeReadOnly(path string) error {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil // it leads nowhere, and cannot be mounted over
	}
	for target, m := range w.mounts {
		if paths.Within(target, path) && w.mounts.writable(target) {
			m.Access = sandbox.ReadOnly
			w.mounts[target] = m
		}
	}
	return w.mounts.guard(path)
}

func (w *Workspace) withhold(path string) error {
	if paths.Within(w.request.Dir, path) {
		return problem.With(fmt.Errorf("%w: a deny rule hides %s, and with it the working directory", ErrTooWide, path),
			"find the rule with: larb policy explain --read .")
	}
	if w.mounts.shows(path) {
		return w.hide(path)
	}
	for _, target := range w.shownUnder(path) {
		if err := w.hide(target); err != nil {
			return err
		}
	}
	return nil
}

// shownUnder lists the mounts of the host's own files in or at dir.
func (w *Workspace) shownUnder(dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.mounts)), func(target string) bool {
		return !paths.Within(target, dir) || !w.mounts.shows(target)
	})
}

// eachMatch visits the real path of each file that pattern matches. For ** it
// walks only what the sandbox can see.
func (w *Workspace) eachMatch(pattern string, visit func(path string) error) error {
	// A mount on the directory covers what appears in it later, and needs no walk.
	pattern = strings.TrimSuffix(strings.TrimSuffix(pattern, "/**/*"), "/**")
	base, rest := doublestar.SplitPattern(pattern)
	if !filepath.IsAbs(base) {
		base = w.inProject(base)
	}
	base = paths.Real(base)
	if rest == "" || rest == "." || rest == "**" {
		return visit(base)
	}
	if !strings.Contains(rest, "**") {
		return doublestar.GlobWalk(os.DirFS(base), rest, func(name string, _ fs.DirEntry) error {
			return visit(paths.Real(filepath.Join(base, name)))
		})
	}
	tops := []string{base}
	if !w.mounts.shows(base) {
		tops = w.shownUnder(base)
	}
	for _, top := range tops {
		err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, unreadable error) error {
			name := strings.TrimPrefix(path[len(base):], "/")
			if unreadable != nil && entry != nil { // a command could make it readable
				return visit(path)
			}
			if name == "" || entry == nil || !doublestar.MatchUnvalidated(rest, name) && (path != top || !doublestar.MatchUnvalidated(rest+"/**", name)) {
				return nil
			}
			if err := visit(paths.Real(path)); err != nil || !entry.IsDir() {
				return err
			}
			return fs.SkipDir
		})
		if err != nil {
			return err
		}
	}
	return nil
}
