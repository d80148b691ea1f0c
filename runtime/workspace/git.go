package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"larb/internal/paths"
	"larb/runtime/sandbox"
)

// repository is where a work tree's git data lies. Both are real paths, and
// differ only for a linked worktree.
type repository struct{ dir, common string }

// maxSubmoduleDepth stops a cycle of links.
const maxSubmoduleDepth = 16

// protectGit shows the project's git data and keeps a command from changing what
// git on the host would run: configuration, hooks, and the files that lead to them.
func (w *Workspace) protectGit() error {
	project := w.request.Project.Path
	w.git = w.findRepository(project)
	if common := w.git.common; common != "" && !paths.Within(common, project) && w.showsGit() {
		if err := w.mountGitDir(common); err != nil {
			return err
		}
	}
	if !w.request.Writable {
		return nil
	}
	return w.protectWorkTree(project, w.git, map[string]bool{}, 0)
}

// mountGitDir shows a git directory that lies outside the project.
func (w *Workspace) mountGitDir(dir string) error {
	if reason := tooWide(w.request.Own, dir, true); reason != "" {
		return fmt.Errorf("%w: the git directory is %s, which %s", ErrTooWide, dir, reason)
	}
	access := sandbox.ReadOnly
	if w.request.GitWrite {
		access = sandbox.Writable
	}
	parts := []string{"."}
	if paths.Within(w.request.Project.Path, dir) { // a bare repository that holds its worktrees, of which only this one is shown
		parts = []string{"HEAD", "config", "info", "logs", "objects", "packed-refs", "refs", "reftable", "shallow", "worktrees"}
	}
	for _, part := range parts {
		path := filepath.Join(dir, part)
		if err := w.mounts.bind(path, path, access); err != nil && !absent(err) {
			return err
		}
	}
	return nil
}

// findRepository follows a .git file out of the project only if its target points
// back, which a repository cannot arrange by itself.
func (w *Workspace) findRepository(tree string) repository {
	dotGit := filepath.Join(tree, ".git")
	dir := paths.Real(dotGit)
	info, err := os.Stat(dotGit)
	if err != nil {
		return repository{}
	}
	if !info.IsDir() {
		dir = readPointer(dotGit, "gitdir: ")
	}
	repo := repository{dir, dir}
	linked := filepath.Base(filepath.Dir(dir)) == "worktrees" && readPointer(filepath.Join(dir, "commondir"), "") == filepath.Dir(filepath.Dir(dir))
	if linked {
		repo.common = filepath.Dir(filepath.Dir(dir))
	}
	_, headErr := os.Lstat(filepath.Join(repo.common, "HEAD"))
	switch project := w.request.Project.Path; {
	case dir == "" || repo.common == project:
	case paths.Within(repo.common, project), w.git.common != "" && paths.Within(repo.common, w.git.common):
		return repo
	case headErr != nil || paths.Within(project, repo.common) && !linked:
	case linked && readPointer(filepath.Join(dir, "gitdir"), "") == dotGit, !linked && w.workTreeOf(dir) == tree:
		return repo
	}
	if tree == w.request.Project.Path && !w.mounts.shows(dir) {
		w.Warnings = append(w.Warnings, ".git leads to a directory that does not point back here, so git cannot see it; if it is yours, add --read with its path")
	}
	return repository{}
}

// readPointer reads one of git's one-line files that hold a path.
func readPointer(file, prefix string) string {
	content, _ := readSmall(file)
	path, ok := strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), prefix)
	if !ok || path == "" {
		return ""
	}
	return resolve(path, filepath.Dir(file))
}

func resolve(path, dir string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return paths.Real(path)
}

// workTreeOf returns the work tree that a submodule's git directory names.
func (w *Workspace) workTreeOf(dir string) string {
	config, _ := w.readGitConfig(dir, filepath.Join(dir, "config"))
	if tree := config.last("core", "worktree"); tree != "" {
		return resolve(tree, dir)
	}
	return ""
}

func (w *Workspace) protectWorkTree(tree string, repo repository, seen map[string]bool, depth int) error {
	if seen[tree] || depth > maxSubmoduleDepth || !paths.Within(tree, w.request.Project.Path) {
		return nil
	}
	seen[tree] = true
	dotGit := filepath.Join(tree, ".git")
	var targets []string
	if repo.dir != dotGit || !w.request.GitWrite {
		targets = append(targets, dotGit)
	}
	if repo.dir == "" {
		return w.protectAll(targets)
	}
	if !w.request.GitWrite {
		targets = append(targets, repo.common)
	}

	config, err := w.readGitConfig(repo.dir, append(w.userGitFiles(), filepath.Join(repo.common, "config"), filepath.Join(repo.dir, "config.worktree"))...)
	if err != nil {
		w.Warnings = append(w.Warnings, fmt.Sprintf("a hooks path set in git's configuration may be unprotected: %v", err))
	}
	targets = append(targets, config.included...)
	if hooks := config.last("core", "hookspath"); hooks != "" {
		targets = append(targets, w.request.Own.Expand(hooks, tree))
	}
	targets = append(targets, linkedHooks(filepath.Join(repo.common, "hooks"))...)

	// The git directories name the submodules too, and unlike .gitmodules no command can edit them.
	modules, _ := w.readGitConfig("", filepath.Join(tree, ".gitmodules"))
	var subtrees []string
	for _, path := range modules.all("submodule", "path") {
		subtrees = append(subtrees, paths.Real(filepath.Join(tree, path)))
	}
	dirs := []string{repo.common}
	for _, dir := range gitDirsIn(filepath.Join(repo.dir, "modules"), maxSubmoduleDepth) {
		subtrees, dirs = append(subtrees, w.workTreeOf(dir)), append(dirs, dir)
	}
	for _, dir := range gitDirsIn(filepath.Join(repo.common, "worktrees"), 1) {
		dirs = append(dirs, dir)
		targets = append(targets, readPointer(filepath.Join(dir, "gitdir"), ""))
	}
	for _, dir := range dirs {
		for _, name := range []string{"config", "config.worktree", "hooks", "commondir", "gitdir"} {
			targets = append(targets, filepath.Join(dir, name))
		}
	}
	if err := w.protectAll(targets); err != nil {
		return err
	}
	for _, subtree := range subtrees {
		if subtree == "" || seen[subtree] {
			continue
		}
		if err := w.protectWorkTree(subtree, w.findRepository(subtree), seen, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workspace) protectAll(targets []string) error {
	for _, path := range targets {
		if path == "" {
			continue
		}
		if err := w.protect(path); err != nil {
			return err
		}
	}
	return nil
}

// linkedHooks finds hooks that are links, as to a script kept in the work tree.
func linkedHooks(dir string) []string {
	var links []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink {
			links = append(links, paths.Real(filepath.Join(dir, entry.Name())))
		}
	}
	return links
}

// gitDirsIn finds the git directories under dir. A submodule's name may hold slashes.
func gitDirsIn(dir string, depth int) []string {
	var found []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !entry.IsDir() {
			continue
		}
		if _, err := os.Lstat(filepath.Join(path, "HEAD")); err == nil {
			found = append(found, path)
		} else if depth > 1 {
			found = append(found, gitDirsIn(path, depth-1)...)
		}
	}
	return found
}
