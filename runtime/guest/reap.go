package guest

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// reap collects every child that has changed state, and tells larb about its own.
func (s *server) reap() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG|unix.WUNTRACED, nil)
		if pid <= 0 {
			return
		}
		switch c := s.commands[pid]; {
		case c == nil:
		case status.Stopped():
			_ = s.conn.Send(Event{ID: c.id, Stopped: true})
		default:
			delete(s.commands, pid)
			_ = s.conn.Send(Event{ID: c.id, Exit: c.finish(pid, status)})
		}
	}
}

func (c *command) finish(pid int, status unix.WaitStatus) *Exit {
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.timedOut {
		_ = unix.Kill(-pid, unix.SIGKILL)
	}
	if c.sole {
		endAll()
	}
	c.terminal.Close()
	if status.Signaled() {
		return &Exit{Signal: uint8(status.Signal()), TimedOut: c.timedOut}
	}
	return &Exit{Code: uint8(status.ExitStatus()), TimedOut: c.timedOut}
}

// endAll kills every other process of the sandbox and waits until none is left.
func endAll() {
	if os.Getpid() != 1 {
		return // kill(-1) is confined only by a PID namespace
	}
	_ = unix.Kill(-1, unix.SIGKILL)
	for {
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); errors.Is(err, unix.ECHILD) {
			return
		}
	}
}
