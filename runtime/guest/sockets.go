package guest

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// socket makes a socket in the sandbox's network and passes it out, so that larb
// serves it directly and no relay runs in here.
func (s *server) socket(id uint64, request Socket) {
	f, err := request.open(request.Address)
	if request.Kind == Connect && errors.Is(err, unix.ECONNREFUSED) {
		// A server told to listen on "localhost" often takes only ::1.
		if f6, err6 := request.open(netip.AddrPortFrom(netip.IPv6Loopback(), request.Address.Port())); err6 == nil {
			f, err = f6, nil
		}
	}
	if err != nil {
		failure := &Failure{Message: fmt.Sprintf("%s in the sandbox: %v", request.Address, err)}
		failure.Errno, _ = errors.AsType[unix.Errno](err)
		s.reply(id, failure)
		return
	}
	s.reply(id, nil, f)
}

func (request Socket) open(at netip.AddrPort) (*os.File, error) {
	family, kind := unix.AF_INET6, unix.SOCK_STREAM
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
	if at.Addr().Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	if request.Kind == ListenUDP {
		kind = unix.SOCK_DGRAM
	}
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	switch request.Kind {
	case Connect:
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Connect(fd, address)
		}
	case ListenUDP:
		err = unix.Bind(fd, address)
	case ListenTCP:
		if err = errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, address)); err == nil {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}
