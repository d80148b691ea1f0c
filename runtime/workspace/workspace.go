// Package workspace decides what a sandbox sees: it turns a project and the
// user's grants into a sandbox.Plan.
//
// Everything in the project is untrusted, and may change while it is being
// read. The package runs no program. A link in the project can add a protection
// but never bring in a file from outside.
package workspace

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"larb/images"
	"larb/internal/lease"
	"larb/internal/paths"
	"larb/policy/trust"
	"larb/runtime/sandbox"
	"larb/runtime/toolchain"
	"larb/seccomp"
	"larb/seccomp/custom"
)

// Request is what the user has asked for and the gate has allowed.
type Request struct {
	Own     paths.Own
	Project trust.Project
	// Dir is the working directory, a real path inside the project.
	Dir      string
	Writable bool
	GitWrite bool
	// Read and Write are absolute paths, as the user spelled them.
	Read, Write []string
	// Hide holds globs relative to the project.
	Hide []string
	// Withhold and Protect hold globs, absolute or relative to the project, of what is
	// hidden and what is read-only whatever Read and Write say.
	Withhold, Protect []string
	// Env holds NAME or NAME=VALUE.
	Env []string
	// Seccomp is a profile's name, or the absolute path of the user's own.
	Seccomp string
	Image   Image
	// Files are further read-only files, by absolute path.
	Files map[string][]byte
	// Confine, if set, narrows what is seen of the project.
	Confine *Confinement
	// Draft, if set, takes all writes to the project, whatever Writable and GitWrite say.
	Draft *sandbox.Overlay
}

// Workspace is a Plan, and what is needed to report on its use.
type Workspace struct {
	Plan *sandbox.Plan
	// Shell is the user's own, if the sandbox has it.
	Shell string
	// Warnings name what could not be protected or shown.
	Warnings []string

	request Request
	mounts  mounts
	git     repository
	watched []watchedPath
	denied  map[string]bool // the paths that deny rules match
	made    []string        // in the private home
	lease   *os.File
	frame   *lease.Dir // stands in for a project that is seen in part, or masks a draft
	// protected are the paths that would be read-only if they existed.
	protected []string
}

// Build plans a sandbox, and prepares its private home. The caller must call Close.
func Build(r Request) (*Workspace, error) {
	if err := CheckProject(r.Own, r.Project.Path); err != nil {
		return nil, err
	}
	if r.Confine != nil {
		if err := r.Confine.check(); err != nil {
			return nil, err
		}
		r.GitWrite = false
	}
	if r.Draft != nil {
		r.Writable, r.GitWrite, r.Draft = true, false, new(*r.Draft)
	}
	w := &Workspace{request: r, mounts: mounts{}, Plan: &sandbox.Plan{
		Dir: r.Dir, Draft: r.Draft, Files: map[string][]byte{}, Links: map[string]string{}}}
	tools := sync.OnceValue(func() toolchain.Set {
		if r.Image.Root != "" { // an image brings its own
			return toolchain.Set{Path: []string{"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}}
		}
		return toolchain.Find(toolchain.Host{Home: r.Own.Home, Getenv: os.Getenv, Untrusted: r.Untrusted()})
	})
	go tools() // while the system image is listed
	for _, step := range []func() error{
		w.chooseUser,
		w.chooseSeccomp,
		w.mountSystem,
		w.mountHome,
		func() error { return w.mountTools(tools()) },
		func() error { return w.mountStage(tools()) },
		w.addFiles,
		w.mountProject,
		w.mountGrants,
		w.protectGit,
		w.protectOwn,
		w.hideSecrets,
		w.obeyDenials,
		w.mounts.pinGuarded,
		w.unguardFrame,
		func() error { return w.setEnvironment(tools()) },
		w.configureGit,
		w.furnishHome,
		w.mountImage,
	} {
		if err := step(); err != nil {
			w.Close()
			return nil, err
		}
	}
	w.Plan.Mounts = w.mounts.ordered()
	w.watch()
	return w, nil
}

// Untrusted returns the directories that this sandbox, or an earlier one, can write.
func (r Request) Untrusted() []string {
	dirs := []string{r.Project.Path, r.Own.Cache + "/homes"}
	for _, path := range r.Write {
		dirs = append(dirs, paths.Real(path))
	}
	return dirs
}

// IsProfile reports whether choice names a built-in seccomp profile, and not a file.
func IsProfile(choice string) bool {
	return slices.Contains([]seccomp.Profile{seccomp.Default, seccomp.Strict, seccomp.Debug}, seccomp.Profile(choice))
}

func (w *Workspace) chooseSeccomp() (err error) {
	if IsProfile(w.request.Seccomp) {
		w.Plan.Seccomp = seccomp.Profile(w.request.Seccomp)
		return nil
	}
	w.Plan.Seccomp = seccomp.Default
	w.Plan.CustomSeccomp, err = custom.Read(w.request.Seccomp)
	return err
}

func (w *Workspace) mountSystem() error {
	for _, dir := range []string{"/tmp", "/var/tmp", "/run", "/dev/shm"} {
		w.mounts[dir] = sandbox.Mount{Target: dir, Access: sandbox.Scratch, IsDir: true}
	}
	if w.request.Image.Root != "" {
		return nil
	}
	system, err := images.System()
	if err != nil {
		return err
	}
	maps.Copy(w.Plan.Files, system.Files)
	maps.Copy(w.Plan.Links, system.Links)
	return w.mounts.bindAll(system.Binds)
}

func (w *Workspace) mountTools(tools toolchain.Set) error {
	maps.Copy(w.Plan.Links, tools.Links)
	if err := w.mounts.bindAll(tools.Binds); err != nil {
		return err
	}
	for _, path := range tools.Hide {
		if err := w.hide(path); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workspace) mountProject() error {
	project, access := w.request.Project, sandbox.ReadOnly
	if w.request.Writable {
		access = sandbox.Writable
	}
	if err := w.mounts.bind(project.Path, project.Path, access); err != nil {
		return err
	}
	if w.mounts[project.Path].ID.Inode != project.Inode {
		return fmt.Errorf("%s is no longer the directory that was trusted", project.Path)
	}
	if err := w.confine(); err != nil {
		return err
	}
	return w.protect(w.inProject(".larb"))
}

func (w *Workspace) inProject(name string) string { return filepath.Join(w.request.Project.Path, name) }

// relative shortens a path for a message.
func (w *Workspace) relative(path string) string {
	if rel, err := filepath.Rel(w.request.Dir, path); err == nil && paths.Within(path, w.request.Project.Path) {
		return rel
	}
	return path
}
