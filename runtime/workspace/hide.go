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

	"github.com/bmatcuk/doublestar/v4"

	"larb/internal/paths"
	"larb/internal/problem"
	"larb/internal/text"
	"larb/runtime/sandbox"
)

// notice is a comment to every program that reads a .env file.
const notice = "# larb hides this file from the sandbox. Unless a deny rule covers it, --read and its name shows it.\n"

func (w *Workspace) hideSecrets() error {
	root, err := os.OpenRoot(w.request.Project.Path)
	if err != nil {
		return err
	}
	defer root.Close()

	names, err := envFiles(root, filepath.Join(w.projectCache(), "env-files"))
	if err != nil {
		return err
	}
	for _, name := range names {
		// A directory named .env is a Python environment, and a link to a sample is a sample.
		path := paths.Real(w.inProject(name))
		if info, err := os.Stat(path); err == nil && !info.IsDir() && !isSample(filepath.Base(path)) {
			if err := w.hideInProject(path); err != nil {
				return err
			}
		}
	}
	for _, pattern := range w.request.Hide {
		// Hiding the directory covers what appears in it later, and needs no walk.
		whole := strings.TrimSuffix(strings.TrimSuffix(pattern, "/**/*"), "/**")
		err := doublestar.GlobWalk(root.FS(), whole, func(name string, entry fs.DirEntry) error {
			if err := w.hideInProject(paths.Real(w.inProject(name))); err != nil || !entry.IsDir() || name == "." {
				return err
			}
			return doublestar.SkipDir
		}, doublestar.WithNoFollow())
		if err != nil {
			return fmt.Errorf("hide %s: %w", pattern, err)
		}
	}
	return nil
}

func (w *Workspace) hideInProject(path string) error {
	if project := w.request.Project.Path; path == project || !paths.Within(path, project) || w.granted(path) {
		return nil
	}
	for _, spelled := range slices.Concat(w.request.Read, w.request.Write, []string{w.request.Dir}) {
		if paths.Within(paths.Real(spelled), path) {
			return problem.With(fmt.Errorf("%s is in %s, which is hidden", spelled, path), "show all of it with --read "+text.Word(w.relative(path)))
		}
	}
	if w.frame != nil {
		return w.withhold(path) // which passes over what is absent
	}
	return w.hide(path)
}

// hide covers a real path with a notice, if it exists.
func (w *Workspace) hide(path string) error {
	target, err := sandbox.Bind(path, path, sandbox.Hidden)
	if absent(err) || errors.Is(err, syscall.ELOOP) { // a dangling link has nothing to hide
		return nil
	} else if err != nil {
		return err
	}
	dir := filepath.Join(w.request.Own.Cache, "hidden")
	source := filepath.Join(dir, "HIDDEN-BY-LARB")
	if _, err := os.Lstat(source); err != nil {
		if err := writeReadable(source, []byte(notice)); err != nil {
			return err
		}
	}
	if target.IsDir {
		source = dir
	}
	m, err := sandbox.Bind(source, path, sandbox.Hidden)
	if err != nil {
		return err
	}
	m.Guarded = true
	return w.mounts.add(m)
}

// Hidden lists the project's hidden paths, relative to it.
func (w *Workspace) Hidden() []string {
	var names []string
	for _, m := range w.mounts.ordered() {
		if name, ok := strings.CutPrefix(m.Target, w.request.Project.Path+"/"); ok && m.Access == sandbox.Hidden {
			names = append(names, name)
		}
	}
	return names
}
