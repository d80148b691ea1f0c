package engine

import (
	"golang.org/x/sys/unix"
)

// configureNetwork gives the loopback device of pid's network a second address.
// Without one, the C library takes AI_ADDRCONFIG to mean that there is no IPv4,
// and cannot look up even localhost.
func configureNetwork(pid int) error {
	return inNamespace(pid, "net", func() error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		request, err := unix.NewIfreq("lo:1")
		if err == nil {
			err = request.SetInet4Addr([]byte{127, 0, 0, 53})
		}
		if err != nil {
			return err
		}
		return unix.IoctlIfreq(fd, unix.SIOCSIFADDR, request)
	})
}
