package app

import (
	"fmt"
	"os"

	"larb/internal/paths"
	"larb/internal/problem"
	"larb/policy/audit"
	"larb/policy/config"
	"larb/policy/trust"
)

// Project is the directory that a command is about, and what larb knows of it.
// Opening one reads nothing inside it.
type Project struct {
	trust.Project
	Own      paths.Own
	Dir      string // the working directory's real path
	Decision trust.Decision
}

// OpenProject finds the project that encloses dir, or takes dir itself if exact.
func OpenProject(dir string, exact bool) (*Project, error) {
	own, err := paths.Find()
	if err != nil {
		return nil, err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return nil, problem.With(fmt.Errorf("the working directory is gone: %w", err), "cd to the project again")
	}
	p := &Project{Own: own, Dir: paths.Real(cwd)}
	if exact {
		p.Project, err = trust.Identify(own.Expand(dir, p.Dir))
	} else {
		p.Project, err = p.store().Find(own.Expand(dir, p.Dir))
	}
	if err != nil {
		return nil, err
	}
	p.Decision, err = p.store().Get(p.Project)
	return p, err
}

func (p *Project) store() trust.Store { return trust.Store{Dir: p.Own.State} }
func (p *Project) log() audit.Log     { return audit.Log{Dir: p.Own.State} }

// files reads the user's configuration and the repository's.
func (p *Project) files() (user, repo *config.File, err error) {
	if user, err = config.LoadUser(p.Own.ConfigFile()); err == nil {
		repo, err = config.LoadRepo(p.Path)
	}
	return user, repo, err
}

// Settings returns the configuration in force, and says what the repository did not get.
func (p *Project) Settings() (config.Effective, error) {
	user, repo, err := p.files()
	if err != nil {
		return config.Effective{}, err
	}
	settings := config.Merge(user, repo, p.Decision.Accepted)
	for _, warning := range settings.Warnings {
		Say(warning)
	}
	return settings, nil
}
