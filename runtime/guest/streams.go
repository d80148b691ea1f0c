package guest

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"larb/internal/wire"
)

// streams are a command's descriptors. All are made in here: one from the host
// would reach past the mounts.
type streams struct {
	stdio    [3]*os.File
	inner    []*os.File // closed once the command has them
	outer    []*os.File // sent to larb
	terminal *os.File
}

func openStreams(e *Exec) (*streams, error) {
	s := &streams{}
	var master *os.File
	var err error
	if e.Terminal != nil {
		if master, s.terminal, err = openTerminal(e.Terminal); err != nil {
			return nil, fmt.Errorf("cannot make a terminal: %w", err)
		}
	}
	for fd, kind := range e.Streams {
		if s.stdio[fd], err = s.open(fd, kind); err != nil {
			wire.CloseAll(append(append(s.inner, s.outer...), master, s.terminal))
			return nil, err
		}
	}
	if master != nil {
		s.outer = append(s.outer, master)
	}
	return s, nil
}

func (s *streams) open(fd int, kind Stream) (*os.File, error) {
	switch {
	case kind == Pty && s.terminal != nil:
		return s.terminal, nil
	case kind == Merged && fd == 2:
		return s.stdio[1], nil
	case kind == Pipe:
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return nil, err
		}
		inner, outer := ends[1], ends[0]
		if fd == 0 {
			inner, outer = outer, inner
		}
		f := os.NewFile(uintptr(inner), "pipe")
		s.inner, s.outer = append(s.inner, f), append(s.outer, os.NewFile(uintptr(outer), "pipe"))
		return f, unix.SetNonblock(outer, true)
	}
	f, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	s.inner = append(s.inner, f)
	return f, err
}

// openTerminal makes a pty and takes it as the guest's controlling terminal.
// The command is then a job in the guest's session, as it would be in a shell's;
// as a session leader itself it could not be stopped with Ctrl-Z.
func openTerminal(t *Terminal) (master, slave *os.File, err error) {
	if master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK, 0); err != nil {
		return nil, nil, err
	}
	if err = unix.IoctlSetPointerInt(wire.FD(master), unix.TIOCSPTLCK, 0); err == nil {
		slave, err = OpenPeer(master, 0)
	}
	if err == nil {
		_, _ = unix.Setsid() // fails only when the runtime has done it already
		fd := wire.FD(slave)
		err = errors.Join(
			unix.IoctlSetInt(fd, unix.TIOCSCTTY, 0),
			unix.IoctlSetTermios(fd, unix.TCSETS, &t.Modes),
			unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &t.Size))
	}
	if err != nil {
		wire.CloseAll([]*os.File{master, slave})
		return nil, nil, err
	}
	return master, slave, nil
}

// OpenPeer opens the slave side of a pty without using its name.
func OpenPeer(master *os.File, flags uintptr) (*os.File, error) {
	fd, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(wire.FD(master)), unix.TIOCGPTPEER,
		flags|unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return nil, errno
	}
	return os.NewFile(fd, "terminal"), nil
}
