package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"larb/internal/problem"
)

// RepoFile is where a repository keeps its policy, relative to the project.
const RepoFile = ".larb/policy.toml"

const maxFileSize = 1 << 20

// File is one file's settings, checked but not yet in force. Nil is an empty File.
type File struct {
	entries []entry
}

// LoadUser reads the user's file. A missing file is an empty File.
func LoadUser(path string) (*File, error) {
	return load(host{}, path, path)
}

// LoadRepo reads a project's RepoFile, following no link out of the project.
// A missing file is an empty File.
func LoadRepo(projectDir string) (*File, error) {
	root, err := os.OpenRoot(projectDir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the project: %w", err)
	}
	defer root.Close()
	return load(root, RepoFile, filepath.Join(projectDir, RepoFile))
}

// tree is the part of os.Root that load needs.
type tree interface {
	Stat(name string) (fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
}

// host is the whole file system as a tree.
type host struct{}

func (host) Stat(name string) (fs.FileInfo, error)  { return os.Stat(name) }
func (host) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }
func (host) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

func load(t tree, name, shown string) (*File, error) {
	// Lstat, because a dangling link stands for rules that someone expects to hold.
	if _, err := t.Lstat(name); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return &File{}, nil
	}
	data, err := readRegular(t, name)
	if err != nil {
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			err = e.Err
		}
		next := "make it a readable, regular file of at most 1 MiB, or remove it"
		if _, confined := t.(*os.Root); confined {
			next += "; a link must be relative and stay inside the project"
		}
		return nil, problem.With(fmt.Errorf("cannot use %s: %w", shown, err), next)
	}
	return parse(shown, data)
}

func readRegular(t tree, name string) ([]byte, error) {
	// Opening a device can have effects, so look first; the file can be swapped
	// in between, so open without blocking and look again.
	if err := regular(t.Stat(name)); err != nil {
		return nil, err
	}
	f, err := t.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := regular(f.Stat()); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return data, err
}

func regular(info fs.FileInfo, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("it is a link to nothing")
	case err != nil:
		return err
	}
	return demand(info.Mode().IsRegular(), "it is not a regular file")
}
