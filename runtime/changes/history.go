package changes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"time"
)

// Origin is what made a Step.
type Origin string

// The origins.
const (
	FromAgent Origin = "agent"
	FromApply Origin = "apply"
	FromUndo  Origin = "undo"
)

// Step is one change set that happened to the project, and can be taken back.
type Step struct {
	Version int       `json:"version"`
	Number  int       `json:"number"`
	Time    time.Time `json:"time"`
	Origin  Origin    `json:"origin"`
	// Session is the agent's conversation. It is empty for a draft that the person applied.
	Session string `json:"session,omitempty"`
	Label   string `json:"label"`
	Count   int    `json:"count"` // of its changes
	// Lost names directories that it removed and that no snapshot covers.
	Lost []string `json:"lost,omitempty"`
	// Uncovered names the first 100 paths of which its snapshot has no copy.
	Uncovered []Left `json:"uncovered,omitempty"`
	Reverts   []int  `json:"reverts,omitempty"`
	// Unfinished says that larb was stopped while making these changes.
	Unfinished bool `json:"unfinished,omitempty"`
	// Undone is worked out from later steps.
	Undone bool `json:"undone,omitempty"`
}

// A step's file has the Step on its first line, so that listing reads no more, and then its records.
type record struct {
	Path   Bytes `json:"path"`
	Before Entry `json:"before,omitzero"`
	After  Entry `json:"after,omitzero"`
}

func (s *Store) stepPath(number int) string { return s.path(fmt.Sprint("steps/", number)) }

func (s *Store) numbers() ([]int, error) {
	entries, err := os.ReadDir(s.path("steps"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var numbers []int
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Steps lists the project's history, oldest first.
func (s *Store) Steps() ([]Step, error) {
	numbers, err := s.numbers()
	if err != nil {
		return nil, err
	}
	steps, undone := []Step{}, map[int]bool{}
	for _, n := range slices.Backward(numbers) {
		step, _, err := s.readStep(n, false)
		if errors.Is(err, fs.ErrNotExist) { // just pruned
			continue
		} else if err != nil {
			return nil, err
		}
		if step.Undone = undone[n]; !step.Undone && !step.Unfinished {
			for _, earlier := range step.Reverts {
				undone[earlier] = true
			}
		}
		steps = append(steps, step)
	}
	slices.Reverse(steps)
	return steps, nil
}

func (s *Store) readStep(number int, whole bool) (step Step, list []Change, err error) {
	f, err := os.Open(s.stepPath(number))
	if err != nil {
		return step, nil, err
	}
	defer f.Close()
	decoder := json.NewDecoder(f)
	err = decoder.Decode(&step)
	for i := 0; whole && err == nil && i < step.Count; i++ {
		var r record
		err = decoder.Decode(&r)
		list = append(list, change(string(r.Path), r.Before, r.After))
	}
	return step, list, checkFormat(f.Name(), step.Version, err)
}

// writeStep numbers a new step. The caller holds the lock.
func (s *Store) writeStep(step *Step, list []Change, durable bool) error {
	if step.Number == 0 {
		numbers, err := s.numbers()
		if err != nil {
			return err
		}
		step.Version, step.Number, step.Time, step.Count = version, slices.Max(append(numbers, 0))+1, time.Now(), len(list)
	}
	content := jsonLine(step)
	for _, c := range list {
		content = append(content, jsonLine(record{Bytes(c.Path), c.Before, c.After})...)
	}
	return replace(s.stepPath(step.Number), content, durable)
}
