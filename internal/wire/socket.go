package wire

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const socketType = unix.SOCK_STREAM | unix.SOCK_CLOEXEC

// Dial connects to the socket at path, however long that is.
func Dial(path string) (*os.File, error) {
	return open("connect", path, unix.Connect)
}

// Listen makes a socket at path, however long that is. The mode of its
// directory decides who may connect.
func Listen(path string) (*os.File, error) {
	return open("listen", path, func(fd int, address unix.Sockaddr) error {
		if err := unix.Bind(fd, address); err != nil {
			return err
		}
		if err := os.Chmod(path, 0o666); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
}

// open names the socket through its directory's descriptor, since an address
// holds only 107 bytes.
func open(op, path string, attach func(int, unix.Sockaddr) error) (*os.File, error) {
	fail := func(err error) error { return &os.PathError{Op: op, Path: path, Err: err} }
	const maxAddress = 107
	name := path
	if len(path) > maxAddress {
		dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, fail(err)
		}
		defer unix.Close(dir)
		name = fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))
	}
	fd, err := unix.Socket(unix.AF_UNIX, socketType, 0)
	if err != nil {
		return nil, fail(err)
	}
	if err = attach(fd, &unix.SockaddrUnix{Name: name}); err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		unix.Close(fd)
		return nil, fail(err)
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Accept waits for the next connection, or until listener is closed.
func Accept(listener *os.File) (*os.File, error) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return nil, err
	}
	var conn int
	var acceptErr error
	err = raw.Read(func(fd uintptr) bool {
		conn, _, acceptErr = unix.Accept4(int(fd), unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		return !errors.Is(acceptErr, unix.EAGAIN)
	})
	if err = errors.Join(err, acceptErr); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(conn), listener.Name()), nil
}

// Pair returns the two ends of a new connection.
func Pair() (a, b *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, socketType|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}
