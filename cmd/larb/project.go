package main

import (
	"fmt"
	"os"

	"larb/internal/paths"
	"larb/internal/problem"
	"larb/policy/audit"
	"larb/policy/config"
	"larb/policy/trust"
)

// project is the directory that a command is about, and what larb knows of it.
// Opening one reads nothing inside it.
type project struct {
	trust.Project
	own      paths.Own
	dir      string // the working directory's real path
	decision trust.Decision
}

// openProject finds the project that encloses dir, or takes dir itself if exact.
func openProject(dir string, exact bool) (*project, error) {
	own, err := paths.Find()
	if err != nil {
		return nil, err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return nil, problem.With(fmt.Errorf("the working directory is gone: %w", err), "cd to the project again")
	}
	p := &project{own: own, dir: paths.Real(cwd)}
	if exact {
		p.Project, err = trust.Identify(own.Expand(dir, p.dir))
	} else {
		p.Project, err = p.store().Find(own.Expand(dir, p.dir))
	}
	if err != nil {
		return nil, err
	}
	p.decision, err = p.store().Get(p.Project)
	return p, err
}

func (p *project) store() trust.Store { return trust.Store{Dir: p.own.State} }
func (p *project) log() audit.Log     { return audit.Log{Dir: p.own.State} }

// files reads the user's configuration and the repository's.
func (p *project) files() (user, repo *config.File, err error) {
	if user, err = config.LoadUser(p.own.ConfigFile()); err == nil {
		repo, err = config.LoadRepo(p.Path)
	}
	return user, repo, err
}

// settings returns the configuration in force, and says what the repository did not get.
func (p *project) settings() (config.Effective, error) {
	user, repo, err := p.files()
	if err != nil {
		return config.Effective{}, err
	}
	settings := config.Merge(user, repo, p.decision.Accepted)
	for _, warning := range settings.Warnings {
		say(warning)
	}
	return settings, nil
}
