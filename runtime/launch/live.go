package launch

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"larb/internal/paths"
)

// Live describes a running sandbox.
type Live struct {
	ID      string    `json:"id"`
	PID     int       `json:"pid"` // of the larb process that owns it
	Project string    `json:"project"`
	Command []string  `json:"command"`
	Backend string    `json:"backend"`
	Started time.Time `json:"started"`
}

// listing is a file that its sandbox's owner keeps locked. The kernel drops the
// lock however the owner ends, so an unlocked one is stale.
type listing struct{ file *os.File }

func liveDir(own paths.Own) string { return filepath.Join(own.State, "running") }

func list(own paths.Own, live Live) (*listing, error) {
	if err := os.MkdirAll(liveDir(own), 0o700); err != nil {
		return nil, err
	}
	var l *listing
	err := sweep(own, func(string) {}, func() error {
		file, err := os.OpenFile(filepath.Join(liveDir(own), live.ID), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		l = &listing{file}
		if err = errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), json.NewEncoder(file).Encode(live)); err != nil {
			l.remove()
		}
		return err
	})
	return l, err
}

func (l *listing) remove() {
	_ = os.Remove(l.file.Name())
	l.file.Close()
}

// Running lists the user's sandboxes, oldest first.
func Running(own paths.Own) ([]Live, error) {
	running := []Live{}
	err := sweep(own, func(path string) {
		var live Live
		if content, err := os.ReadFile(path); err == nil && json.Unmarshal(content, &live) == nil {
			running = append(running, live)
		}
	}, func() error { return nil })
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	slices.SortFunc(running, func(a, b Live) int { return a.Started.Compare(b.Started) })
	return running, err
}

// sweep removes stale listings and visits the others, then calls then. It holds
// the directory's lock throughout, so that a new listing is never taken for stale.
func sweep(own paths.Own, visit func(path string), then func() error) error {
	dir, err := os.Open(liveDir(own))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, name := range names {
		path := filepath.Join(dir.Name(), name)
		file, err := os.Open(path)
		if err != nil {
			continue // its sandbox ended just now
		}
		if unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil {
			_ = os.Remove(path)
		} else {
			visit(path)
		}
		file.Close()
	}
	return then()
}
