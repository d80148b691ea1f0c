// Package keeper puts a terminal's modes back when larb is killed before it can
// do so itself. The keeper is a small process that waits for larb's end of a
// pipe to close.
package keeper

import (
	"encoding/binary"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command is the argument that makes larb-guest a keeper.
const Command = "keep-terminal"

const terminalFD = 3

// Change is what larb found on the terminal and what it set.
type Change struct{ Before, After unix.Termios }

// Keeper is larb's handle on that process.
type Keeper struct {
	process *exec.Cmd
	pipe    *os.File
}

// Start runs program as the keeper of terminal. Call it before making the change.
func Start(program string, terminal *os.File, change Change) (*Keeper, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	process := &exec.Cmd{
		Path: program, Args: []string{program, Command}, Env: []string{}, Dir: "/",
		Stdin: r, ExtraFiles: []*os.File{terminal},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, // out of reach of a signal to larb's job
	}
	if err = binary.Write(w, binary.NativeEndian, change); err == nil {
		err = process.Start()
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return &Keeper{process, w}, nil
}

// Dismiss ends the keeper once larb has restored the terminal.
func (k *Keeper) Dismiss() {
	_ = k.process.Process.Kill()
	_ = k.process.Wait()
	k.pipe.Close()
}

// Serve is the keeper process.
func Serve() error {
	signal.Ignore(unix.SIGTTOU, unix.SIGHUP)
	var change Change
	if err := binary.Read(os.Stdin, binary.NativeEndian, &change); err != nil {
		return err
	}
	_, _ = os.Stdin.Read(make([]byte, 1)) // returns when larb is gone
	now, err := unix.IoctlGetTermios(terminalFD, unix.TCGETS)
	if err != nil || *now != change.After { // the shell got there first
		return err
	}
	return unix.IoctlSetTermios(terminalFD, unix.TCSETS, &change.Before)
}
