package engine

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// inNamespace runs fn on a thread that has joined one namespace of process pid.
// The thread then comes back. It cannot simply end: the shim's children are
// killed when the thread that started them does.
func inNamespace(pid int, kind string, fn func() error) error {
	var namespaces [2]int // the engine's, and the process's
	for i, owner := range []int{1, pid} {
		fd, err := unix.Open(fmt.Sprintf("/proc/%d/ns/%s", owner, kind), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		namespaces[i] = fd
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Setns(namespaces[1], 0); err != nil {
		return err
	}
	defer func() {
		if err := unix.Setns(namespaces[0], 0); err != nil {
			fatal(err)
		}
	}()
	return fn()
}

// The main thread is kept out of that, since /proc/1 describes it.
func init() { runtime.LockOSThread() }
