// Package grants keeps what the user has answered "always" to, for each project.
//
// It trusts larb's state directory. Like trust, a grant belongs to a directory's
// identity, so a new clone at the same path has none. Rules are stored as text;
// whoever adds or obeys one checks its syntax.
package grants

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
	"unicode/utf8"

	"larb/internal/problem"
	"larb/internal/text"
	"larb/policy/trust"
)

// Grant is one standing permission.
type Grant struct {
	Rule string `json:"rule"` // capability(pattern)
	// Exact says that the pattern is one whole request, with no wildcards.
	Exact bool      `json:"exact,omitempty"`
	Time  time.Time `json:"time"`
}

// Store keeps one file for each project's path, and is safe under many processes.
type Store struct {
	Dir string // larb's state directory
}

const version = 1

type stored struct {
	Version int     `json:"version"`
	Project string  `json:"project"` // trust.Project.Key
	Grants  []Grant `json:"grants"`
}

// file refuses a relative Dir, which would let a project bring its own grants.
func (s Store) file(p trust.Project) (string, error) {
	if !filepath.IsAbs(s.Dir) || !filepath.IsAbs(p.Path) {
		return "", errors.New("grants need a state directory and a project, as absolute paths")
	}
	return filepath.Join(s.Dir, "grants", fmt.Sprintf("%x.json", sha256.Sum256([]byte(p.Path)))), nil
}

// List returns p's grants, oldest first.
func (s Store) List(p trust.Project) ([]Grant, error) {
	file, err := s.file(p)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the project's grants: %w", err)
	}
	var st stored
	err = json.Unmarshal(data, &st)
	switch {
	case st.Version > version:
		return nil, problem.With(fmt.Errorf("the grants in %s were written by a newer larb", file), "upgrade larb")
	case err != nil || st.Version != version:
		return nil, problem.With(fmt.Errorf("the grants in %s are damaged", file), "drop them with: larb policy revoke --all")
	case st.Project != p.Key():
		return nil, nil
	}
	return st.Grants, nil
}

// Add grants rule, unless it is granted already.
func (s Store) Add(p trust.Project, rule string) error { return s.Put(p, Grant{Rule: rule}) }

// Put is Add for a whole Grant. It sets the Time.
func (s Store) Put(p trust.Project, g Grant) error {
	if g.Rule == "" || !utf8.ValidString(g.Rule) {
		return fmt.Errorf("cannot grant %q: a rule must be UTF-8 text", g.Rule)
	}
	return s.locked(p, func(file string) error {
		list, err := s.List(p)
		if err != nil || slices.ContainsFunc(list, func(old Grant) bool { return old.Rule == g.Rule && old.Exact == g.Exact }) {
			return err
		}
		g.Time = time.Now().UTC()
		return write(file, p, append(list, g))
	})
}

// Remove takes a grant back, and reports whether there was one.
func (s Store) Remove(p trust.Project, rule string) (found bool, err error) {
	err = s.locked(p, func(file string) error {
		list, err := s.List(p)
		kept := slices.DeleteFunc(slices.Clone(list), func(g Grant) bool { return g.Rule == rule })
		if found = len(kept) < len(list); !found {
			return err
		}
		return write(file, p, kept)
	})
	return found, err
}

// Clear drops every grant at p's path, even damaged ones and those of a
// directory that is gone. It looks only at p.Path.
func (s Store) Clear(p trust.Project) error {
	file, err := s.file(p)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return s.locked(p, os.RemoveAll)
}

// locked runs change alone among all writers, and makes its result last.
func (s Store) locked(p trust.Project, change func(file string) error) error {
	file, err := s.file(p)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return unwritable(file, err)
	}
	dir, err := os.Open(filepath.Dir(file))
	if err != nil {
		return unwritable(file, err)
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return unwritable(file, err)
	}
	if err := change(file); err != nil {
		return err
	}
	return dir.Sync()
}

// write leaves file whole or as it was, for a reader and after a crash.
func write(file string, p trust.Project, list []Grant) error {
	data, err := json.MarshalIndent(stored{Version: version, Project: p.Key(), Grants: list}, "", "  ")
	if err != nil {
		return err
	}
	f, err := os.OpenFile(file+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return unwritable(file, err)
	}
	_, err = f.Write(append(data, '\n'))
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), file)
	}
	if err != nil {
		return unwritable(file, err)
	}
	return nil
}

func unwritable(file string, err error) error {
	return problem.With(fmt.Errorf("cannot change the project's grants: %w", err),
		"check that "+text.Word(filepath.Dir(file))+" is writable and its disk is not full")
}
