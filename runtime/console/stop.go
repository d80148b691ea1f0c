package console

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// sigaction is the kernel's struct on amd64 and arm64.
type sigaction struct{ handler, flags, restorer, mask uint64 }

// stopSelf stops this process as Ctrl-Z does, with the rest of its job if asked,
// and returns when it is continued. SIGSTOP would not do: it also stops a job
// that no shell could continue. os/signal cannot give SIGTSTP its default action back.
func stopSelf(wholeJob bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const sigDefault, sigIgnore = 0, 1
	saved := swapStopAction(sigaction{handler: sigIgnore})
	if wholeJob {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
	swapStopAction(sigaction{handler: sigDefault})
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP) // to this thread, so that it returns only afterwards
	swapStopAction(saved)
}

func swapStopAction(action sigaction) (old sigaction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
		uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(action.mask), 0, 0)
	return old
}
