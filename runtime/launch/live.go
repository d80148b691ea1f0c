package launch

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"larb/internal/lease"
	"larb/internal/paths"
	"larb/internal/problem"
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

const liveFile = "sandbox.json"

func liveDir(own paths.Own) string { return filepath.Join(own.State, "running") }

// list makes a sandbox known to Running until the lease is closed.
func list(own paths.Own, live Live) (*lease.Dir, error) {
	content, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	dir, err := lease.New(liveDir(own))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir.Path, liveFile), content, 0o600); err != nil {
		dir.Close()
		return nil, problem.With(err, "free some space there, or set XDG_STATE_HOME")
	}
	return dir, nil
}

// Running lists the user's sandboxes, oldest first.
func Running(own paths.Own) ([]Live, error) {
	dirs, err := lease.Held(liveDir(own))
	running := []Live{}
	for _, dir := range dirs {
		var live Live
		if content, err := os.ReadFile(filepath.Join(dir, liveFile)); err == nil && json.Unmarshal(content, &live) == nil {
			running = append(running, live)
		}
	}
	slices.SortFunc(running, func(a, b Live) int { return a.Started.Compare(b.Started) })
	return running, err
}
