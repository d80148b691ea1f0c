package workspace

import (
	"errors"
	"path/filepath"

	"larb/internal/paths"
	"larb/internal/problem"
	"larb/policy/trust"
)

// GitHooks returns a project's git directory, and core.hooksPath if that is set. It does not run git.
func GitHooks(own paths.Own, project trust.Project) (git, hooksPath string, err error) {
	w := &Workspace{request: Request{Own: own, Project: project}, mounts: mounts{}}
	repo := w.findRepository(project.Path)
	if repo.common == "" {
		return "", "", problem.With(errors.New(project.Path+" is not a git repository"), "make it one with: git init")
	}
	config, err := w.readGitConfig(repo.dir, append(w.userGitFiles(), filepath.Join(repo.common, "config"), filepath.Join(repo.dir, "config.worktree"))...)
	return repo.common, config.last("core", "hookspath"), err
}
