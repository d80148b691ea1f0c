package changes

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"larb/internal/problem"
	"larb/policy/trust"
)

// version is that of every format that this package stores.
const version = 1

// Store holds one project's drafts and snapshots. Many processes may have it open.
type Store struct {
	state   string
	project trust.Project
	budget  budget

	mu        sync.Mutex
	snapshots snapshots
}

// Open touches no file. state is larb's state directory. After Begin, the caller must call Close.
func Open(state string, project trust.Project) *Store {
	return &Store{state: state, project: project, budget: budget{steps: maxSteps, bytes: maxHistoryBytes}}
}

func (s *Store) path(name string) string {
	return filepath.Join(s.state, "snapshots", s.project.Key(), name)
}

func (s *Store) objects() objects { return objects(s.path("objects")) }

func (s *Store) openProject(force bool) (*tree, error) {
	t, err := place{s.project.Path, force}.open()
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if unix.Fstat(t.fd, &stat) != nil || stat.Ino != s.project.Inode {
		t.Close()
		return nil, fmt.Errorf("%s is no longer the directory that was trusted", s.project.Path)
	}
	return t, nil
}

// lock is held to add a step, to restore and to prune.
func (s *Store) lock() (*os.File, error) {
	if err := errors.Join(os.MkdirAll(s.path("steps"), 0o700), os.MkdirAll(s.path("objects"), 0o700)); err != nil {
		return nil, cannotKeep(err)
	}
	return lockDir(s.path("steps"), unix.LOCK_EX)
}

func cannotKeep(err error) error {
	return problem.With(fmt.Errorf("cannot keep drafts or snapshots: %w", err), "make room there, or set XDG_STATE_HOME to a directory that you can write")
}

func lockDir(path string, how int) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), how); err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

// replace gives path its content all at once. The caller holds a lock that covers it.
func replace(path string, content []byte, durable bool) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return cannotKeep(err)
	}
	_, err = f.Write(content)
	if err := errors.Join(err, finish(f, durable)); err != nil {
		return cannotKeep(err)
	}
	return os.Rename(f.Name(), path)
}

func checkFormat(path string, found int, err error) error {
	if err == nil && found != version {
		err = fmt.Errorf("it has format %d, and this larb knows %d", found, version)
	}
	if err != nil {
		return problem.With(fmt.Errorf("cannot read %s: %w", path, err), "use the larb that wrote it, or delete it")
	}
	return nil
}

func jsonLine[T any](value T) []byte {
	line, _ := json.Marshal(value) // the stored types hold nothing that can fail
	return append(line, '\n')
}
