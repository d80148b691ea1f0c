// Package probe makes system calls that tell the seccomp profiles apart, so that
// a test can ask the real kernel which filter it runs under.
//
// The calls are harmless with no filter, even as root: those that would change
// something carry an argument that the kernel rejects, with an error other than
// EPERM. They sample each kind of refusal and do not cover every call.
package probe

import (
	"fmt"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"larb/seccomp"
)

type call struct {
	name     string
	number   uintptr
	args     [6]uintptr
	allowed  []seccomp.Profile
	optional bool // a kernel may lack it, and then answers ENOSYS by itself
}

// Names lists the calls that Try can make.
func Names() []string {
	var names []string
	for _, c := range calls() {
		names = append(names, c.name)
	}
	return names
}

// Try makes the named call and returns its error, 0 for success. It panics on a
// name that Names does not list.
func Try(name string) syscall.Errno {
	c := find(name)
	result, _, errno := unix.Syscall6(c.number, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], c.args[5])
	if errno == 0 && c.number == unix.SYS_SOCKET {
		_ = unix.Close(int(result))
	}
	return errno
}

// Want returns the error with which the profile refuses the named call, or 0 if
// it leaves the answer to the kernel.
func Want(p seccomp.Profile, name string) syscall.Errno {
	switch c := find(name); {
	case slices.Contains(c.allowed, p):
		return 0
	case c.number == unix.SYS_CLONE3:
		return unix.ENOSYS
	default:
		return unix.EPERM
	}
}

// Check returns an error unless got is what Try should return under the profile.
func Check(p seccomp.Profile, name string, got syscall.Errno) error {
	switch want := Want(p, name); {
	case want != 0 && got != want:
		return fmt.Errorf("%s under %s: got %q, want %s", name, p, unix.ErrnoName(got), unix.ErrnoName(want))
	case want == 0 && (got == unix.EPERM || got == unix.ENOSYS && !find(name).optional):
		return fmt.Errorf("%s under %s: got %s, want it to reach the kernel", name, p, unix.ErrnoName(got))
	}
	return nil
}

func find(name string) call {
	for _, c := range calls() {
		if c.name == name {
			return c
		}
	}
	panic("probe: no call named " + name)
}
